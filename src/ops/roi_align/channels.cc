// Lanes run across channels. A planar input is turned channels-last a pack of channels at a time,
// and only where boxes lie. The gradient has one worker for each image and pack, so its sums keep
// their order.
#include "core/layout.h"
#include "core/parallel.h"
#include "engines/move/copy.h"
#include "engines/move/packs-inl.h"
#include "ops/roi_align/bins.h"
#include "ops/roi_align/problem.h"
#include "simd/machine.h"

CLIFFLESS_BEGIN_TARGET
namespace {

using roi::Bins;

// One box, the packed region that it lies in, and its packed bins.
template <class T>
struct Job {
  const Bins<T>& bins;
  int64_t box;
  const typename Bins<T>::Region& region;
  const View& pixels;
  const View& values;
};

// A column of bins, from kTaps columns of pixels whose weights stay in registers, or from any
// number if that is 0.
//
// The weights are added up in the same order as the pixels. Where no sample lies outside, that
// total is the divisor: it is the number of samples up to rounding, and it keeps the mean of ones
// at 1.
template <class P, int kTaps, class T = typename P::T>
HWY_INLINE void average_column(const Job<T>& job, std::span<const typename Bins<T>::Tap> taps,
                               T* values) {
  using V = typename P::V;
  const int64_t count = kTaps > 0 ? kTaps : std::ssize(taps);
  const int64_t left = job.region[1].first, across = job.pixels.stride[3];
  int64_t offsets[std::max(kTaps, 1)];
  V weights[std::max(kTaps, 1)];
  CLIFFLESS_UNROLL
  for (int i = 0; i < kTaps; ++i) {
    offsets[i] = (taps[i].pixel - left) * across;
    weights[i] = P::spread(taps[i].weight);
  }
  T row_total = 0;
  for (int64_t i = 0; i < count; ++i) row_total += taps[i].weight;

  const int64_t top = job.region[0].first, pitch = job.pixels.stride[2];
  const int64_t channels = job.pixels.size[1], down = job.values.size[2],
                step = job.values.stride[2];
  const T* const pixels = job.pixels.template as<T>();
  const V samples = P::spread(job.bins.samples(job.box));
  for (int64_t bin = 0; bin < down; ++bin, values += step) {
    const auto rows = job.bins.taps(job.box, 0, bin);
    for (int64_t c = 0; c < channels; c += P::kWidth) {
      P value = P::zero();
      V total = P::spread(0);
      for (const auto [y, weight] : rows) {
        const T* const row = pixels + (y - top) * pitch + c;
        P sum = P::zero();
        if constexpr (kTaps > 0) {
          sum = P::load(row + offsets[0]).times(weights[0]);
          CLIFFLESS_UNROLL
          for (int i = 1; i < kTaps; ++i) sum = sum.plus(P::load(row + offsets[i]), weights[i]);
        } else {
          for (const auto [x, share] : taps)
            sum = sum.plus(P::load(row + (x - left) * across), P::spread(share));
        }
        value = value.plus(sum, P::spread(weight));
        total = hn::MulAdd(P::spread(row_total), P::spread(weight), total);
      }
      const V divisor = hn::IfThenElse(total > samples - P::spread(0.5), total, samples);
      P::of([&](int i) CLIFFLESS_BODY { return value.v[i] / divisor; }).store(values + c);
    }
  }
}

// The gradient of a column of bins, for kTaps of its columns of pixels.
template <class P, int kTaps, class T = typename P::T>
HWY_INLINE void spread_column(const Job<T>& job, const typename Bins<T>::Tap* taps,
                              const T* values) {
  int64_t offsets[kTaps];
  typename P::V weights[kTaps];
  CLIFFLESS_UNROLL
  for (int i = 0; i < kTaps; ++i) {
    offsets[i] = (taps[i].pixel - job.region[1].first) * job.pixels.stride[3];
    weights[i] = P::spread(taps[i].weight / job.bins.samples(job.box));
  }
  const int64_t top = job.region[0].first, pitch = job.pixels.stride[2];
  const int64_t channels = job.pixels.size[1], down = job.values.size[2],
                step = job.values.stride[2];
  T* const pixels = job.pixels.template as<T>();
  for (int64_t bin = 0; bin < down; ++bin, values += step) {
    const auto rows = job.bins.taps(job.box, 0, bin);
    for (int64_t c = 0; c < channels; c += P::kWidth) {
      const P value = P::load(values + c);
      for (const auto [y, weight] : rows) {
        T* const row = pixels + (y - top) * pitch + c;
        const P share = value.times(P::spread(weight));
        CLIFFLESS_UNROLL
        for (int i = 0; i < kTaps; ++i)
          P::load(row + offsets[i]).plus(share, weights[i]).store(row + offsets[i]);
      }
    }
  }
}

template <class P, bool kBackward>
void one_box(const Job<typename P::T>& job) {
  for (int64_t bin = 0; bin < job.values.size[3]; ++bin) {
    auto* const values = job.values.template as<typename P::T>() + bin * job.values.stride[3];
    const auto taps = job.bins.taps(job.box, 1, bin);
    if constexpr (kBackward) {
      for (size_t i = 0; i < taps.size(); i += 4) {
        const size_t left = taps.size() - i;
        left >= 4   ? spread_column<P, 4>(job, &taps[i], values)
        : left == 3 ? spread_column<P, 3>(job, &taps[i], values)
        : left == 2 ? spread_column<P, 2>(job, &taps[i], values)
                    : spread_column<P, 1>(job, &taps[i], values);
      }
    } else {
      taps.size() == 4   ? average_column<P, 4>(job, taps, values)
      : taps.size() == 3 ? average_column<P, 3>(job, taps, values)
      : taps.size() == 2 ? average_column<P, 2>(job, taps, values)
                         : average_column<P, 0>(job, taps, values);
    }
  }
}

template <class T>
void forward(const RoiAlignProblem& p, int workers) {
  const int width = pack_width(p.input.size[1]);
  const auto kernel = for_width<T>(width, []<class P>() { return &one_box<P, false>; });
  const bool in_place = lies_in_packs(p.input, width);
  const Bins<T> bins(p);
  const auto groups = bins.groups(!in_place);
  const Split channels{p.input.size[1], in_place ? 4 * width : width};
  const int64_t units = std::ssize(groups) * channels.pieces();
  const int64_t parts = ceil_div(int64_t{in_place ? 8 : 1} * workers, units);
  const Stores stores = stores_for(p.output);

  parallel(units * parts, workers, [&](Tasks& tasks) {
    std::array<Scratch, 3> scratch;
    for (int64_t task = 0; tasks.next(task);) {
      const auto& [image, region, boxes] = groups[task / parts % groups.size()];
      const Range block = channels[task / parts / std::ssize(groups)];
      const int64_t first = std::ssize(boxes) * (task % parts) / parts;
      const int64_t end = std::ssize(boxes) * (task % parts + 1) / parts;
      if (first == end) continue;
      const View pixels =
          in_packs(part_of(p.input, image, block, region[0], region[1]), width, scratch[0]);
      const View outputs = part_of(p.output, 0, block);
      const View values = packs_like(outputs, width, scratch[1]);
      const View planar =
          contiguous_like(outputs, scratch[2].reserve(outputs.elements() * sizeof(T)), kDTypeOf<T>);
      for (const int64_t box : boxes.subspan(first, end - first)) {
        kernel({bins, box, region, pixels, values});
        if (stores == Stores::kStreaming) copy(planar, values);
        copy(outputs.shifted(box * p.output.stride[0]),
             stores == Stores::kStreaming ? planar : values, stores);
      }
    }
    finish_streaming();
  });
}

template <class T>
void backward(const RoiAlignProblem& p, int workers) {
  const int64_t images = p.input.size[0];
  int width = pack_width(p.input.size[1]);
  while (width > 4 && images * ceil_div(p.input.size[1], width) < workers) width /= 2;
  const auto kernel = for_width<T>(width, []<class P>() { return &one_box<P, true>; });
  const Bins<T> bins(p);
  const auto groups = bins.groups(false);
  const Split channels{p.input.size[1], width};

  parallel(images * channels.pieces(), workers, [&](Tasks& tasks) {
    std::array<Scratch, 2> scratch;
    for (int64_t task = 0; tasks.next(task);) {
      const Range block = channels.take(task);
      const View plane = part_of(p.input, task, block);
      const auto group = std::partition_point(groups.begin(), groups.end(),
                                              [&](const auto& g) { return g.image < task; });
      if (group == groups.end() || group->image != task) {
        fill_zero(plane);
        continue;
      }
      // Whole rows, so that the rest is two runs of zeros.
      const std::array region{group->region[0], Range{0, plane.size[3]}};
      fill_zero(plane.sliced(2, 0, region[0].first));
      fill_zero(plane.sliced(2, region[0].end(), plane.size[2] - region[0].end()));
      const View target = part_of(p.input, task, block, region[0]);
      const View sums = packs_like(target, width, scratch[0]);
      fill_zero(with_padding(sums));
      for (const int64_t box : group->boxes) {
        const View gradient = part_of(p.output, box, block);
        kernel({bins, box, region, sums, in_packs(gradient, width, scratch[1])});
      }
      copy(target, sums);
    }
  });
}

}  // namespace

