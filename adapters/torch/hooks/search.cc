// Searches in a list, and histograms.
#include <ATen/Functions.h>

#include "ops/histogram/problem.h"
#include "ops/search/problem.h"
#include "simple_hook.h"

namespace cliffless::adapter {
namespace {

at::Tensor serve_search(SearchProblem::Function function, const at::Tensor& input,
                        const at::Tensor& list, DType result, FunctionRef<at::Tensor()> stock) {
  const auto describe = [&](SearchProblem& p, Borrower& borrow) -> Refusal {
    p = {function, borrow(input), borrow(list), planned(input.sizes(), result)};
    if (p.tests_membership() && p.list.present()) p.list = merged(p.list);
    return nullptr;
  };
  // For membership it compares each pair, or else sorts both tensors together.
  const auto work = [](const SearchProblem& p) {
    const double count = real(p.input.elements()), length = real(p.list.size[0]);
    return StockWork{p.tests_membership() ? std::min(count * (2 + length), 100 * (count + length))
                                          : count * (6 + 6 * std::log2(length + 1)),
                     bytes_of(p.input) + bytes_of(p.output)};
  };
  return serve(search_op(), input, stock, describe, kItsOutput, work);
}

at::Tensor bucketize(const at::Tensor& input, const at::Tensor& list, bool narrow, bool right) {
  return serve_search(right ? SearchProblem::kRight : SearchProblem::kLeft, input, list,
                      narrow ? DType::kInt32 : DType::kInt64,
                      [&] { return at::cpu::bucketize(input, list, narrow, right); });
}

at::Tensor searchsorted(const at::Tensor& list, const at::Tensor& input, bool narrow, bool right,
                        std::optional<std::string_view> side, const OptionalTensor& sorter) {
  const auto stock = [&] {
    return at::cpu::searchsorted(list, input, narrow, right, side, sorter);
  };
  if ((sorter && sorter->defined()) || (side && side != "right" && (right || side != "left")))
    return stock();
  return serve_search(right || side == "right" ? SearchProblem::kRight : SearchProblem::kLeft,
                      input, list, narrow ? DType::kInt32 : DType::kInt64, stock);
}

at::Tensor isin(const at::Tensor& input, const at::Tensor& list, bool are_unique, bool invert) {
  return serve_search(invert ? SearchProblem::kIsNotIn : SearchProblem::kIsIn, input, list,
                      DType::kBool, [&] { return at::cpu::isin(input, list, are_unique, invert); });
}

at::Tensor serve_histogram(const at::Tensor& input, int64_t bins, DType result, double low,
                           double high, FunctionRef<at::Tensor()> stock) {
  const auto describe = [&](HistogramProblem& p, Borrower& borrow) -> Refusal {
    p = {borrow(input), planned({bins}, result), low, high};
    return nullptr;
  };
  return serve(histogram_op(), input, stock, describe, kItsOutput,
               per_element(input.is_floating_point() ? 10 : 4));
}

at::Tensor histc(const at::Tensor& input, int64_t bins, const at::Scalar& min,
                 const at::Scalar& max) {
  const auto stock = [&] { return at::cpu::histc(input, bins, min, max); };
  if (!is_worth_serving(input) || !input.is_floating_point() || min.isComplex() || max.isComplex())
    return stock();
  double low = min.toDouble(), high = max.toDouble();
  if (input.scalar_type() == at::kHalf && std::max(-low, high) > 6e4) return stock();
  if (low == high) {
    const auto [least, most] = at::aminmax(input);
    low = least.item<double>(), high = most.item<double>();
  }
  return serve_histogram(input, bins, *dtype_of(input.scalar_type()), low, high, stock);
}

at::Tensor bincount(const at::Tensor& input, const OptionalTensor& weights, int64_t fewest) {
  const auto stock = [&] { return at::cpu::bincount(input, weights, fewest); };
  if (!is_worth_serving(input) || !at::isIntegralType(input.scalar_type(), /*includeBool=*/false) ||
      input.dim() != 1 || (weights && weights->defined()) || fewest < 0)
    return stock();
  const auto [least, most] = at::aminmax(input);
  if (least.item<int64_t>() < 0 || most.item<int64_t>() > INT32_MAX) return stock();
  return serve_histogram(input, std::max(most.item<int64_t>() + 1, fewest), DType::kInt64, 0, 0,
                         stock);
}

const Hooks search_hooks([](torch::Library& aten) {
  aten.impl("bucketize.Tensor", TORCH_FN(bucketize));
  aten.impl("searchsorted.Tensor", TORCH_FN(searchsorted));
  aten.impl("isin.Tensor_Tensor", TORCH_FN(isin));
  aten.impl("histc", TORCH_FN(histc));
  aten.impl("bincount", TORCH_FN(bincount));
});

}  // namespace
}  // namespace cliffless::adapter
