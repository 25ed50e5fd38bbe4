// Hooks for ops whose results are new tensors, made of two lambdas in place of a struct.
#pragma once

#include <ATen/ExpandUtils.h>

#include "serve.h"
#include "small.h"

namespace cliffless::adapter {

// An invalid dimension gives -1, which problems refuse.
inline int wrapped_dim(int64_t dim, const at::Tensor& tensor) {
  const int64_t rank = tensor.dim();
  return dim < -rank || dim >= rank ? -1 : static_cast<int>(dim < 0 ? dim + rank : dim);
}

// The strides of empty_like(): dense, in the order of the view's own.
inline View planned_in_order_of(const at::Tensor& tensor, DType dtype) {
  View view = planned(tensor.sizes(), dtype);
  if (tensor.is_non_overlapping_and_dense()) {
    std::ranges::copy(tensor.strides(), view.stride.begin());
  } else {
    std::ranges::copy(at::infer_dense_strides(tensor.sizes(), tensor.strides()),
                      view.stride.begin());
  }
  return view;
}

// Memory for a planned, dense view, as a contiguous tensor of another shape.
inline at::Tensor allocate_as(View& view, at::IntArrayRef sizes) {
  if (!view.present()) return {};
  at::Tensor tensor = at::detail::empty_cpu(sizes, kScalarTypes[static_cast<int>(view.dtype)]);
  view.data = tensor.mutable_data_ptr();
  return tensor;
}

template <class Problem, class Result>
struct SimpleHook {
  Op<Problem>& its_op;
  FunctionRef<Result()> kernel;  // stock's
  // Fills in the problem. It need not ask the borrower for its refusal.
  FunctionRef<Refusal(Problem&, Borrower&)> describer;
  FunctionRef<Result(Problem&)> allocator;
  FunctionRef<StockWork(const Problem&)> work;
  const char* flag = nullptr;  // of the problem string, if it says which kernel stock is

  Op<Problem>& op() const { return its_op; }
  Result stock(Purpose /*purpose*/) const { return kernel(); }
  Refusal describe(Problem& problem) const {
    Borrower borrow;
    const Refusal reason = describer(problem, borrow);
    return borrow.refusal() != nullptr ? borrow.refusal() : reason;
  }
  Result allocate(Problem& problem, Purpose /*purpose*/) const { return allocator(problem); }
  StockWork stock_work(const Problem& problem) const { return work(problem); }
  void flags(Key& key) const { key.flag(flag, flag != nullptr); }
};

// Whether a call is one for the selector, by its largest tensor. A describer may then count on that
// tensor's rank and dtype being ones that a View holds.
inline bool is_worth_serving(const at::Tensor& largest) {
  return !is_small(largest) && serving() && largest.dim() > 0 && largest.dim() <= kMaxRank &&
         largest.numel() > 0 && largest.is_cpu() && dtype_of(largest.scalar_type());
}

template <class Problem, class Stock>
auto serve(Op<Problem>& op, const at::Tensor& largest, const Stock& stock, const auto& describe,
           const auto& allocate, const auto& work) {
  if (!is_worth_serving(largest)) return stock();
  return serve(SimpleHook<Problem, decltype(stock())>{op, stock, describe, allocate, work});
}

// For a problem whose one result is its `output`.
inline constexpr auto kItsOutput = [](auto& problem) { return allocate(problem.output); };

// Stock takes `cycles` for each element of the problem's input, and moves that twice.
inline auto per_element(double cycles) {
  return [=](const auto& problem) {
    return StockWork{cycles * real(problem.input.elements()), 2 * bytes_of(problem.input)};
  };
}

}  // namespace cliffless::adapter
