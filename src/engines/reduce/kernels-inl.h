// Makes reduce::Kernels of a reduction, which is a template on the type that is computed in:
//
//   template <class T> struct Sum : Reducer<T, 1> {         // one field
//     static State<T, 1> of(Vec<T> x, const Context<T>&);   // the state of one value
//     static State<T, 1> merge(State<T, 1> a, State<T, 1> b);
//   };
//
// merge() gets its two states in either order. Reducer has the optional members.
#include "simd/per_target.h"
#if defined(CLIFFLESS_ENGINES_REDUCE_KERNELS_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef CLIFFLESS_ENGINES_REDUCE_KERNELS_INL_H_
#undef CLIFFLESS_ENGINES_REDUCE_KERNELS_INL_H_
#else
#define CLIFFLESS_ENGINES_REDUCE_KERNELS_INL_H_
#endif

#include <algorithm>

#include "core/element.h"
#include "engines/move/cast.h"
#include "engines/reduce/reduce.h"

CLIFFLESS_BEGIN_TARGET

template <class T, int kFields>
struct State {
  Vec<T> field[kFields];

  HWY_INLINE Vec<T> operator[](int i) const { return field[i]; }

  // Field i is make(i).
  template <class Make>
  static HWY_INLINE State of(const Make& make) {
    State state;
    CLIFFLESS_UNROLL
    for (int i = 0; i < kFields; ++i) state.field[i] = make(i);
    return state;
  }
  static HWY_INLINE State at(const void* states, int64_t lane) {
    return of([&](int i) CLIFFLESS_BODY {
      return load(static_cast<const T*>(states) + i * reduce::kMostLanes + lane);
    });
  }
  HWY_INLINE void put(void* states, int64_t lane) const {
    CLIFFLESS_UNROLL
    for (int i = 0; i < kFields; ++i)
      store(field[i], static_cast<T*>(states) + i * reduce::kMostLanes + lane);
  }
};

template <class T, class Lanes, class Narrow>
HWY_INLINE Vec<T> promoted(Lanes lanes, const Narrow* from) {
  const hn::Rebind<Narrow, Tag<T>> d;
  if (lanes.count() == kLanes<T>) return hn::PromoteTo(Tag<T>(), hn::LoadU(d, from));
  Narrow some[kLanes<T>] = {};
  std::copy_n(from, lanes.count(), some);
  return hn::PromoteTo(Tag<T>(), hn::LoadU(d, some));
}

template <class T>
struct Context {
  Vec<T> center, parameter;
  Vec<T> index;  // the value's, as an integer's bits
};

template <class T, int kCount>
struct Reducer {
  static constexpr int kFields = kCount;
  static constexpr bool kIndexed = false, kCentered = false, kCounts = false;

  // The results of a reduction of `count` values.
  static HWY_INLINE State<T, 2> finish(State<T, kCount> state, const Context<T>& /*context*/,
                                       Vec<T> /*count*/) {
    return {state[0], state[kCount > 1 ? 1 : 0]};
  }
  // A reduction may also have append(state, later), for where `later` is known to come later.
};

template <template <class> class Reduction, class T, class Stored>
struct ReduceLoops {
  using R = Reduction<T>;
  using S = State<T, R::kFields>;
  using Index = hwy::MakeSigned<T>;
  static constexpr int kN = kLanes<T>;
  // States that are worked on side by side, which hides the latency of merging.
  static constexpr int kChains = kRegisters * 2 >= 16 * (R::kFields + 1) ? 4 : 2;

  template <class Lanes>
  static HWY_INLINE Vec<T> values_at(Lanes lanes, const Stored* from) {
    if constexpr (std::is_same_v<Stored, T>) {
      return lanes.load(from);
    } else if constexpr (std::is_same_v<Stored, Flag>) {
      return hn::Min(promoted<T>(lanes, reinterpret_cast<const uint8_t*>(from)), splat<T>(1));
    } else {
      return promoted<T>(lanes, from);
    }
  }

  static HWY_INLINE S append(S state, S later) {
    if constexpr (requires { R::append(state, later); }) {
      return R::append(state, later);
    } else {
      return R::merge(state, later);
    }
  }

