#include <vector>

#include "core/layout.h"
#include "ops/roi_align/problem.h"

namespace cliffless::roi {
namespace {

// Calls visit(input, weight) for each term of an output. Both count in row-major order.
template <class Visit>
void for_each_term(const RoiAlignProblem& p, int64_t output, const Visit& visit) {
  const Extents& size = p.output.size;
  const int64_t box = output / (size[3] * size[2] * size[1]);
  const int64_t plane =
      static_cast<int64_t>(box_value(p, box, 0)) * size[1] + output / (size[3] * size[2]) % size[1];
  const Samples<double> down(p, box, 0), across(p, box, 1);
  Samples<double>::Point y{}, x{};
  for (int64_t i = 0; static_cast<double>(i) < down.count; ++i) {
    if (!down.locate(output / size[3] % size[2], i, y)) continue;
    for (int64_t j = 0; static_cast<double>(j) < across.count; ++j) {
      if (!across.locate(output % size[3], j, x)) continue;
      for (const bool below : {false, true}) {
        for (const bool right : {false, true}) {
          visit((plane * down.size + (below ? y.high : y.low)) * across.size +
                    (right ? x.high : x.low),
                (below ? y.fraction : 1 - y.fraction) * (right ? x.fraction : 1 - x.fraction) /
                    (down.count * across.count));
        }
      }
    }
  }
}

}  // namespace

Terms exact(const RoiAlignProblem& p, int /*output*/, int64_t place) {
  Terms terms;
  for_each_term(p, place, [&](int64_t input, double weight) {
    terms += weight * read(p.input, offset_of(p.input, input));
  });
  return terms;
}

Terms exact_backward(const RoiAlignProblem& p, int /*output*/, int64_t place) {
  const int64_t channels = p.input.size[1], bins = p.output.size[2] * p.output.size[3];
  const int64_t plane = place / (p.input.size[2] * p.input.size[3]);
  Terms terms;
  for (int64_t box = 0; box < p.boxes.size[0]; ++box) {
    const int64_t first = (box * channels + plane % channels) * bins;
    for (int64_t i = first; i < first + bins; ++i) {
      for_each_term(p, i, [&](int64_t input, double weight) {
        if (input == place) terms += weight * read(p.output, offset_of(p.output, i));
      });
    }
  }
  return terms;
}

void reference(const RoiAlignProblem& p) {
  check_boxes(p);
  for (int64_t i = 0; i < p.output.elements(); ++i) write(p.output, i, exact(p, 0, i).sum);
}

void reference_backward(const RoiAlignProblem& p) {
  check_boxes(p);
  std::vector<double> sums(p.input.elements());
  for (int64_t i = 0; i < p.output.elements(); ++i) {
    const double gradient = read(p.output, offset_of(p.output, i));
    for_each_term(p, i, [&](int64_t input, double weight) { sums[input] += weight * gradient; });
  }
  for (int64_t i = 0; i < p.input.elements(); ++i) write(p.input, offset_of(p.input, i), sums[i]);
}

}  // namespace cliffless::roi
