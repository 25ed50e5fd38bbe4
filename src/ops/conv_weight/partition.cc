#include "ops/conv_weight/partition.h"

#include <algorithm>
#include <numeric>

#include "core/element.h"
#include "core/layout.h"
#include "core/parallel.h"
#include "engines/move/copy.h"
#include "simd/machine.h"

namespace cliffless::convolution::weight {

Partition::Task Partition::task(int64_t number) const {
  const Range channel_range = channels.take(number);
  const Range out_range = outs.take(number);
  const Range group_range = groups.take(number);
  return {group_range, out_range, channel_range, number};
}

void Partition::balance(int64_t channel_unit) {
  const auto wanted = [&] {
    const int64_t even = workers / std::gcd<int64_t>(boxes(), workers);
    return boxes() >= 4 * int64_t{workers}
               ? 1
               : std::min(even, ceil_div(4 * int64_t{workers}, boxes()));
  };
  // A slice of very few blocks would not pay for adding up its sums.
  while (wanted() > ceil_div(blocks.count(), 3) && channels.step >= 2 * channel_unit) {
    channels = Split::into(channels.total, 2 * channels.pieces(), channel_unit);
  }
  slices = Split::into(blocks.count(), wanted());
}

double Partition::seconds(const Correlation& c, double per_block, double per_task) const {
  const double memory = memory_seconds(bytes_of(c.input) * real(outs.pieces()) +
                                       bytes_of(c.output) * real(channels.pieces()) +
                                       bytes_of(c.weight) * real(2 * slices.pieces() - 1));
  return real(ceil_div(tasks(), workers)) * (real(slices.step) * per_block + per_task) +
         0.7 * memory / workers + (workers > 1 ? 5e-6 : 2e-6);
}

template <class T>
Totals<T>::Totals(const Correlation& c, const Partition& partition)
    : weight_(c.weight),
      slices_(partition.slices.pieces()),
      partial_(slices_ > 1 ? slices_ * weight_.elements() : 0) {}

template <class T>
void Totals<T>::put(const Partition::Task& task, T* sums, int64_t out_pitch,
                    int64_t tap_pitch) const {
  const View all =
      slices_ == 1
          ? weight_
          : contiguous_like(weight_, &partial_[task.slice * weight_.elements()], kDTypeOf<T>);
  const View box =
      filters_of(all, task.groups, task.outs).sliced(kIn, task.channels.first, task.channels.count);
  View from{sums, kDTypeOf<T>, 6, box.size, {1, out_pitch}};
  for (int dim = kWidth; dim >= kIn; tap_pitch *= box.size[dim--]) from.stride[dim] = tap_pitch;
  copy(box, from);
}

template <class T>
void Totals<T>::finish() const {
  if (slices_ == 1) return;
  const int64_t count = weight_.elements();
  const Split pieces{count, 4096};
  const int workers = workers_for(memory_seconds(real(slices_) * bytes_of(weight_)));
  parallel_each(pieces.pieces(), workers, [&](int64_t piece) {
    const Range range = pieces[piece];
    T* const first = partial_.data();
    for (int64_t slice = 1; slice < slices_; ++slice) {
      for (int64_t i = range.first; i < range.end(); ++i) first[i] += first[slice * count + i];
    }
  });
  parallel_copy(weight_, contiguous_like(weight_, partial_.data(), kDTypeOf<T>));
}

template class Totals<float>;
template class Totals<double>;

std::array<Axis, 3> output_axes(const Correlation& c) {
  std::array<Axis, 3> axes;
  for (int i = 0; i < 3; ++i) axes[i] = {c.axes[i].out, c.axes[i].out};
  return axes;
}

}  // namespace cliffless::convolution::weight
