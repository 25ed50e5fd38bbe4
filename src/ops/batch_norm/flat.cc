// Evaluation of a contiguous float32 tensor, as one array: the common case in inference, where the
// maps are often so small that the set-up for each counts. Every store is a whole vector, and one
// that straddles two planes takes its lanes from both.
#include <algorithm>
#include <cmath>

#include "core/layout.h"
#include "core/parallel.h"
#include "ops/batch_norm/algorithms.h"
#include "ops/batch_norm/problem.h"
#include "simd/machine.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/batch_norm/flat.cc"
#include <hwy/foreach_target.h>

#include "simd/vec-inl.h"

HWY_BEFORE_NAMESPACE();
namespace cliffless::HWY_NAMESPACE {
namespace {

struct Normalizer {
  Vec<float> mean, scale, bias;

  HWY_INLINE Normalizer(const BatchNormProblem& p, int64_t channel) {
    const auto at = [&](const View& view, float absent) {
      return view.present() ? view.as<float>()[channel * view.stride[0]] : absent;
    };
    mean = splat(at(p.running_mean, 0));
    scale = splat(at(p.weight, 1) / std::sqrt(at(p.running_var, 1) + static_cast<float>(p.eps)));
    bias = splat(at(p.bias, 0));
  }

  HWY_INLINE Vec<float> operator()(Vec<float> x) const { return hn::MulAdd(x - mean, scale, bias); }
};

}  // namespace

// `elements` starts at a whole vector. A plane is no shorter than one.
void batch_norm_flat(const BatchNormProblem& p, int64_t plane, Range elements) {
  constexpr int64_t kN = kLanes<float>;
  const float* const x = p.input.as<float>();
  float* const y = p.output.as<float>();
  const int64_t channels = p.input.size[1];
  const int64_t end = elements.end();
  int64_t i = elements.first;
  int64_t channel = i / plane % channels;
  Normalizer current(p, channel);
  for (int64_t plane_end = (i / plane + 1) * plane; i < end; plane_end += plane) {
    channel = channel + 1 < channels ? channel + 1 : 0;
    const Normalizer next(p, channel);
    for (const int64_t last = std::min(plane_end, end) - kN; i <= last; i += kN)
      store(current(load(x + i)), y + i);
    if (i < plane_end && i < end) {
      const Partial<float> lanes(end - i);
      const Vec<float> value = lanes.load(x + i);
      const auto mine = hn::FirstN(Tag<float>(), std::min(plane_end - i, kN));
      lanes.store(hn::IfThenElse(mine, current(value), next(value)), y + i);
      i += kN;
    }
    current = next;
  }
}

}  // namespace cliffless::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace cliffless {

HWY_EXPORT(batch_norm_flat);

namespace normalization {
namespace {

Refusal refuse(const BatchNormProblem& p) {
  if (p.training) return "the call is in training";
  if (p.input.dtype != DType::kFloat32) return "the dtype is not float32";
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

}  // namespace normalization
}  // namespace cliffless
#endif
