#include "ops/mask/problem.h"

#include "core/element.h"
#include "core/layout.h"
#include "ops/checks.h"

namespace cliffless::masking {
namespace {

View dims_of(const View& view, int first, int end) {
  View part{view.data, view.dtype, end - first};
  std::copy(view.size.begin() + first, view.size.begin() + end, part.size.begin());
  std::copy(view.stride.begin() + first, view.stride.begin() + end, part.stride.begin());
  return part;
}

}  // namespace

Refusal invalid(const NonzeroProblem& p) {
  return p.input.present() ? check_alike({&p.input}) : "the input is missing";
}

Refusal invalid(const MaskedSelectProblem& p) {
  if (!p.mask.present() || p.mask.dtype != DType::kBool) return "the mask must be bool";
  if (p.dim < 0 || p.dim + p.mask.rank > p.input.rank ||
      !same_shape(p.mask, dims_of(p.input, p.dim, p.dim + p.mask.rank))) {
    return "the mask needs the sizes of the dimensions that it selects from";
  }
  return check_alike({&p.input});
}

void describe(const NonzeroProblem& p, Key& key) {
  key.word(" ", name_of(p.input.dtype))
      .shape(" x=", p.input, Key::kAll)
      .word(" layout=", layout_class(p.input));
}

void describe(const MaskedSelectProblem& p, Key& key) {
  key.word(" ", name_of(p.input.dtype))
      .shape(" x=", p.input, Key::kAll)
      .shape(" mask=", p.mask, Key::kAll);
  if (p.dim != 0) key.number(" dim=", p.dim);
  key.word(" layout=", layout_class(p.input));
  if (!is_contiguous(p.mask)) key.word(" mask_layout=", layout_class(p.mask));
}

View allocate_result(const NonzeroProblem& p, int64_t count, bool row_major) {
  View result{nullptr, DType::kInt64, 2, {count, p.input.rank}, {1, count}};
  if (row_major) result.stride = {p.input.rank, 1};
  result.data = p.allocate(result);
  return result;
}

View allocate_result(const MaskedSelectProblem& p, int64_t count) {
  View shape = dims_of(p.input, 0, p.dim);
  shape.size[shape.rank++] = std::max<int64_t>(count, 1);  // for the strides
  for (int dim = p.dim + p.mask.rank; dim < p.input.rank; ++dim)
    shape.size[shape.rank++] = p.input.size[dim];
  View result = contiguous_like(shape, nullptr, shape.dtype);
  result.size[p.dim] = count;
  result.data = p.allocate(result);
  return result;
}

MaskedDims::MaskedDims(const MaskedSelectProblem& p)
    : outer(merged(dims_of(p.input, 0, p.dim))),
      masked(merged(dims_of(p.input, p.dim, p.dim + p.mask.rank))),
      inner(merged(dims_of(p.input, p.dim + p.mask.rank, p.input.rank))) {}

}  // namespace cliffless::masking
