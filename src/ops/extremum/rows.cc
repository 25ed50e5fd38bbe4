// Lanes run over the results. A tile of them stays in L1 while the input's rows pass by.
#include "core/element.h"
#include "core/parallel.h"
#include "ops/extremum/problem.h"
#include "simd/cast.h"
#include "simd/machine.h"
#include "simd/tiling.h"

#ifndef CLIFFLESS_EXTREMUM_ROWS_ONCE
#define CLIFFLESS_EXTREMUM_ROWS_ONCE
namespace cliffless::extremum {

// Rows `first` and on of a tile, in the dtype that is computed in.
struct Rows {
  const void* data;
  int64_t pitch;
  Range range;
  int64_t length;
};
// Those that are not asked for are null.
struct Best {
  void *largest, *smallest;
  void* indices;  // as wide as the values
};

}  // namespace cliffless::extremum
#endif

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/extremum/rows.cc"
#include <hwy/foreach_target.h>

#include "simd/vec-inl.h"

HWY_BEFORE_NAMESPACE();
namespace cliffless::HWY_NAMESPACE {
namespace {

template <bool kSmallest, class T>
HWY_INLINE Mask<T> beats(Vec<T> value, Vec<T> best) {
  if constexpr (std::is_integral_v<T>) {
    return kSmallest ? value < best : value > best;
  } else {
    return hn::AndNot(kSmallest ? value >= best : value <= best, hn::Eq(best, best));
  }
}

// kCount rows at a time, which the memory system fetches side by side.
template <int kCount, bool kLargest, bool kSmallest, class T>
HWY_INLINE void sweep(extremum::Rows rows, int64_t first, const extremum::Best& best) {
  using Index = hwy::MakeSigned<T>;
  constexpr bool kIndexed = kLargest != kSmallest;
  const T* from = static_cast<const T*>(rows.data) + (first - rows.range.first) * rows.pitch;
  T* const largest = static_cast<T*>(best.largest);
  T* const smallest = static_cast<T*>(best.smallest);
  Index* const indices = static_cast<Index*>(best.indices);
  Vec<T> numbers[kCount];
  for (int k = 0; k < kCount; ++k)
    numbers[k] = hn::BitCast(Tag<T>(), splat(static_cast<Index>(first + k)));
  for_each_vector<T>(rows.length, [&](int64_t i, auto lanes) CLIFFLESS_BODY {
    Vec<T> high = lanes.load(first > 0 && kLargest ? largest + i : from + i);
    Vec<T> low = lanes.load(first > 0 && kSmallest ? smallest + i : from + i);
    Vec<T> index =
        kIndexed && first > 0 ? lanes.load(reinterpret_cast<T*>(indices + i)) : zeros<T>();
    CLIFFLESS_UNROLL
    for (int k = 0; k < kCount; ++k) {
      const Vec<T> value = lanes.load(from + k * rows.pitch + i);
      const Mask<T> above = beats<false, T>(value, high), below = beats<true, T>(value, low);
      high = hn::IfThenElse(above, value, high);
      low = hn::IfThenElse(below, value, low);
      index = hn::IfThenElse(kLargest ? above : below, numbers[k], index);
    }
    if constexpr (kLargest) lanes.store(high, largest + i);
    if constexpr (kSmallest) lanes.store(low, smallest + i);
    if constexpr (kIndexed) lanes.store(index, reinterpret_cast<T*>(indices + i));
  });
}

template <bool kLargest, bool kSmallest, class T>
HWY_NOINLINE void improve(const extremum::Rows& rows, const extremum::Best& best) {
  int64_t k = rows.range.first;
  for (; k + 3 <= rows.range.end(); k += 3) sweep<3, kLargest, kSmallest, T>(rows, k, best);
  for (; k < rows.range.end(); ++k) sweep<1, kLargest, kSmallest, T>(rows, k, best);
}

}  // namespace

void improve_extrema(DType dtype, const extremum::Rows& rows, const extremum::Best& best) {
  with_type(dtype, [&]<class T>(T) {
    if constexpr (sizeof(T) >= 4) {
      best.indices == nullptr   ? improve<true, true, T>(rows, best)
      : best.largest != nullptr ? improve<true, false, T>(rows, best)
                                : improve<false, true, T>(rows, best);
    }
  });
}

}  // namespace cliffless::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace cliffless {

