// Evaluation of a contiguous tensor, as one array. `tiled` sets up each plane and masks its end,
// which costs as much as the arithmetic where planes are a few vectors long. Here every store is a
// whole vector, and one that straddles two planes takes its lanes from both.
#include <algorithm>
#include <cmath>

#include "core/layout.h"
#include "core/parallel.h"
#include "ops/batch_norm/problem.h"
#include "simd/convert-inl.h"
#include "simd/machine.h"

CLIFFLESS_BEGIN_TARGET
namespace {

template <class T>
struct Normalizer {
  Vec<T> mean, scale, bias;

  HWY_INLINE Normalizer(const BatchNormProblem& p, int64_t channel) {
    const auto at = [&](const View& view, T absent) -> T {
      if (!view.present()) return absent;
      const int64_t offset = channel * view.stride[0];
      return view.dtype == kDTypeOf<T> ? view.as<T>()[offset] : static_cast<T>(read(view, offset));
    };
    mean = splat(at(p.running_mean, 0));
    scale = splat(at(p.weight, 1) / std::sqrt(at(p.running_var, 1) + static_cast<T>(p.eps)));
    bias = splat(at(p.bias, 0));
  }

  HWY_INLINE Vec<T> operator()(Vec<T> x) const { return hn::MulAdd(x - mean, scale, bias); }
};

// `elements` starts at a whole vector. A plane is no shorter than one.
template <class Stored>
void normalize_flat(const BatchNormProblem& p, int64_t plane, Range elements) {
  using T = ComputeType<Stored>;
  constexpr int64_t kN = kLanes<T>;
  const Stored* const x = p.input.as<Stored>();
  Stored* const y = p.output.as<Stored>();
  const int64_t channels = p.input.size[1];
  const int64_t end = elements.end();
  int64_t i = elements.first;
  int64_t channel = i / plane % channels;
  Normalizer<T> current(p, channel);
  for (int64_t plane_end = (i / plane + 1) * plane; i < end; plane_end += plane) {
    channel = channel + 1 < channels ? channel + 1 : 0;
    const Normalizer<T> next(p, channel);
    for (const int64_t last = std::min(plane_end, end) - kN; i <= last; i += kN)
      store_as(Whole<T>(), current(load_as(Whole<T>(), x + i)), y + i);
    if (i < plane_end && i < end) {
      const Partial<T> lanes(end - i);
      const Vec<T> value = load_as(lanes, x + i);
      const auto mine = hn::FirstN(Tag<T>(), std::min(plane_end - i, kN));
      store_as(lanes, hn::IfThenElse(mine, current(value), next(value)), y + i);
      i += kN;
    }
    current = next;
  }
}

}  // namespace

void batch_norm_flat(const BatchNormProblem& p, int64_t plane, Range elements) {
  constexpr std::array kByDType = {&normalize_flat<float>, &normalize_flat<double>,
                                   &normalize_flat<Float16>, &normalize_flat<BFloat16>};
  kByDType[static_cast<int>(p.input.dtype)](p, plane, elements);
}

CLIFFLESS_END_TARGET

#if HWY_ONCE
namespace cliffless::normalization {
namespace {

Refusal refuse(const BatchNormProblem& p) {
  if (p.training) return "the call is in training";
  if (!is_contiguous(p.input) || !is_contiguous(p.output)) return "a tensor is not contiguous";
  return plane_of(p.input) < 16 ? "a plane has fewer than 16 elements" : nullptr;
}

double serial_seconds(const BatchNormProblem& p) {
  // Unlike `tiled`, it never writes around the cache.
  return memory_seconds((outgrows_cache(p.output) ? 3 : 2) * bytes_of(p.input)) +
         real(p.input.size[0] * p.input.size[1]) * 3 * kCycle;
}

void run(const BatchNormProblem& p) {
  const int workers = workers_for(serial_seconds(p));
  const Split pieces = Split::into(p.input.elements(), workers, 16);
  const int64_t plane = plane_of(p.input);
  parallel_each(pieces.pieces(), workers, [&](int64_t piece) {
    CLIFFLESS_DISPATCH(batch_norm_flat, p, plane, pieces[piece]);
  });
}

}  // namespace

Algorithm<BatchNormProblem> flat() {
  return {"flat", &refuse,
          [](const BatchNormProblem& p) { return 0.2e-6 + threaded(serial_seconds(p)); }, &run};
}

}  // namespace cliffless::normalization
#endif
