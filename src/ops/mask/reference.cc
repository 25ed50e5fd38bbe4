#include <vector>

#include "core/element.h"
#include "core/layout.h"
#include "ops/mask/problem.h"

namespace cliffless::masking {
namespace {

std::vector<int64_t> selected(const View& mask) {
  std::vector<int64_t> indices;
  for (int64_t i = 0; i < mask.elements(); ++i) {
    if (read(mask, offset_of(mask, i)) != 0) indices.push_back(i);
  }
  return indices;
}

}  // namespace

void reference(const NonzeroProblem& p) {
  std::vector<int64_t> indices = selected(p.input);
  const View result = allocate_result(p, std::ssize(indices));
  for (int dim = p.input.rank - 1; dim >= 0; --dim) {
    for (int64_t i = 0; i < std::ssize(indices); ++i) {
      result.as<int64_t>()[i + dim * result.stride[1]] = indices[i] % p.input.size[dim];
      indices[i] /= p.input.size[dim];
    }
  }
}

void reference(const MaskedSelectProblem& p) {
  const std::vector<int64_t> indices = selected(p.mask);
  const View result = allocate_result(p, std::ssize(indices));
  const MaskedDims dims(p);
  const int64_t inner = dims.inner.elements();
  with_word(p.input.dtype, [&]<class Word>(Word) {
    for (int64_t i = 0; i < result.elements(); ++i) {
      const int64_t row = i / inner;
      result.as<Word>()[i] =
          p.input.as<Word>()[offset_of(dims.outer, row / std::ssize(indices)) +
                             offset_of(dims.masked, indices[row % std::ssize(indices)]) +
                             offset_of(dims.inner, i % inner)];
    }
  });
}

}  // namespace cliffless::masking
