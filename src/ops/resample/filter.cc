#include "ops/resample/filter.h"

#include <algorithm>

namespace cliffless::resampling {

Filter Filter::identity(int64_t size) {
  Filter filter(size);
  filter.weights_ = {1};
  for (int64_t i = 0; i < size; ++i) filter.sums_.push_back({i, 1, 0});
  return filter;
}

void Filter::add_output(int64_t first, std::span<const double> weights) {
  sums_.push_back(
      {std::clamp<int64_t>(first, 0, inputs_), std::ssize(weights), std::ssize(weights_)});
  weights_.insert(weights_.end(), weights.begin(), weights.end());
}

Filter Filter::transposed() const {
  const int64_t outputs = std::ssize(sums_);
  Filter result(outputs);
  result.sums_.reserve(inputs_);
  result.weights_.reserve(weights_.size());
  for (int64_t input = 0, first = 0; input < inputs_; ++input) {
    while (first < outputs && sums_[first].first + sums_[first].count <= input) ++first;
    Sum sum{first, 0, std::ssize(result.weights_)};
    for (int64_t i = first; i < outputs && sums_[i].first <= input; ++i, ++sum.count) {
      const int64_t tap = input - sums_[i].first;
      result.weights_.push_back(tap < sums_[i].count ? weights_[sums_[i].weights + tap] : 0);
    }
    result.sums_.push_back(sum);
  }
  return result;
}

Range Filter::reach(Range outputs) const {
  const int64_t first = std::min(sums_[outputs.first].first, inputs_ - 1);
  int64_t end = first + 1;
  for (int64_t i = outputs.first; i < outputs.end(); ++i) {
    if (sums_[i].count > 0) end = std::max(end, sums_[i].first + sums_[i].count);
  }
  return {first, end - first};
}

Shape transposed(const Shape& shape) {
  Shape result{shape.output, shape.input};
  if (shape.division == Division::kOfOutputs) result.division = Division::kOfInputs;
  for (int axis = 0; axis < 3; ++axis) {
    result.taps[axis] =
        shape.taps[axis] * real(shape.output.size[axis + 2]) / real(shape.input.size[axis + 2]);
  }
  return result;
}

Resampling transposed(const Resampling& r) {
  return {transposed(static_cast<const Shape&>(r)),
          {r.filters[0].transposed(), r.filters[1].transposed(), r.filters[2].transposed()},
          r.divisors};
}

}  // namespace cliffless::resampling
