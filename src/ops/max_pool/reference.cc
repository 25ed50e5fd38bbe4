#include <cmath>
#include <vector>

#include "core/element.h"
#include "core/layout.h"
#include "ops/max_pool/problem.h"

namespace cliffless::max_pooling {

// The first of equal values wins, and the last NaN.
void reference(const MaxPoolProblem& problem) {
  const Pooling p(problem);
  const Axis &depth = p.axes[0], &height = p.axes[1], &width = p.axes[2];
  const Extents& size = p.output.size;
  for (int64_t i = 0; i < p.output.elements(); ++i) {
    const int64_t x = i % size[4], y = i / size[4] % size[3], z = i / (size[4] * size[3]) % size[2];
    const int64_t plane = i / (size[4] * size[3] * size[2]);
    const Range zs = depth.inside(z), ys = height.inside(y), xs = width.inside(x);
    const auto index = [&](int64_t kz, int64_t ky, int64_t kx) {
      return p.index(depth.start(z) + (zs.first + kz) * depth.dilation,
                     height.start(y) + (ys.first + ky) * height.dilation,
                     width.start(x) + (xs.first + kx) * width.dilation);
    };
    double best = -kNever;
    int64_t where = index(0, 0, 0);
    for (int64_t k = 0; k < zs.count * ys.count * xs.count; ++k) {
      const int64_t at = index(k / xs.count / ys.count, k / xs.count % ys.count, k % xs.count);
      const double value = read(p.input, offset_of(p.input, plane * p.pixels() + at));
      if (value > best || std::isnan(value)) best = value, where = at;
    }
    write(p.output, offset_of(p.output, i), best);
    write_integer(p.indices, offset_of(p.indices, i), where);
  }
}

Terms exact_backward(const MaxPoolProblem& problem, int /*output*/, int64_t place) {
  const Pooling p(problem);
  const int64_t outputs = plane_of(p.output);
  const int64_t first = place / p.pixels() * outputs;
  Terms terms;
  for (int64_t i = first; i < first + outputs; ++i) {
    if (read_integer(p.indices, offset_of(p.indices, i)) == place % p.pixels())
      terms += read(p.output, offset_of(p.output, i));
  }
  return terms;
}

void reference_backward(const MaxPoolProblem& problem) {
  const Pooling p(problem);
  std::vector<double> sums(p.input.elements());
  const int64_t outputs = plane_of(p.output);
  for (int64_t i = 0; i < p.output.elements(); ++i) {
    const int64_t at = read_integer(p.indices, offset_of(p.indices, i));
    if (at >= 0 && at < p.pixels())
      sums[i / outputs * p.pixels() + at] += read(p.output, offset_of(p.output, i));
  }
  for (int64_t i = 0; i < p.input.elements(); ++i) write(p.input, offset_of(p.input, i), sums[i]);
}

}  // namespace cliffless::max_pooling
