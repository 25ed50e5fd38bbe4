// Cumulative sums, products and extremes.
#include <ATen/CompositeExplicitAutogradFunctions.h>

#include "ops/scan/problem.h"
#include "simple_hook.h"

namespace cliffless::adapter {
namespace {

template <class Stock>
auto serve_scan(ScanProblem::Function function, const at::Tensor& input, int64_t dim,
                at::ScalarType type, double stock_cycles, const Stock& stock) {
  const auto describe = [&](ScanProblem& p, Borrower& borrow) -> Refusal {
    const std::optional<DType> dtype = dtype_of(type);
    if (!dtype) return "the dtype is not a plain real one";
    p = {function, wrapped_dim(dim, input), borrow(input), planned(input.sizes(), *dtype)};
    if (p.has_indices()) p.indices = planned(input.sizes(), DType::kInt64);
    return nullptr;
  };
  const auto results = [](ScanProblem& p) {
    if constexpr (std::is_same_v<decltype(stock()), Pair>) {
      return Pair{allocate(p.output), allocate(p.indices)};
    } else {
      return allocate(p.output);
    }
  };
  return serve(scan_op(), input, stock, describe, results, per_element(stock_cycles));
}

const Hooks scan_hooks([](torch::Library& aten) {
  using at::Tensor;
  const auto total = [&](const char* name, ScanProblem::Function function,
                         Tensor (*stock)(const Tensor&, int64_t, std::optional<at::ScalarType>)) {
    aten.impl(name, [=](const Tensor& input, int64_t dim, std::optional<at::ScalarType> type) {
      const at::ScalarType usual =
          at::isIntegralType(input.scalar_type(), true) ? at::kLong : input.scalar_type();
      return serve_scan(function, input, dim, type.value_or(usual), 4,
                        [&] { return stock(input, dim, type); });
    });
  };
  const auto plain = [&]<class Result>(const char* name, ScanProblem::Function function,
                                       double cycles, Result (*stock)(const Tensor&, int64_t)) {
    aten.impl(name, [=](const Tensor& input, int64_t dim) {
      return serve_scan(function, input, dim, input.scalar_type(), cycles,
                        [&] { return stock(input, dim); });
    });
  };
  total("cumsum", ScanProblem::kSum, &at::cpu::cumsum);
  total("cumprod", ScanProblem::kProduct, &at::cpu::cumprod);
  plain("cummax", ScanProblem::kMax, 8, &at::compositeexplicitautograd::cummax);
  plain("cummin", ScanProblem::kMin, 8, &at::compositeexplicitautograd::cummin);
  plain("_logcumsumexp", ScanProblem::kLogSumExp, 80, &at::cpu::_logcumsumexp);
});

}  // namespace
}  // namespace cliffless::adapter
