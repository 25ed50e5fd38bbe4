// A binary search without branches. The list is laid out as a tree, level after level, and a tile of
// elements goes down one level at a time. The top levels are looked up in registers.
#include <bit>

#include "core/element.h"
#include "core/parallel.h"
#include "engines/move/stage.h"
#include "ops/search/problem.h"
#include "simd/machine.h"
#include "simd/per_target.h"

CLIFFLESS_BEGIN_TARGET
namespace {

template <class T>
class SearchTree {
 public:
  using Index = hwy::MakeSigned<T>;

  explicit SearchTree(const SearchProblem& p)
      : function_(p.function), count_(p.list.size[0]),
        leaves_(static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(count_ + 1)))),
        sorted_(count_), nodes_(leaves_ + kN) {
    T* const list = sorted_.data();
    convert(contiguous_like(p.list, list, kDTypeOf<T>), p.list, 1);
    const auto is_nan = [](T x) { return std::isnan(x); };
    if (p.tests_membership()) {
      count_ = std::max<int64_t>(std::remove_if(list, list + count_, is_nan) - list, 1);
      std::sort(list, list + count_);
    } else if (std::any_of(list, list + count_, is_nan) || !std::is_sorted(list, list + count_)) {
      throw Unavailable("the list does not ascend");
    }
    // The last value fills the tree.
    std::fill_n(nodes_.data() + leaves_, kN, T{});
    for (int64_t width = 1, step = leaves_; width < leaves_; width *= 2, step /= 2) {
      for (int64_t i = 0; i < width; ++i) nodes_[width + i] = list[std::min(i * step + step / 2, count_) - 1];
    }
  }

  void search(const T* from, Index* to, int64_t count) const {
    std::fill_n(to, count, 0);
    for (int64_t width = 1; width < leaves_; width *= 2) {
      const T* const level = &nodes_[width];
      width <= kN       ? descend<1>(level, from, to, count)
      : width == 2 * kN ? descend<2>(level, from, to, count)
      : width == 4 * kN ? descend<4>(level, from, to, count)
                        : descend<0>(level, from, to, count);
    }
    const auto last = static_cast<Index>(count_);
    if (function_ < SearchProblem::kIsIn) {
      CLIFFLESS_SIMD_LOOP
      for (int64_t i = 0; i < count; ++i) to[i] = to[i] < last ? to[i] : last;
      return;
    }
    const T* const list = sorted_.data();
    const bool wanted = function_ == SearchProblem::kIsIn;
    for (int64_t i = 0; i < count; ++i) to[i] = (list[std::min<Index>(to[i], last - 1)] == from[i]) == wanted;
  }

 private:
  static constexpr int kN = kLanes<T>;

  // From a level of kVectors vectors, or a wider one if that is 0.
  template <int kVectors>
  HWY_NOINLINE void descend(const T* level, const T* from, Index* to, int64_t count) const {
    const bool passes_equal = function_ == SearchProblem::kRight;
    const auto step = [&](int64_t i, auto values, auto places) CLIFFLESS_BODY {
      const Vec<Index> place = places.load(to + i);
      Vec<T> probe;
      if constexpr (kVectors == 0) {
        probe = hn::GatherIndex(Tag<T>(), level, place);
      } else {
        const auto lanes = hn::IndicesFromVec(Tag<T>(), hn::And(place, splat<Index>(kN - 1)));
        probe = hn::TableLookupLanes(load(level), lanes);
        CLIFFLESS_UNROLL
        for (int v = 1; v < kVectors; ++v) {
          probe = hn::IfThenElse(hn::RebindMask(Tag<T>(), place > splat<Index>(v * kN - 1)),
                                 hn::TableLookupLanes(load(level + v * kN), lanes), probe);
        }
      }
      const Vec<T> x = values.load(from + i);
      const Mask<T> stops = passes_equal ? probe > x : hn::Or(probe > x, probe == x);
      places.store(place + place + splat<Index>(1) + hn::BitCast(Tag<Index>(), hn::VecFromMask(Tag<T>(), stops)), to + i);
    };
    int64_t i = 0;
    for (; i + kN <= count; i += kN) step(i, Whole<T>(), Whole<Index>());
    if (i < count) step(i, Partial<T>(count - i), Partial<Index>(count - i));
  }

  SearchProblem::Function function_;
  int64_t count_, leaves_;
  Workspace<T> sorted_, nodes_;
};

}  // namespace

void search_all(const SearchProblem& p, int workers) {
  constexpr int64_t kTile = 2048;
  const Tiles tiles({&p.output, &p.input}, kTile);
  with_widened(p.input.dtype, [&]<class T>(T) HWY_ATTR {
    using Index = hwy::MakeSigned<T>;
    const SearchTree<T> tree(p);
    parallel(tiles.count(), workers, [&](Tasks& tasks) HWY_ATTR {
      Stage source(kDTypeOf<T>, kTile), result(kDTypeOf<Index>, kTile);
      for (int64_t task = 0; tasks.next(task);) {
        const Tiles::Tile tile = tiles[task];
        const View output = tile.of(0);
        tree.search(static_cast<const T*>(source.fetch(tile.of(1))), static_cast<Index*>(result.target(output)), tile.elements());
        result.put(output);
      }
    });
  });
}

CLIFFLESS_END_TARGET

#if HWY_ONCE
namespace cliffless::searching {
namespace {

double core_seconds(const SearchProblem& p) {
  const double levels = std::log2(real(p.list.size[0] + 1));
  return real(p.input.elements()) * (1 + 0.4 * levels + std::max(levels - 6, 0.0)) * kCycle +
         memory_seconds(bytes_of(p.input) + bytes_of(p.output));
}

}  // namespace

Algorithm<SearchProblem> tree() {
  return {"tree",
          [](const SearchProblem& p) -> Refusal {
            return p.list.size[0] >= 1 << 30 ? "the list is too long" : nullptr;
          },
          [](const SearchProblem& p) {
            const double count = real(p.list.size[0]);
            return 2e-6 + count * (p.tests_membership() ? 8 * std::log2(count + 1) : 8) * kCycle + threaded(core_seconds(p));
          },
          [](const SearchProblem& p) { CLIFFLESS_DISPATCH(search_all, p, workers_for(core_seconds(p))); }};
}

}  // namespace cliffless::searching
#endif
