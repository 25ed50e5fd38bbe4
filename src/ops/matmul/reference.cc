#include "core/element.h"
#include "core/layout.h"
#include "ops/matmul/problem.h"

namespace cliffless::matrices {

namespace {

// Calls body(offset in a, offset in b) for each term. The problem is batched.
template <class Body>
void for_each_term(const MatmulProblem& p, int64_t place, const Body& body) {
  const int64_t rows = p.output.size[1];
  const int64_t cols = p.output.size[2];
  const int64_t matrix = place / (rows * cols);
  const int64_t a = matrix * p.a.stride[0] + place / cols % rows * p.a.stride[1];
  const int64_t b = matrix * p.b.stride[0] + place % cols * p.b.stride[2];
  for (int64_t k = 0; k < p.a.size[2]; ++k) body(a + k * p.a.stride[2], b + k * p.b.stride[1]);
}

Terms terms_at(const MatmulProblem& p, int64_t place) {
  Terms terms;
  for_each_term(p, place, [&](int64_t a, int64_t b) { terms += read(p.a, a) * read(p.b, b); });
  terms = terms * p.alpha;
  if (p.addend.present()) terms += p.beta * read(p.addend, offset_of(p.addend, place));
  return terms;
}

int64_t integer_at(const MatmulProblem& p, int64_t place) {
  uint64_t sum = p.addend.present() ? read_integer(p.addend, offset_of(p.addend, place)) : 0;
  for_each_term(p, place, [&](int64_t a, int64_t b) {
    sum += static_cast<uint64_t>(read_integer(p.a, a)) * read_integer(p.b, b);
  });
  return static_cast<int64_t>(sum);
}

}  // namespace

Terms exact(const MatmulProblem& problem, int /*output*/, int64_t place) {
  if (is_float(problem.a.dtype)) return terms_at(batched(problem), place);
  int64_t wrapped = 0;
  const View result = View::contiguous(&wrapped, problem.a.dtype, {1});
  write_integer(result, 0, integer_at(batched(problem), place));
  return Terms::of(read(result, 0));
}

void reference(const MatmulProblem& problem) {
  const MatmulProblem p = batched(problem);
  for (int64_t i = 0; i < p.output.elements(); ++i) {
    const int64_t at = offset_of(p.output, i);
    is_float(p.a.dtype) ? write(p.output, at, terms_at(p, i).sum)
                        : write_integer(p.output, at, integer_at(p, i));
  }
}

}  // namespace cliffless::matrices