void align_boxes(const RoiAlignProblem& p, bool is_backward, int workers) {
  if (p.input.dtype == DType::kFloat64)
    return (is_backward ? &backward<double> : &forward<double>)(p, workers);
  (is_backward ? &backward<float> : &forward<float>)(p, workers);
}

CLIFFLESS_END_TARGET

#if HWY_ONCE
namespace cliffless {

namespace {

double core_seconds(const RoiAlignProblem& p) {
  const double vectors =
      real(p.output.elements()) / real(std::min(p.input.size[1], machine().lanes(p.input.dtype)));
  return vectors * 20 * kCycle +
         memory_seconds(std::min(bytes_of(p.input), 16 * bytes_of(p.output)) + bytes_of(p.output));
}

// The gradient is cleared, and the rows that boxes cover are summed in packs and copied back.
double gradient_seconds(const RoiAlignProblem& p) {
  const double covered = std::min(real(p.boxes.size[0]) / real(p.input.size[0]) / 4, 1.0);
  const double padding =
      p.input.size[1] == 1 ? 1 : real(round_up(p.input.size[1], 4)) / real(p.input.size[1]);
  const double seconds = memory_seconds(bytes_of(p.input) * (1 + 2 * covered * padding));
  return seconds / real(std::min<int64_t>(p.input.size[0] * ceil_div(p.input.size[1], 4),
                                          workers_for(seconds)));
}

template <bool kBackward>
Algorithm<RoiAlignProblem> algorithm() {
  return {"channels",
          [](const RoiAlignProblem& p) {
            return std::max(p.input.size[2], p.input.size[3]) > INT32_MAX
                       ? "a side has 2^31 pixels or more"
                       : nullptr;
          },
          [](const RoiAlignProblem& p) {
            return 1e-6 + real(p.boxes.size[0]) * 0.3e-6 + threaded(core_seconds(p)) +
                   (kBackward ? gradient_seconds(p) : 0);
          },
          [](const RoiAlignProblem& p) {
            const double clearing = kBackward ? memory_seconds(bytes_of(p.input)) : 0;
            CLIFFLESS_DISPATCH(align_boxes, p, kBackward, workers_for(core_seconds(p) + clearing));
          }};
}

}  // namespace

Algorithm<RoiAlignProblem> roi::channels() { return algorithm<false>(); }
Algorithm<RoiAlignProblem> roi::channels_backward() { return algorithm<true>(); }

}  // namespace cliffless
#endif
