// The gradient of the input. Every sum is made by one task in a fixed order, with no atomics, so a
// result depends on the thread count at most.
#include <vector>

#include "core/parallel.h"
#include "ops/grid_sample/gradients.h"
#include "ops/grid_sample/points-inl.h"
#include "ops/grid_sample/visit-inl.h"

CLIFFLESS_BEGIN_TARGET
namespace {

constexpr int64_t kBlockPoints = 256;

template <class T>
void add_into(T* to, const T* from, int64_t count) {
  for_each_vector<T>(count, [&](int64_t i, auto lanes) CLIFFLESS_BODY {
    lanes.store(lanes.load(to + i) + lanes.load(from + i), to + i);
  });
}

template <class T>
void run(const GridSampleProblem& p, const View& result, int workers) {
  const View gradient = as_planes(p.output);
  const int width = sampling::is_sparse(p) ? 1 : pack_width(p.input.size[1]);
  const auto kernel = for_width<T>(width, [&]<class P>() {
    return for_mode(p, []<int kTaps, int kAxes>() { return &add_to_image<P, kTaps, kAxes>; });
  });
  const Split channels{p.input.size[1], width};
  const int64_t units = result.size[0] * channels.pieces();
  const int64_t pixels = plane_of(result);
  // Workers that would idle take a share of the points each, into sums of their own.
  const int64_t worth = gradient.size[2] * sampling::footprint_of(p) / (2 * pixels);
  const Split shares = Split::into(
      gradient.size[2], std::max<int64_t>(std::min(workers / units, worth), 1), kBlockPoints);
  const int64_t parts = shares.pieces();
  const Points<T> source(p);
  const auto target = [&](int64_t unit) {
    const Range block = channels.take(unit);
    return part_of(result, unit, block);
  };

  std::vector<Scratch> kept(parts > 1 ? units * parts : 0);
  std::vector<View> partial(kept.size());
  parallel(units * parts, workers, [&](Tasks& tasks) HWY_ATTR {
    HWY_ALIGN T coordinates[3 * kBlockPoints + Points<T>::kSlack];
    HWY_ALIGN T sink[kWidestPack] = {};
    Scratch own, stage;
    for (int64_t task = 0; tasks.next(task);) {
      int64_t image = task / parts;
      const Range block = channels.take(image);
      const View to = target(task / parts);
      const bool in_place = parts == 1 && lies_in_packs(to, width);
      const View sums = in_place ? to : packs_like(to, width, parts > 1 ? kept[task] : own);
      fill_zero(sums.sliced(1, 0, width));
      const Range share = shares[task % parts];
      for (int64_t first = share.first; first < share.end(); first += kBlockPoints) {
        const Range points{first, std::min(kBlockPoints, share.end() - first)};
        const View values = in_packs(part_of(gradient, image, block, points), width, stage);
        kernel(Visit<T>::of(p, sums, sink, source.get(image, points, coordinates), values));
      }
      if (parts > 1) {
        partial[task] = as_planes(sums);
      } else if (!in_place) {
        copy(to, sums);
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

}  // namespace

void compute_input_gradient(const GridSampleProblem& p, const View& result, int workers) {
  (p.input.dtype == DType::kFloat64 ? &run<double> : &run<float>)(p, result, workers);
}

CLIFFLESS_END_TARGET

#if HWY_ONCE
namespace cliffless {

void sampling::input_gradient(const GridSampleProblem& p, const View& result, int workers) {
  CLIFFLESS_DISPATCH(compute_input_gradient, p, result, workers);
}

}  // namespace cliffless
#endif
