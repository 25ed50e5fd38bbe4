// The two gradients are two passes, and each runs only if it is asked for. Every sum is made by one
// task in a fixed order, with no atomics, so a result depends on the thread count at most.
#include <vector>

#include "core/parallel.h"
#include "ops/grid_sample/algorithms.h"
#include "ops/grid_sample/packed_images.h"
#include "simd/dense.h"
#include "simd/machine.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/grid_sample/backward.cc"
#include <hwy/foreach_target.h>

#include "ops/grid_sample/points-inl.h"
#include "ops/grid_sample/visit-inl.h"

HWY_BEFORE_NAMESPACE();
namespace cliffless::HWY_NAMESPACE {
namespace {

constexpr int64_t kBlockPoints = 256;

template <class T>
void grid_gradient(const GridSampleProblem& p, const View& gradient, const View& result,
                   int workers) {
  if (p.interpolation == Interpolation::kNearest) return fill_zero(result);
  const Range channels{0, p.input.size[1]};
  const sampling::PackedImages images(p.input, channels.count, workers);
  const auto kernel = for_width<T>(images.width(), [&]<class P>() {
    return for_mode(
        p, []<int kTaps, int kAxes>() { return &find_slopes<P, std::max(kTaps, 2), kAxes>; });
  });
  const Points<T> source(p);
  const int64_t axes = sampling::axes_of(p);
  const Split points{gradient.size[2],
                     std::clamp<int64_t>(8192 / channels.count / 32 * 32, 32, kBlockPoints)};
  const Split stretches{points.pieces(), 8};

  parallel(gradient.size[0] * stretches.pieces(), workers, [&](Tasks& tasks) HWY_ATTR {
    HWY_ALIGN T coordinates[3 * kBlockPoints + Points<T>::kSlack];
    HWY_ALIGN T slopes[3 * kBlockPoints];
    std::vector<T> outside(round_up(channels.count, kWidestPack));
    sampling::PackedImages::Cache cache;
    Scratch scratch;
    for (int64_t task = 0; tasks.next(task);) {
      const Range stretch = stretches.take(task);
      const View image = images.get(task, channels, cache);
      for (int64_t piece = stretch.first; piece < stretch.end(); ++piece) {
        const Range block = points[piece];
        const View values =
            in_packs(part_of(gradient, task, channels, block), images.width(), scratch);
        kernel({{p, image},
                image.as<T>(),
                channels.count,
                outside.data(),
                source.get(task, block, coordinates),
                block.count,
                values.as<T>(),
                values.stride[2],
                slopes});
        const View to = merged(result).sliced(0, (task * points.total + block.first) * axes,
                                              block.count * axes);
        copy(to, contiguous_like(to, slopes, kDTypeOf<T>));
      }
    }
  });
}

// One worker's way to the input's gradient.
template <class T>
class Adder {
 public:
  Adder(const GridSampleProblem& p, const Points<T>& source, const View& gradient, int width)
      : p_(p), source_(source), gradient_(gradient), width_(width) {}

  // What some points add to a pack of an image's channels, in `scratch`.
  View sums(int64_t image, Range channels, Range points, Scratch& scratch) {
    const auto kernel = for_width<T>(width_, [&]<class P>() {
      return for_mode(p_, []<int kTaps, int kAxes>() { return &add_to_image<P, kTaps, kAxes>; });
    });
    const View sums =
        packs_like(p_.input.sliced(0, 0, 1).sliced(1, 0, channels.count), width_, scratch);
    fill_zero(with_padding(sums));
    HWY_ALIGN T coordinates[3 * kBlockPoints + Points<T>::kSlack];
    HWY_ALIGN T sink[kWidestPack] = {};
    for (int64_t first = points.first; first < points.end(); first += kBlockPoints) {
      const Range block{first, std::min(kBlockPoints, points.end() - first)};
      const View values = in_packs(part_of(gradient_, image, channels, block), width_, stage_);
      kernel({{p_, sums},
              sums.as<T>(),
              channels.count,
              sink,
              source_.get(image, block, coordinates),
              block.count,
              values.as<T>(),
              values.stride[2]});
    }
    return sums;
  }

