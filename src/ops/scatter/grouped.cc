// Groups the slices by where they go. Each slice of the output is then computed in registers by one
// thread, in the order of the indices, so there are no atomics and results repeat bit for bit.
#include "engines/move/indices.h"
#include "engines/move/panels.h"
#include "ops/scatter/groups.h"
#include "simd/convert-inl.h"
#include "simd/machine.h"

CLIFFLESS_BEGIN_TARGET
namespace {

using scattering::Groups;

template <class Stored, ScatterProblem::Function kFunction>
struct Combiner {
  using T = std::conditional_t<std::is_integral_v<Stored>, Stored, ComputeType<Stored>>;
  static constexpr int kN = kLanes<T>;
  using enum ScatterProblem::Function;

  template <class Lanes>
  static HWY_INLINE Vec<T> get(Lanes lanes, const Stored* from) {
    if constexpr (std::is_same_v<T, Stored>) {
      return lanes.load(from);
    } else {
      return load_as(lanes, from);
    }
  }

  static HWY_INLINE Vec<T> combined(Vec<T> total, Vec<T> x, Vec<T> weight) {
    if constexpr (kFunction == kSum) {
      if constexpr (std::is_integral_v<T>) {
        return total + x;
      } else {
        return hn::MulAdd(x, weight, total);
      }
    } else if constexpr (kFunction == kProduct) {
      return times<T>(total, x);
    } else {
      Mask<T> wins = kFunction == kMax ? x > total : x < total;
      if constexpr (std::is_floating_point_v<T>) wins = hn::Or(wins, hn::IsNaN(x));
      return hn::IfThenElse(wins, x, total);
    }
  }

  template <int kVectors, class Lanes>
  static HWY_INLINE void columns(const ScatterProblem& p, const Groups& groups, int64_t group,
                                 Stored* to, const Stored* from, int64_t pitch, Lanes lanes) {
    const int32_t* const sources = groups.sources.data();
    const double* const weights = groups.weights.data();
    int64_t k = groups.starts[group];
    const int64_t end = groups.starts[group + 1], count = end - k + (p.includes_initial ? 1 : 0);
    if (p.function == kAssign) k = end - 1;
    const Stored* const first =
        p.includes_initial && p.function != kAssign ? to : from + sources[k++] * pitch;
    Vec<T> totals[kVectors], weight = splat(static_cast<T>(p.alpha));
    CLIFFLESS_UNROLL
    for (int v = 0; v < kVectors; ++v) totals[v] = get(lanes, first + v * kN);
    for (; k < end; ++k) {
      panels::prefetch(from + sources[k + Groups::kAhead] * pitch, kVectors * kN * sizeof(Stored));
      if (kFunction == kSum && weights != nullptr) weight = splat(static_cast<T>(weights[k]));
      CLIFFLESS_UNROLL
      for (int v = 0; v < kVectors; ++v)
        totals[v] = combined(totals[v], get(lanes, from + sources[k] * pitch + v * kN), weight);
    }
    CLIFFLESS_UNROLL
    for (int v = 0; v < kVectors; ++v) {
      if constexpr (kFunction == kSum && std::is_floating_point_v<T>) {
        if (p.function == kMean) totals[v] = totals[v] / splat(static_cast<T>(count));
      }
      if constexpr (std::is_same_v<T, Stored>) {
        lanes.store(totals[v], to + v * kN);
      } else {
        store_as(lanes, totals[v], to + v * kN);
      }
    }
  }

  static void run(const ScatterProblem& p, const Groups& groups, const panels::Panel& panel) {
    const auto* const from = static_cast<const Stored*>(panel.from);
    const int64_t width = panel.width, pitch = panel.from_pitch;
    for (int64_t group = panel.items.first; group < panel.items.end(); ++group) {
      Stored* const to = static_cast<Stored*>(panel.to) + groups.targets[group] * panel.to_pitch;
      int64_t i = 0;
      for (; i + 8 * kN <= width; i += 8 * kN)
        columns<8>(p, groups, group, to + i, from + i, pitch, Whole<T>());
      for (; i + 2 * kN <= width; i += 2 * kN)
        columns<2>(p, groups, group, to + i, from + i, pitch, Whole<T>());
      for (; i < width; i += kN)
        columns<1>(p, groups, group, to + i, from + i, pitch, Partial<T>(width - i));
    }
  }
};

template <class Stored>
auto* combiner_of(ScatterProblem::Function function) {
  using enum ScatterProblem::Function;
  return function == kProduct ? &Combiner<Stored, kProduct>::run
         : function == kMax   ? &Combiner<Stored, kMax>::run
         : function == kMin   ? &Combiner<Stored, kMin>::run
                              : &Combiner<Stored, kSum>::run;
}

}  // namespace

void combine_groups(const ScatterProblem& p, const Groups& groups, const panels::Job& job) {
  auto* kernel = job.dtype == DType::kFloat16 ? combiner_of<Float16>(p.function)
                                              : combiner_of<BFloat16>(p.function);
  if (!is_half(job.dtype))
    with_widened(job.dtype, [&]<class T>(T) { kernel = combiner_of<T>(p.function); });
  panels::run(job, [&](const panels::Panel& panel) { kernel(p, groups, panel); });
}

CLIFFLESS_END_TARGET

#if HWY_ONCE
namespace cliffless::scattering {
namespace {

panels::Job job_of(const ScatterProblem& p) {
  const int64_t count = p.indices.size[p.dim];
  const DType dtype = p.output.dtype;
  return {p.output,
          p.source,
          p.dim,
          std::min(count, p.output.size[p.dim]),
          count,
          /*updates=*/true,
          is_float(dtype) ? dtype : widened_dtype(dtype)};
}

Refusal refuse(const ScatterProblem& p) {
  if (!name_slices(p.indices, p.dim)) return "the indices do not name whole slices";
  if (std::max({p.indices.size[p.dim], p.source.size[p.dim], p.output.size[p.dim]}) > INT32_MAX)
    return "an index could need 32 bits";
  return panels::can_run(job_of(p)) ? nullptr : "the slices are strided, and too many to stage";
}

double estimate(const ScatterProblem& p) {
  return 2e-6 + 8 * real(p.indices.size[p.dim]) * kCycle +
         threaded(starting_seconds(p) + panels::seconds(job_of(p)));
}

void run(const ScatterProblem& p) {
  const Groups groups(p);
  start_output(p);
  panels::Job job = job_of(p);
  job.items = groups.count;
  if (job.items > 0) CLIFFLESS_DISPATCH(combine_groups, p, groups, job);
}

}  // namespace

Algorithm<ScatterProblem> grouped() { return {"grouped", &refuse, &estimate, &run}; }

}  // namespace cliffless::scattering
#endif
