#include "core/element.h"
#include "core/layout.h"
#include "ops/matmul/algorithms.h"
#include "ops/matmul/problem.h"

namespace cliffless::matrices {

void reference(const MatmulProblem& problem) {
  const MatmulProblem p = batched(problem);
  const int64_t rows = p.output.size[1];
  const int64_t cols = p.output.size[2];
  for (int64_t i = 0; i < p.output.elements(); ++i) {
    const int64_t matrix = i / (rows * cols);
    const int64_t a = matrix * p.a.stride[0] + i / cols % rows * p.a.stride[1];
    const int64_t b = matrix * p.b.stride[0] + i % cols * p.b.stride[2];
    double sum = 0;
    for (int64_t k = 0; k < p.a.size[2]; ++k) {
      sum += read(p.a, a + k * p.a.stride[2]) * read(p.b, b + k * p.b.stride[1]);
    }
    const double addend = p.addend.present() ? p.beta * read(p.addend, offset_of(p.addend, i)) : 0;
    write(p.output, offset_of(p.output, i), p.alpha * sum + addend);
  }
}

}  // namespace cliffless::matrices