 private:
  const GridSampleProblem& p_;
  const Points<T>& source_;
  const View& gradient_;
  int width_;
  Scratch stage_;
};

template <class T>
void add_into(T* to, const T* from, int64_t count) {
  for_each_vector<T>(count, [&](int64_t i, auto lanes) CLIFFLESS_BODY {
    lanes.store(lanes.load(to + i) + lanes.load(from + i), to + i);
  });
}

template <class T>
void input_gradient(const GridSampleProblem& p, const View& gradient, const View& result,
                    int workers) {
  const int width = pack_width(p.input.size[1]);
  const Split channels{p.input.size[1], width};
  const int64_t units = result.size[0] * channels.pieces();
  const int64_t pixels = as_planes(result).size[2];
  // Workers that would idle take a share of the points each, into sums of their own.
  const int64_t worth = gradient.size[2] * sampling::footprint_of(p) / (2 * pixels);
  const Split shares = Split::into(
      gradient.size[2], std::max<int64_t>(std::min(workers / units, worth), 1), kBlockPoints);
  const int64_t parts = shares.pieces();
  const Points<T> source(p);
  const auto target = [&](int64_t unit) {
    const Range block = channels.take(unit);
    return result.sliced(0, unit, 1).sliced(1, block.first, block.count);
  };

  std::vector<Scratch> kept(parts > 1 ? units * parts : 0);
  std::vector<View> partial(kept.size());
  parallel(units * parts, workers, [&](Tasks& tasks) {
    Adder<T> adder(p, source, gradient, width);
    Scratch own;
    for (int64_t task = 0; tasks.next(task);) {
      int64_t image = task / parts;
      const Range block = channels.take(image);
      const View sums =
          adder.sums(image, block, shares[task % parts], parts > 1 ? kept[task] : own);
      if (parts > 1) {
        partial[task] = as_planes(sums);
      } else {
        copy(target(task), sums);
      }
    }
  });
  if (parts == 1) return;
  const Split spans{pixels, 1024};
  parallel_each(units * spans.pieces(), workers, [&](int64_t unit) {
    const Range span = spans.take(unit);
    const View total = partial[unit * parts].sliced(2, span.first, span.count);
    for (int64_t part = 1; part < parts; ++part) {
      add_into(total.as<T>(), partial[unit * parts + part].as<T>() + span.first * width,
               span.count * width);
    }
    copy(as_planes(target(unit)).sliced(2, span.first, span.count), total);
  });
}

template <class T>
void run(const GridSampleBackwardProblem& problem, int workers) {
  const GridSampleProblem& p = problem.forward;
  View gradient = as_planes(p.output);
  const Dense<T> dense(gradient.present() ? View{} : p.output);
  if (!gradient.present())
    gradient = as_planes(contiguous_like(p.output, const_cast<T*>(dense.data()), kDTypeOf<T>));
  if (problem.grad_grid.present()) grid_gradient<T>(p, gradient, problem.grad_grid, workers);
  if (problem.grad_input.present()) input_gradient<T>(p, gradient, problem.grad_input, workers);
}

}  // namespace

void sample_backward(const GridSampleBackwardProblem& p, int workers) {
  p.forward.input.dtype == DType::kFloat64 ? run<double>(p, workers) : run<float>(p, workers);
}

}  // namespace cliffless::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace cliffless {

HWY_EXPORT(sample_backward);

Algorithm<GridSampleBackwardProblem> sampling::channels_backward() {
  using Problem = GridSampleBackwardProblem;
  static constexpr auto kSeconds = [](const Problem& p) {
    const int passes = p.grad_input.present() && p.grad_grid.present() ? 2 : 1;
    return passes * (staging_seconds(p.forward) + 1.3 * visiting_seconds(p.forward)) +
           memory_seconds(bytes_of(p.grad_input));
  };
  return {
      "channels", [](const Problem& p) { return refuse_packs(p.forward.input); },
      [](const Problem& p) { return 1.5e-6 + threaded(kSeconds(p)); },
      [](const Problem& p) { CLIFFLESS_DISPATCH(sample_backward, p, workers_for(kSeconds(p))); }};
}

}  // namespace cliffless
#endif
