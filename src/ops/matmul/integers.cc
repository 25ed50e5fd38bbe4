// Products of integers, which wrap around.
#include "engines/multiply/pairs.h"
#include "ops/matmul/problem.h"
#include "simd/machine.h"

namespace cliffless::matrices {
namespace {

// Lanes run along the columns, so those are the longer side.
pairs::Job job_of(const MatmulProblem& problem) {
  MatmulProblem p = batched(problem);
  if (p.b.size[2] < std::min<int64_t>(p.a.size[1], 32)) p = transposed(p);
  return {p.a, p.b, p.addend, p.output};
}

}  // namespace

Algorithm<MatmulProblem> integers() {
  return {"integers",
          [](const MatmulProblem& p) -> Refusal {
            return is_float(p.a.dtype) ? "the factors are floats" : nullptr;
          },
          [](const MatmulProblem& p) { return 2e-6 + threaded(pairs::seconds(job_of(p))); },
          [](const MatmulProblem& p) { pairs::run(job_of(p)); }};
}

}  // namespace cliffless::matrices
