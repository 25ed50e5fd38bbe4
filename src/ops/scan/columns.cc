// Lanes run across lines, so each line is still summed in order, as stock does it. Sums and
// products of floats are carried in double, as stock's are.
#include "engines/lines/lines.h"
#include "ops/scan/problem.h"
#include "simd/float_math-inl.h"
#include "simd/machine.h"

CLIFFLESS_BEGIN_TARGET
namespace {

// A running value in at least the precision of double.
template <class T>
struct Carried {
  Vec<T> value;

  static HWY_INLINE Carried of(Vec<T> x) { return {x}; }
  HWY_INLINE Carried plus(Vec<T> x) const { return {value + x}; }
  HWY_INLINE Carried by(Vec<T> x) const { return {times<T>(value, x)}; }
  HWY_INLINE Vec<T> rounded() const { return value; }
};

template <>
struct Carried<float> {
  Wide value;

  static HWY_INLINE Carried of(Floats x) { return {Wide::of(x)}; }
  HWY_INLINE Carried plus(Floats x) const {
    return {{value.half[0] + Wide::of(x).half[0], value.half[1] + Wide::of(x).half[1]}};
  }
  HWY_INLINE Carried by(Floats x) const {
    return {{value.half[0] * Wide::of(x).half[0], value.half[1] * Wide::of(x).half[1]}};
  }
  HWY_INLINE Floats rounded() const { return value.rounded(); }
};

// A scan is its state. step() takes in a value and its index, and gives the result there.
template <class T, bool kProduct>
struct Total {
  Carried<T> total;

  HWY_INLINE void start(Vec<T> /*x*/) { total = Carried<T>::of(splat<T>(kProduct ? 1 : 0)); }
  HWY_INLINE Vec<T> step(Vec<T> x, int64_t /*index*/) {
    total = kProduct ? total.by(x) : total.plus(x);
    return total.rounded();
  }
};

template <class T, bool kSmallest>
struct Extreme {
  using Index = hwy::MakeSigned<T>;
  Vec<T> best;
  Vec<Index> where;

  HWY_INLINE void start(Vec<T> x) { best = x, where = zeros<Index>(); }
  HWY_INLINE Vec<T> step(Vec<T> x, int64_t index) {
    Mask<T> stays = kSmallest ? best < x : best > x;
    if constexpr (std::is_floating_point_v<T>)
      stays = hn::Or(stays, hn::AndNot(hn::IsNaN(x), hn::IsNaN(best)));
    where = hn::IfThenElse(hn::RebindMask(Tag<Index>(), stays), where,
                           splat(static_cast<Index>(index)));
    return best = hn::IfThenElse(stays, best, x);
  }
};

// The sum is relative to a value within 1 of the largest so far. To follow each small rise would
// pile up the rounding errors of the factors.
template <class T>
struct LogSumExp {
  Vec<T> peak;
  Carried<T> sum;

  HWY_INLINE void start(Vec<T> x) { peak = x, sum = Carried<T>::of(zeros<T>()); }
  HWY_INLINE Vec<T> step(Vec<T> x, int64_t /*index*/) {
    const Vec<T> one = splat(T{1});
    const Mask<T> rises = x > peak + one;
    const Vec<T> e = exponential_of_negative(
        hn::IfThenZeroElse(x == peak, hn::IfThenElse(rises, peak - x, x - peak)));
    sum = sum.by(hn::IfThenElse(rises, e, one)).plus(hn::IfThenElse(rises, one, e));
    peak = hn::IfThenElse(rises, x, peak);
    return peak + logarithm(sum.rounded());
  }
};

template <class T, class Scan>
HWY_NOINLINE void scan_block(const lines::Block& block, void* memory) {
  Scan* const states = static_cast<Scan*>(memory);
  const int64_t vectors = ceil_div(block.lines, kLanes<T>);
  const int64_t first = block.piece.first, count = block.piece.count;
  for (int64_t v = 0; first == 0 && v < vectors; ++v)
    states[v].start(load(block.row<T>(0, 0) + v * kLanes<T>));
  // Two rows at a time halve the states' traffic.
  for (int64_t row = 0; row < count; row += 2) {
    const bool both = row + 1 < count;
    const T* const from[] = {block.row<T>(0, row), block.row<T>(0, row + both)};
    T* const to[] = {block.row<T>(1, row), block.row<T>(1, row + both)};
    using Index = hwy::MakeSigned<T>;
    Index* const indices[] = {block.row<Index>(2, row), block.row<Index>(2, row + both)};
    for (int64_t v = 0; v < vectors; ++v) {
      Scan state = states[v];
      const auto step = [&](int i) CLIFFLESS_BODY {
        store(state.step(load(from[i] + v * kLanes<T>), first + row + i), to[i] + v * kLanes<T>);
        if constexpr (requires { state.where; }) store(state.where, indices[i] + v * kLanes<T>);
      };
      step(0);
      if (both) step(1);
      states[v] = state;
    }
  }
}

}  // namespace

void scan_lines(ScanProblem::Function function, const lines::Job& job) {
  void (*kernel)(const lines::Block&, void*) = nullptr;
  with_widened(job.operands[0].dtype, [&]<class T>(T) {
    using enum ScanProblem::Function;
    if (function == kSum) kernel = &scan_block<T, Total<T, false>>;
    if (function == kProduct) kernel = &scan_block<T, Total<T, true>>;
    if (function == kMax) kernel = &scan_block<T, Extreme<T, false>>;
    if (function == kMin) kernel = &scan_block<T, Extreme<T, true>>;
    if constexpr (std::is_floating_point_v<T>) {
      if (function == kLogSumExp) kernel = &scan_block<T, LogSumExp<T>>;
    }
  });
  const lines::Plan plan(job);
  lines::run(plan, [&](lines::Blocks& blocks) {
    const Workspace<double> states(2 * plan.most_lines());
    while (const lines::Block* block = blocks.next()) kernel(*block, states.data());
  });
}

CLIFFLESS_END_TARGET

#if HWY_ONCE
namespace cliffless::scanning {
namespace {

lines::Job job_of(const ScanProblem& p) {
  const DType dtype = widened_dtype(p.output.dtype);
  const DType index = size_of(dtype) == 8 ? DType::kInt64 : DType::kInt32;
  const double cycles = p.function == ScanProblem::kLogSumExp ? 24 : 4;
  return {
      .outer = p.input.rank - 1,
      .operands = {{{lines::line_last(p.input, p.dim), dtype},
                    {lines::line_last(p.output, p.dim), dtype, lines::Use::kWrite},
                    {lines::line_last(p.indices, p.dim), index, lines::Use::kWrite}}},
      .cycles = real(p.input.size[p.dim]) * cycles / real(machine().lanes(dtype)),
      .walks_rows = true,
      .takes_pieces = true,
      .most_lines = fastest_dim(p.input) == p.dim || fastest_dim(p.output) == p.dim ? 1024 : 4096};
}

}  // namespace

Algorithm<ScanProblem> columns() {
  return {"columns",
          [](const ScanProblem& p) -> Refusal {
            return p.has_indices() && p.input.size[p.dim] > INT32_MAX
                       ? "an index could need 32 bits"
                       : nullptr;
          },
          [](const ScanProblem& p) { return 2e-6 + threaded(lines::seconds(job_of(p))); },
          [](const ScanProblem& p) { CLIFFLESS_DISPATCH(scan_lines, p.function, job_of(p)); }};
}

}  // namespace cliffless::scanning
#endif
