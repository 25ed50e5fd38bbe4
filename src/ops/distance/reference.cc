#include "ops/checks.h"
#include "ops/distance/problem.h"

namespace cliffless::distances {

Terms exact(const DistanceProblem& p, int /*output*/, int64_t place) {
  const int64_t row = place / p.b.size[1];
  const View a = line_of(p.a, 2, row),
             b = line_of(p.b, 2, row / p.a.size[1] * p.b.size[1] + place % p.b.size[1]);
  double total = 0;
  for (int64_t k = 0; k < a.size[0]; ++k) {
    const double gap = std::fabs(read_or(a, k, 0) - read_or(b, k, 0));
    total = std::isinf(p.order) ? std::max(total, gap)
                                : total + (p.order > 0 ? std::pow(gap, p.order)
                                           : gap > 0   ? 1
                                                       : gap);
  }
  return Terms::of(p.order == 0 || std::isinf(p.order) ? total : std::pow(total, 1 / p.order));
}

void reference(const DistanceProblem& p) {
  for (int64_t i = 0; i < p.output.elements(); ++i)
    write(p.output, offset_of(p.output, i), exact(p, 0, i).sum);
}

}  // namespace cliffless::distances
