// The tensors that a call returns, as the selector compares them.
#pragma once

#include <tuple>
#include <vector>

#include "select/compare.h"
#include "tensors.h"

namespace cliffless::adapter {

// Unlike an argument, a result may be empty or have no dimensions. An undefined one is absent.
inline View view_of_result(const at::Tensor& tensor) {
  if (!tensor.defined()) return {};
  const std::optional<DType> dtype = dtype_of(tensor.scalar_type());
  if (!dtype) throw Unavailable("a result's dtype cannot be compared");
  View view{const_cast<void*>(tensor.const_data_ptr()), *dtype};
  if (tensor.dim() == 0 || (tensor.dim() > kMaxRank && tensor.is_contiguous()))
    return View::contiguous(view.data, view.dtype, {tensor.numel()});
  if (tensor.dim() > kMaxRank) throw Unavailable("a result has too many dimensions to be compared");
  view.rank = static_cast<int>(tensor.dim());
  std::ranges::copy(tensor.sizes(), view.size.begin());
  std::ranges::copy(tensor.strides(), view.stride.begin());
  return view;
}

inline std::vector<View> views_of(const at::Tensor& result) { return {view_of_result(result)}; }

template <class... Tensors>
std::vector<View> views_of(const std::tuple<Tensors...>& result) {
  return std::apply([](const auto&... each) { return std::vector{view_of_result(each)...}; },
                    result);
}

// Values and indices. Where any of several equal elements may be named, only values are compared.
struct Ranked {
  Pair pair;
  bool has_one_answer = false;
};

inline std::vector<View> views_of(const Ranked& result) {
  return result.has_one_answer ? views_of(result.pair) : views_of(std::get<0>(result.pair));
}

// Results of which only the first is compared. Rounding may change the others a great deal.
template <class... Tensors>
struct Leading {
  std::tuple<Tensors...> all;
};

template <class... Tensors>
Leading(std::tuple<Tensors...>) -> Leading<Tensors...>;

template <class... Tensors>
std::vector<View> views_of(const Leading<Tensors...>& result) {
  return views_of(std::get<0>(result.all));
}

inline std::vector<Sample> samples_of(const std::vector<View>& views, int64_t size) {
  std::vector<Sample> samples;
  samples.reserve(views.size());
  for (const View& view : views) samples.emplace_back(view, size);
  return samples;
}

}  // namespace cliffless::adapter