  static HWY_INLINE S state_of(Vec<T> x, Vec<T> center, Vec<T> parameter, Vec<Index> index) {
    return R::of(x, {center, parameter, hn::BitCast(Tag<T>(), index)});
  }

  template <int kCount, class Lanes>
  static HWY_INLINE void across_some(const reduce::Block& b, int64_t lane, Lanes lanes,
                                     void* states) {
    const Stored* from = static_cast<const Stored*>(b.data) + lane;
    const Vec<T> parameter = splat(static_cast<T>(b.parameter));
    Vec<Index> index = splat(static_cast<Index>(b.first));
    Vec<T> centers[kCount];
    S chains[kCount];
    CLIFFLESS_UNROLL
    for (int v = 0; v < kCount; ++v) {
      centers[v] =
          R::kCentered ? lanes.load(static_cast<const T*>(b.centers) + lane + v * kN) : zeros<T>();
      chains[v] = state_of(values_at(lanes, from + v * kN), centers[v], parameter, index);
    }
    for (int64_t row = 1; row < b.count; ++row) {
      from += b.pitch;
      index = index + splat(Index{1});
      CLIFFLESS_UNROLL
      for (int v = 0; v < kCount; ++v)
        chains[v] = append(chains[v],
                           state_of(values_at(lanes, from + v * kN), centers[v], parameter, index));
    }
    CLIFFLESS_UNROLL
    for (int v = 0; v < kCount; ++v) chains[v].put(states, lane + v * kN);
  }

  static void across(const reduce::Block& block, void* states) {
    const reduce::Block b = block;
    int64_t lane = 0;
    for (; lane + kChains * kN <= b.results; lane += kChains * kN)
      across_some<kChains>(b, lane, Whole<T>(), states);
    for (; lane < b.results; lane += kN)
      across_some<1>(b, lane, Partial<T>(b.results - lane), states);
  }

  // The state of each lane over one row.
  static HWY_INLINE S along_row(const reduce::Block& b, int64_t row) {
    const Stored* const from = static_cast<const Stored*>(b.data) + row * b.pitch;
    const Vec<T> center = splat(R::kCentered ? static_cast<const T*>(b.centers)[row] : T{});
    const Vec<T> parameter = splat(static_cast<T>(b.parameter));
    const Vec<Index> first = hn::Iota(Tag<Index>(), 0) + splat(static_cast<Index>(b.first));
    const auto at = [&](int64_t i) CLIFFLESS_BODY {
      return state_of(values_at(Whole<T>(), from + i), center, parameter,
                      first + splat(static_cast<Index>(i)));
    };
    S state = at(0);
    int64_t i = kN;
    if (b.count >= 4 * kChains * kN) {
      S chains[kChains];
      CLIFFLESS_UNROLL
      for (int v = 0; v < kChains; ++v) chains[v] = at(v * kN);
      for (i = kChains * kN; i + kChains * kN <= b.count; i += kChains * kN) {
        CLIFFLESS_UNROLL
        for (int v = 0; v < kChains; ++v) chains[v] = append(chains[v], at(i + v * kN));
      }
      state = R::merge(chains[0], chains[1]);
      if constexpr (kChains == 4) state = R::merge(state, R::merge(chains[2], chains[3]));
    }
    for (; i + kN <= b.count; i += kN) state = append(state, at(i));
    if (i == b.count) return state;
    // The last vector overlaps the one before, and its first lanes are left out.
    const S longer = append(state, at(b.count - kN));
    const Mask<T> seen = hn::FirstN(Tag<T>(), i + kN - b.count);
    return S::of([&](int f) CLIFFLESS_BODY { return hn::IfThenElse(seen, state[f], longer[f]); });
  }

