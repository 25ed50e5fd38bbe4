// max, min, argmax, argmin and aminmax along a dimension.
#include <ATen/ops/aminmax_cpu_dispatch.h>
#include <ATen/ops/argmax_cpu_dispatch.h>
#include <ATen/ops/argmin_cpu_dispatch.h>
#include <ATen/ops/max_cpu_dispatch.h>
#include <ATen/ops/min_cpu_dispatch.h>

#include "core/layout.h"
#include "serve.h"
#include "small.h"

namespace cliffless::adapter {
namespace {

enum class Wanted { kIndices, kValuesAndIndices, kBothValues };

// Lanes need results to run over, and a long innermost dimension would have to be transposed.
bool stock_searches(const at::Tensor& input, std::optional<int64_t> dim) {
  if (is_small(input) || !serving() || !dim || *dim < -input.dim() || *dim >= input.dim())
    return true;
  const int64_t size = input.size(*dim);
  return (input.numel() < kLongRow * size && extremum_op().forced <= kStock) ||
         (input.stride(*dim) == 1 && size > 1024);
}

struct ExtremumHook {
  FunctionRef<Pair()> kernel;  // indices alone come second
  const at::Tensor& input;
  int64_t dim;
  bool keep_dim;
  Wanted wanted;
  bool of_smallest;

  static Op<ExtremumProblem>& op() { return extremum_op(); }

  Pair stock(Purpose /*purpose*/) const { return kernel(); }

  Refusal describe(ExtremumProblem& p) const {
    Borrower borrow;
    p.input = borrow(input);
    if (borrow.refusal() != nullptr) return borrow.refusal();
    p.dim = static_cast<int>(dim < 0 ? dim + input.dim() : dim);
    p.of_smallest = of_smallest;
    const View shape = p.input.sliced(p.dim, 0, 1),
               values = contiguous_like(shape, nullptr, shape.dtype);
    if (wanted != Wanted::kBothValues) p.indices = contiguous_like(shape, nullptr, DType::kInt64);
    if (wanted != Wanted::kIndices) (of_smallest ? p.smallest : p.largest) = values;
    if (wanted == Wanted::kBothValues) p.largest = values;
    return nullptr;
  }

  Pair allocate(ExtremumProblem& p, Purpose /*purpose*/) const {
    const auto result = [&](View& view) {
      if (keep_dim || !view.present()) return adapter::allocate(view);
      c10::DimVector sizes(input.sizes());
      sizes.erase(sizes.begin() + p.dim);
      at::Tensor tensor = at::detail::empty_cpu(sizes, kScalarTypes[static_cast<int>(view.dtype)]);
      view.data = tensor.mutable_data_ptr();
      return tensor;
    };
    return {result(of_smallest ? p.smallest : p.largest),
            result(wanted == Wanted::kBothValues ? p.largest : p.indices)};
  }

  // Scalar, with a branch for each value.
  double stock_seconds(const ExtremumProblem& p) const {
    return 3e-6 +
           threaded(real(p.input.elements()) * 5 * kCycle + memory_seconds(bytes_of(p.input)));
  }
};

template <Pair (*kStock)(const at::Tensor&, int64_t, bool), bool kSmallest>
Pair extreme(const at::Tensor& input, int64_t dim, bool keep_dim) {
  const auto stock = [&] { return kStock(input, dim, keep_dim); };
  if (stock_searches(input, dim)) return stock();
  return serve(ExtremumHook{stock, input, dim, keep_dim, Wanted::kValuesAndIndices, kSmallest});
}

template <at::Tensor (*kStock)(const at::Tensor&, std::optional<int64_t>, bool), bool kSmallest>
at::Tensor extreme_index(const at::Tensor& input, std::optional<int64_t> dim, bool keep_dim) {
  if (stock_searches(input, dim)) return kStock(input, dim, keep_dim);
  const auto stock = [&] { return Pair(at::Tensor(), kStock(input, dim, keep_dim)); };
  return std::get<1>(
      serve(ExtremumHook{stock, input, dim.value_or(0), keep_dim, Wanted::kIndices, kSmallest}));
}

Pair both_extremes(const at::Tensor& input, std::optional<int64_t> dim, bool keep_dim) {
  const auto stock = [&] { return at::cpu::aminmax(input, dim, keep_dim); };
  if (stock_searches(input, dim)) return stock();
  return serve(ExtremumHook{stock, input, dim.value_or(0), keep_dim, Wanted::kBothValues, true});
}

const Hooks extremum_hooks([](torch::Library& aten) {
  aten.impl("max.dim", TORCH_FN((extreme<&at::cpu::max, false>)));
  aten.impl("min.dim", TORCH_FN((extreme<&at::cpu::min, true>)));
  aten.impl("argmax", TORCH_FN((extreme_index<&at::cpu::argmax, false>)));
  aten.impl("argmin", TORCH_FN((extreme_index<&at::cpu::argmin, true>)));
  aten.impl("aminmax", TORCH_FN(both_extremes));
});

}  // namespace
}  // namespace cliffless::adapter
