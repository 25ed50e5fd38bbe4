// The functions of the op `extremum`. The first NaN wins, and otherwise the first of equal values.
#include <cmath>

#include "engines/reduce/kernels-inl.h"
#include "ops/reduce/problem.h"

CLIFFLESS_BEGIN_TARGET
namespace {

template <bool kSmallest>
struct Extreme {
  template <class T>
  struct Of : Reducer<T, 2> {
    using S = State<T, 2>;
    static constexpr bool kIndexed = true;

    static HWY_INLINE S of(Vec<T> x, const Context<T>& context) { return {x, context.index}; }
    static HWY_INLINE S choose(Mask<T> second, S a, S b) {
      return {hn::IfThenElse(second, b[0], a[0]), hn::IfThenElse(second, b[1], a[1])};
    }
    static HWY_INLINE S append(S a, S later) {
      return choose(beats<kSmallest, T>(later[0], a[0]), a, later);
    }
    static HWY_INLINE S merge(S a, S b) {
      const Tag<hwy::MakeSigned<T>> indices;
      const auto earlier =
          hn::RebindMask(Tag<T>(), hn::BitCast(indices, b[1]) < hn::BitCast(indices, a[1]));
      return choose(hn::Or(beats<kSmallest, T>(b[0], a[0]),
                           hn::AndNot(beats<kSmallest, T>(a[0], b[0]), earlier)),
                    a, b);
    }
  };

  template <class T>
  struct Bound : Reducer<T, 1> {
    using S = State<T, 1>;
    static HWY_INLINE S of(Vec<T> x, const Context<T>& /*context*/) { return {x}; }
    static HWY_INLINE S merge(S a, S b) { return {bound_of<kSmallest, T>(a[0], b[0])}; }
  };

  static std::array<Exact, 2> definition(Reduction::Values values, int64_t count,
                                         double /*unused*/) {
    int64_t best = 0;
    const auto at = values.exact;
    for (int64_t i = 1; i < count && !at(best).is_nan(); ++i) {
      if (!(kSmallest ? at(i) >= at(best) : at(i) <= at(best))) best = i;
    }
    return {at(best), best};
  }
};

template <class T>
struct Bounds : Reducer<T, 2> {
  using S = State<T, 2>;
  static HWY_INLINE S of(Vec<T> x, const Context<T>& /*context*/) { return {x, x}; }
  static HWY_INLINE S merge(S a, S b) {
    return {bound_of<true, T>(a[0], b[0]), bound_of<false, T>(a[1], b[1])};
  }
};

template <template <class> class R>
void prepare_extrema(reduce::Job& job) {
  job.kernels = any_kernels<R>(job.input.dtype);
}

template <bool kSmallest>
constexpr Reduction extreme(const char* name, std::array<int, 2> returns) {
  return {name,
          returns,
          0.3,
          &prepare_extrema<Extreme<kSmallest>::template Of>,
          &Extreme<kSmallest>::definition,
          Reduction::Gives::kPosition};
}

template <bool kSmallest>
constexpr Reduction bound(const char* name) {
  return {name, Reduction::kOne, 0.2, &prepare_extrema<Extreme<kSmallest>::template Bound>,
          &Extreme<kSmallest>::definition};
}

constexpr Reduction kExtrema[] = {
    bound<false>("amax"),
    bound<true>("amin"),
    extreme<false>("argmax", {1, Reduction::kNone}),
    extreme<true>("argmin", {1, Reduction::kNone}),
    extreme<false>("max", {0, 1}),
    extreme<true>("min", {0, 1}),
    {"aminmax",
     {0, 1},
     0.3,
     &prepare_extrema<Bounds>,
     [](Reduction::Values values, int64_t count, double) {
       return std::array{Extreme<true>::definition(values, count, 0)[0],
                         Extreme<false>::definition(values, count, 0)[0]};
     }},
};

}  // namespace

std::span<const Reduction> extremum_rows() { return kExtrema; }

CLIFFLESS_END_TARGET

#if HWY_ONCE
std::span<const cliffless::Reduction> cliffless::reduction::extrema() {
  return CLIFFLESS_DISPATCH(extremum_rows);
}
#endif
