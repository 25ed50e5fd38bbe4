// One axis at a time, as gathers of whole slices. A dense matrix for each axis would be simpler,
// but it spreads one NaN over the image, grows with the square of a side, and is multiplied in 16
// bits on some devices.
#include "lowering/lowering.h"
#include "lowering/shapes.h"
#include "ops/resample/problem.h"

namespace cliffless::adapter::lowering {
namespace {

using resampling::Filter;

// uint8 is resized in fixed point. The filter's weights are whole multiples of 1 / kUnit.
constexpr int64_t kUnit = 1 << 22;
// On an eager device, a longer filter takes several taps in each step, so that launches stay few. A
// compiler gets all taps in one step: it then fuses the gather into the sum, and does not fuse one
// axis into each tap of the next, which would compute that axis again and again.
constexpr int64_t kMostSteps = 8;

// Steps x group x outputs. An output with fewer taps than the longest repeats its last one, and
// shares that tap's weight out: a weight of 0 would turn an inf into a NaN.
struct PaddedTaps {
  PaddedTaps(const Filter& filter, int64_t inputs, bool fixed_point, int64_t most_steps) {
    const int64_t outputs = std::ssize(filter.sums());
    int64_t longest = 1;
    for (const Filter::Sum& sum : filter.sums()) longest = std::max(longest, sum.count);
    group = ceil_div(longest, most_steps);
    steps = ceil_div(longest, group);
    const int64_t taps = steps * group;
    index.resize(taps * outputs);
    weight.resize(taps * outputs);
    for (int64_t i = 0; i < outputs; ++i) {
      const auto [first, count, weights] = filter.sums()[i];
      unreached.push_back(count == 0 ? 1 : 0);
      for (int64_t tap = 0; tap < taps && count > 0; ++tap) {
        const int64_t own = std::min(tap, count - 1);
        const double share = fixed_point       ? (tap < count ? real(kUnit) : 0)
                             : own < count - 1 ? 1
                                               : 1 / real(taps - own);
        index[tap * outputs + i] = real(std::min(first + own, inputs - 1));
        weight[tap * outputs + i] = filter.weights()[weights + own] * share;
      }
    }
  }

  int64_t steps, group;
  std::vector<double> index, weight;
  std::vector<double> unreached;  // 1 for an output without taps
};

at::Tensor filtered(const at::Tensor& x, int64_t dim, const Filter& filter) {
  const bool fixed_point = x.scalar_type() == at::kByte;
  const auto type = fixed_point ? at::kInt : x.scalar_type();
  const PaddedTaps taps(filter, x.size(dim), fixed_point, is_graph(x) ? 1 : kMostSteps);
  const int64_t outputs = std::ssize(filter.sums()), per_step = taps.group * outputs;
  const at::Tensor index = constant(taps.index, {taps.steps, per_step}, x.device(), at::kInt);
  const at::Tensor weight = constant(taps.weight, {taps.steps, per_step}, x.device(), type);

  Sizes along(x.dim(), 1), grouped = x.sizes().vec();
  along[dim] = per_step;
  grouped[dim] = outputs;
  grouped.insert(grouped.begin() + dim, taps.group);
  at::Tensor sum;
  for (int64_t step = 0; step < taps.steps; ++step) {
    const at::Tensor values = x.index_select(dim, reshaped(picked(index, 0, step), per_step));
    const at::Tensor terms = values.to(type).mul(reshaped(picked(weight, 0, step), along));
    accumulate(sum, taps.group > 1 ? reshaped(terms, grouped).sum(dim, false, type) : terms);
  }
  if (fixed_point)
    return sum.add(kUnit / 2).clamp(0, 255 * kUnit).div(kUnit, "trunc").to(at::kByte);
  if (std::count(taps.unreached.begin(), taps.unreached.end(), 1) == 0) return sum;
  return sum.masked_fill(constant_along(taps.unreached, dim, x.dim(), x.device(), at::kBool), 0);
}

}  // namespace

at::Tensor resize(const ResizeProblem& p, const at::Tensor& given, bool backward) {
  const View& result = backward ? p.input : p.output;
  std::vector<int> dims;
  for (int dim = result.rank - 1; dim >= 2; --dim) {
    if (resampling::taps_along(p, dim - 2) > 0) dims.push_back(dim);
  }
  if (dims.empty()) return given.clone();
  // The axis that shrinks most goes first, except that uint8 rounds in a fixed order.
  if (given.is_floating_point()) {
    std::ranges::stable_sort(
        dims, {}, [&](int dim) { return real(result.size[dim]) / real(given.size(dim)); });
  }
  at::Tensor x = given.is_floating_point() ? widened(given) : given;
  for (const int dim : dims) {
    const Filter filter = resampling::filter_along(p, dim - 2);
    x = filtered(x, dim, backward ? filter.transposed() : filter);
  }
  return finished(x, given,
                  result.stride[1] == 1 && result.rank == 4 ? at::MemoryFormat::ChannelsLast
                                                            : at::MemoryFormat::Contiguous);
}

}  // namespace cliffless::adapter::lowering
