// A binary search without branches. The list is laid out as a tree, level after level, and a few
// vectors of elements go down it side by side. The top levels are looked up in registers.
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
      : function_(p.function),
        count_(p.list.size[0]),
        leaves_(static_cast<int64_t>(
            std::bit_ceil(static_cast<uint64_t>(std::max<int64_t>(count_, 2))))),
        sorted_(count_),
        nodes_(leaves_ + kN) {
    T* const list = sorted_.data();
    convert(contiguous_like(p.list, list, kDTypeOf<T>), p.list, 1);
    const auto is_nan = [](T x) { return std::isnan(x); };
    if (p.tests_membership()) {
      count_ = std::max<int64_t>(std::remove_if(list, list + count_, is_nan) - list, 1);
      std::sort(list, list + count_);
    } else if (std::any_of(list, list + count_, is_nan) || !std::is_sorted(list, list + count_)) {
      throw Unavailable("the list does not ascend");
    }
    // The last value fills the tree. What lies beyond it is found by one more comparison.
    std::fill_n(nodes_.data() + leaves_, kN, T{});
    for (int64_t width = 1, step = leaves_; width < leaves_; width *= 2, step /= 2) {
      for (int64_t i = 0; i < width; ++i)
        nodes_[width + i] = list[std::min(i * step + step / 2, count_) - 1];
    }
  }

  void search(const T* from, Index* to, int64_t count) const {
    function_ == SearchProblem::kRight ? descend<true>(from, to, count)
                                       : descend<false>(from, to, count);
    if (function_ < SearchProblem::kIsIn) return;
    const T* const list = sorted_.data();
    const auto last = static_cast<Index>(count_ - 1);
    const bool wanted = function_ == SearchProblem::kIsIn;
    for (int64_t i = 0; i < count; ++i) to[i] = (list[std::min(to[i], last)] == from[i]) == wanted;
  }

 private:
  static constexpr int kN = kLanes<T>, kTogether = 4;

  // All ones where the search ends at or before `probe`.
  template <bool kPassesEqual>
  static HWY_INLINE Vec<Index> stops(Vec<T> probe, Vec<T> x) {
    if constexpr (std::is_integral_v<T> && !kPassesEqual) {
      return hn::VecFromMask(Tag<T>(), hn::Not(x > probe));
    } else if constexpr (kPassesEqual) {
      return hn::BitCast(Tag<Index>(), hn::VecFromMask(Tag<T>(), probe > x));
    } else {
      return hn::BitCast(Tag<Index>(), hn::VecFromMask(Tag<T>(), probe >= x));
    }
  }

  // From a level of kVectors vectors, or a wider one if that is 0.
  template <int kVectors>
  static HWY_INLINE Vec<T> probe_of(const T* level, Vec<Index> place) {
    if constexpr (kVectors == 0) {
      return hn::GatherIndex(Tag<T>(), level, place);
    } else {
      const auto lanes = hn::IndicesFromVec(
          Tag<T>(), kVectors == 1 ? place : hn::And(place, splat<Index>(kN - 1)));
      Vec<T> probe = hn::TableLookupLanes(load(level), lanes);
      CLIFFLESS_UNROLL
      for (int v = 1; v < kVectors; ++v) {
        probe = hn::IfThenElse(hn::RebindMask(Tag<T>(), place > splat<Index>(v * kN - 1)),
                               hn::TableLookupLanes(load(level + v * kN), lanes), probe);
      }
      return probe;
    }
  }

  template <bool kPassesEqual>
  HWY_NOINLINE void descend(const T* from, Index* to, int64_t count) const {
    const T* const nodes = nodes_.data();
    const int64_t leaves = leaves_;
    const Vec<T> root = splat(nodes[1]), last = splat(sorted_[count_ - 1]);
    const Vec<Index> one = splat<Index>(1), end = splat(static_cast<Index>(count_));
    const auto some = [&](int64_t i, auto together, auto values, auto places) CLIFFLESS_BODY {
      constexpr int kCount = together();
      Vec<T> x[kCount];
      Vec<Index> place[kCount];
      CLIFFLESS_UNROLL
      for (int v = 0; v < kCount; ++v)
        x[v] = values.load(from + i + v * kN), place[v] = one + stops<kPassesEqual>(root, x[v]);
      int64_t width = 2;
      const auto levels = [&]<int kVectors>(int64_t widest) CLIFFLESS_BODY {
        for (; width < leaves && width <= widest; width *= 2) {
          CLIFFLESS_UNROLL
          for (int v = 0; v < kCount; ++v)
            place[v] = place[v] + place[v] + one +
                       stops<kPassesEqual>(probe_of<kVectors>(nodes + width, place[v]), x[v]);
        }
      };
      levels.template operator()<1>(kN), levels.template operator()<2>(2 * kN);
      levels.template operator()<4>(4 * kN), levels.template operator()<0>(leaves);
      CLIFFLESS_UNROLL
      for (int v = 0; v < kCount; ++v)
        places.store(
            hn::IfThenElse(hn::MaskFromVec(stops<kPassesEqual>(last, x[v])), place[v], end),
            to + i + v * kN);
    };
    int64_t i = 0;
    for (; i + kTogether * kN <= count; i += kTogether * kN)
      some(i, std::integral_constant<int, kTogether>(), Whole<T>(), Whole<Index>());
    for (; i < count; i += kN)
      some(i, std::integral_constant<int, 1>(), Partial<T>(count - i), Partial<Index>(count - i));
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
        tree.search(static_cast<const T*>(source.fetch(tile.of(1))),
                    static_cast<Index*>(result.target(output)), tile.elements());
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
            return 2e-6 + count * (p.tests_membership() ? 8 * std::log2(count + 1) : 8) * kCycle +
                   threaded(core_seconds(p));
          },
          [](const SearchProblem& p) {
            CLIFFLESS_DISPATCH(search_all, p, workers_for(core_seconds(p)));
          }};
}

}  // namespace cliffless::searching
#endif
