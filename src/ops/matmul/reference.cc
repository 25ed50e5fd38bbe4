#include "core/element.h"
#include "core/layout.h"
#include "ops/matmul/problem.h"

namespace cliffless::matrices {

namespace {

// The problem is batched.
Terms terms_at(const MatmulProblem& p, int64_t place) {
  const int64_t rows = p.output.size[1];
  const int64_t cols = p.output.size[2];
  const int64_t matrix = place / (rows * cols);
  const int64_t a = matrix * p.a.stride[0] + place / cols % rows * p.a.stride[1];
  const int64_t b = matrix * p.b.stride[0] + place % cols * p.b.stride[2];
  Terms terms;
  for (int64_t k = 0; k < p.a.size[2]; ++k)
    terms += read(p.a, a + k * p.a.stride[2]) * read(p.b, b + k * p.b.stride[1]);
  terms = terms * p.alpha;
  if (p.addend.present()) terms += p.beta * read(p.addend, offset_of(p.addend, place));
  return terms;
}

}  // namespace

Terms exact(const MatmulProblem& problem, int /*output*/, int64_t place) {
  return terms_at(batched(problem), place);
}

void reference(const MatmulProblem& problem) {
  const MatmulProblem p = batched(problem);
  for (int64_t i = 0; i < p.output.elements(); ++i)
    write(p.output, offset_of(p.output, i), terms_at(p, i).sum);
}

}  // namespace cliffless::matrices