HWY_EXPORT(improve_extrema);

namespace extremum {
namespace {

constexpr int64_t kTile = 2048;
constexpr int64_t kStagedRows = 16;

DType computed_in(const ExtremumProblem& p) {
  if (p.input.dtype == DType::kUInt8) return DType::kInt32;
  return is_float(p.input.dtype) ? compute_dtype(p.input.dtype) : p.input.dtype;
}

double core_seconds(const ExtremumProblem& p) {
  const bool staged = fastest_dim(p.input) == p.dim || computed_in(p) != p.input.dtype;
  // Lanes run over the results that lie side by side, and there may be few of those.
  const int64_t run = LoopNest<1>({&p.input}, p.dim).loops[0].size;
  const double cycles = staged ? 0.8 : std::max(0.3, 16 / real(run));
  return memory_seconds(bytes_of(p.input) + bytes_of(p.largest) + bytes_of(p.smallest) +
                        bytes_of(p.indices)) +
         real(p.input.elements()) * cycles * kCycle;
}

// One thread's work.
class Searcher {
 public:
  explicit Searcher(const ExtremumProblem& problem)
      : p_(problem),
        dtype_(computed_in(problem)),
        input_(dtype_, kTile * kStagedRows),
        largest_(dtype_, kTile),
        smallest_(dtype_, kTile),
        indices_(size_of(dtype_) == 4 ? DType::kInt32 : DType::kInt64, kTile) {}

  void search(const Tiling::Tile& tile) {
    const View largest = tile.of(1), smallest = tile.of(2), indices = tile.of(3);
    Best best{largest_.target(largest), smallest_.target(smallest), indices_.target(indices)};
    if (best.largest == nullptr && best.smallest == nullptr)
      (p_.of_smallest ? best.smallest : best.largest) = unwanted_.reserve(kTile * size_of(dtype_));

    View block = tile.of(0);
    const int64_t count = p_.input.size[p_.dim], pitch = p_.input.stride[p_.dim];
    if (is_contiguous(block) && block.dtype == dtype_) {
      CLIFFLESS_DISPATCH(improve_extrema, dtype_, {block.data, pitch, {0, count}, tile.elements()},
                         best);
    } else {
      std::shift_right(block.size.begin(), block.size.end(), 1);
      std::shift_right(block.stride.begin(), block.stride.end(), 1);
      ++block.rank, block.stride[0] = pitch;
      for (int64_t first = 0; first < count; first += kStagedRows) {
        const Range range{first, std::min(kStagedRows, count - first)};
        const void* rows = input_.fetch(block.sliced(0, range.first, range.count));
        CLIFFLESS_DISPATCH(improve_extrema, dtype_, {rows, tile.elements(), range, tile.elements()},
                           best);
      }
    }
    largest_.put(largest);
    smallest_.put(smallest);
    indices_.put(indices);
  }

 private:
  const ExtremumProblem& p_;
  DType dtype_;
  Stage input_, largest_, smallest_, indices_;
  Scratch unwanted_;
};

void run(const ExtremumProblem& p) {
  const View first = p.input.sliced(p.dim, 0, 1);
  const int workers = workers_for(core_seconds(p));
  // A staged block has to fit in L1 too.
  const int64_t rows =
      fastest_dim(p.input) == p.dim ? std::min(p.input.size[p.dim], kStagedRows) : 1;
  const int64_t most =
      std::min({kTile, 2 * kTile / rows, round_up(ceil_div(first.elements(), workers), 16)});
  const Tiling tiling({&first, &p.largest, &p.smallest, &p.indices}, most, 1);
  parallel(tiling.tiles(), workers, [&](Tasks& tasks) {
    Searcher searcher(p);
    for (int64_t task = 0; tasks.next(task);) searcher.search(tiling[task]);
  });
}

}  // namespace

Algorithm<ExtremumProblem> rows() {
  return {"rows",
          [](const ExtremumProblem& p) -> Refusal {
            if (p.input.size[p.dim] > INT32_MAX - 4) return "the dimension has 2^31 elements";
            return is_computable(computed_in(p)) ? nullptr : "there is no kernel for this dtype";
          },
          [](const ExtremumProblem& p) { return 1e-6 + threaded(core_seconds(p)); }, &run};
}

}  // namespace extremum
}  // namespace cliffless
#endif