  static void along(const reduce::Block& block, void* states) {
    const reduce::Block b = block;
    for (int64_t top = 0; top < b.results; top += kN) {
      S rows[kN];
      int count = static_cast<int>(HWY_MIN(b.results - top, kN));
      for (int r = 0; r < count; ++r) rows[r] = along_row(b, top + r);
      // Each round merges neighbouring lanes, and so halves the vectors.
      for (int width = kN; width > 1; width /= 2, count = (count + 1) / 2) {
        for (int r = 0; r < count; r += 2) {
          const S low = rows[r], high = rows[HWY_MIN(r + 1, count - 1)];
          rows[r / 2] = R::merge(S::of([&](int f) CLIFFLESS_BODY {
                                   return hn::ConcatEven(Tag<T>(), high[f], low[f]);
                                 }),
                                 S::of([&](int f) CLIFFLESS_BODY {
                                   return hn::ConcatOdd(Tag<T>(), high[f], low[f]);
                                 }));
        }
      }
      rows[0].put(states, top);
    }
  }

  static void merge(void* earlier, const void* later, int64_t results) {
    for (int64_t lane = 0; lane < results; lane += kN)
      R::merge(S::at(earlier, lane), S::at(later, lane)).put(earlier, lane);
  }

  template <class Ending>
  static void finish(const void* states, const reduce::Block& block, std::array<void*, 2> results) {
    const reduce::Block b = block;
    const Vec<T> parameter = splat(static_cast<T>(b.parameter)),
                 count = splat(static_cast<T>(b.count));
    T *const first = static_cast<T*>(results[0]), *const second = static_cast<T*>(results[1]);
    for_each_vector<T>(b.results, [&](int64_t lane, auto lanes) CLIFFLESS_BODY {
      const Vec<T> center =
          R::kCentered ? lanes.load(static_cast<const T*>(b.centers) + lane) : zeros<T>();
      const State<T, 2> both =
          Ending::finish(S::at(states, lane), {center, parameter, zeros<T>()}, count);
      if (first != nullptr) lanes.store(both[0], first + lane);
      if (second != nullptr) lanes.store(both[1], second + lane);
    });
  }
};

// Reductions that differ in finish() alone share their loops: `Ending` has that member.
template <template <class> class Reduction, class T, template <class> class Ending = Reduction,
          class Stored = T>
constexpr reduce::Kernels kernels_of() {
  using L = ReduceLoops<Reduction, T, Stored>;
  return {kDTypeOf<T>,     std::is_same_v<Stored, Flag> ? DType::kBool : kDTypeOf<Stored>,
          L::R::kFields,   L::R::kIndexed,
          L::R::kCentered, L::R::kCounts,
          &L::across,      &L::along,
          &L::merge,       &L::template finish<Ending<T>>};
}

// For a floating-point dtype, and otherwise none.
template <template <class> class Reduction, template <class> class Ending = Reduction>
constexpr reduce::Kernels float_kernels(DType dtype) {
  return dtype == DType::kFloat64 ? kernels_of<Reduction, double, Ending>()
         : is_float(dtype)        ? kernels_of<Reduction, float, Ending>()
                                  : reduce::Kernels{};
}

// Narrow integers and bool are computed in int32.
template <template <class> class Reduction, template <class> class Ending = Reduction>
constexpr reduce::Kernels any_kernels(DType dtype) {
  return is_float(dtype)          ? float_kernels<Reduction, Ending>(dtype)
         : dtype == DType::kInt64 ? kernels_of<Reduction, int64_t, Ending>()
                                  : kernels_of<Reduction, int32_t, Ending>();
}

// The first NaN beats all values.
template <bool kSmallest, class T>
HWY_INLINE Mask<T> beats(Vec<T> value, Vec<T> best) {
  if constexpr (std::is_integral_v<T>) {
    return kSmallest ? value < best : value > best;
  } else {
    return hn::AndNot(kSmallest ? value >= best : value <= best, hn::Eq(best, best));
  }
}

// Either zero may stand for both, and a NaN has any bits.
template <bool kSmallest, class T>
HWY_INLINE Vec<T> bound_of(Vec<T> a, Vec<T> b) {
  const Vec<T> bound = kSmallest ? hn::Min(a, b) : hn::Max(a, b);
  if constexpr (std::is_integral_v<T>) {
    return bound;
  } else {
    return hn::Or(bound, hn::VecFromMask(Tag<T>(), hn::Or(hn::IsNaN(a), hn::IsNaN(b))));
  }
}

CLIFFLESS_END_TARGET

#endif
