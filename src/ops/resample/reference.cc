#include <algorithm>
#include <cmath>

#include "core/element.h"
#include "core/layout.h"
#include "ops/resample/filter.h"

namespace cliffless::resampling {

void reference(const Resampling& r) {
  View shape = r.input;
  std::vector<double> values(shape.elements());
  for (int64_t i = 0; i < shape.elements(); ++i) values[i] = read(r.input, offset_of(r.input, i));
  for (int dim = 4; dim >= 2; --dim) {
    const Filter& filter = r.filters[dim - 2];
    const int64_t inner = contiguous_like(shape, nullptr, shape.dtype).stride[dim];
    const int64_t outputs = shape.size[dim] = r.output.size[dim];
    std::vector<double> next(shape.elements());
    for (int64_t i = 0; i < shape.elements(); ++i) {
      const auto [first, count, weights] = filter.sums()[i / inner % outputs];
      const int64_t start = (i / inner / outputs * r.input.size[dim] + first) * inner + i % inner;
      for (int64_t k = 0; k < count; ++k)
        next[i] += filter.weights()[weights + k] * values[start + k * inner];
      if (shape.dtype == DType::kUInt8) next[i] = std::clamp(std::floor(next[i] + 0.5), 0.0, 255.0);
    }
    values = std::move(next);
  }
  for (int64_t i = 0; i < shape.elements(); ++i) write(r.output, offset_of(r.output, i), values[i]);
}

}  // namespace cliffless::resampling
