// What the tiled passes share. Both hold scores transposed, with a key in each row and a query in
// each lane. The statistics of a softmax then need no sum across lanes, and keys and values are
// read as they lie.
#include "simd/per_target.h"

#if defined(CLIFFLESS_OPS_ATTENTION_BLOCKS_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef CLIFFLESS_OPS_ATTENTION_BLOCKS_INL_H_
#undef CLIFFLESS_OPS_ATTENTION_BLOCKS_INL_H_
#else
#define CLIFFLESS_OPS_ATTENTION_BLOCKS_INL_H_
#endif

#include "core/element.h"
#include "core/layout.h"
#include "core/workspace.h"
#include "engines/multiply/tile-inl.h"
#include "ops/attention/problem.h"
#include "simd/math-inl.h"

CLIFFLESS_BEGIN_TARGET

// A panel has this many queries.
template <class T>
inline constexpr int kPanel = 2 * kLanes<T>;
// A block has this many keys, and up to this many queries.
inline constexpr int64_t kBlockKeys = 96, kBlockQueries = 192;

// A matrix whose elements are broadcast.
template <class T>
struct Scalars {
  const T* data;
  int64_t row, depth;  // strides

  Scalars transposed() const { return {data, depth, row}; }
};

// Calls finish(r, v, sum) for each vector of a product with one panel.
template <class T, class Finish>
HWY_INLINE void multiply_panel(Scalars<T> a, const T* panel, int64_t pitch, int64_t rows,
                               int64_t depth, const Finish& finish) {
  int64_t top = 0;
  const auto tile = [&]<int kRows>() CLIFFLESS_BODY {
    const T* starts[kRows];
    CLIFFLESS_UNROLL
    for (int r = 0; r < kRows; ++r) starts[r] = a.data + (top + r) * a.row;
    Vec<T> sums[kRows][2];
    clear<T>(sums);
    multiply_add<T, PlainStep, kRows >= 6 ? 4 : 1>(
        depth, [&](int r, int64_t k) CLIFFLESS_BODY { return starts[r][k * a.depth]; },
        [&](int64_t k, int v) CLIFFLESS_BODY { return load(panel + k * pitch + v * kLanes<T>); },
        sums);
    CLIFFLESS_UNROLL
    for (int r = 0; r < kRows; ++r) finish(top + r, 0, sums[r][0]), finish(top + r, 1, sums[r][1]);
  };
  constexpr int kTall = kRegisters == 32 ? 8 : 6;
  // Eight rows go as two tiles of four, and not as one of six and two single rows.
  for (; rows - top >= kTall && (kTall == 8 || rows - top != 8); top += kTall)
    tile.template operator()<kTall>();
  for (; rows - top >= 4; top += 4) tile.template operator()<4>();
  for (; top < rows; ++top) tile.template operator()<1>();
}

// Rows of keys or values, dense and in T.
template <class T>
class StagedRows {
 public:
  explicit StagedRows(int64_t width) : memory_(kBlockKeys * width) {}

  Scalars<T> fetch(const View& rows) const {
    if (rows.dtype == kDTypeOf<T> && is_contiguous(rows)) return {rows.as<T>(), rows.size[1], 1};
    attending::transfer(contiguous_like(rows, memory_.data(), kDTypeOf<T>), rows);
    return {memory_.data(), rows.size[1], 1};
  }

 private:
  Workspace<T> memory_;
};

// A matrix with a row for each query, as transposed panels. Lanes past the last query hold zeros.
template <class T>
class Panels {
 public:
  Panels(int64_t queries, int64_t width)
      : width_(width), memory_(round_up(queries, kPanel<T>) * width) {}

  // The panel that starts at a query.
  T* at(int64_t query) const { return &memory_[query * width_]; }

  void fill(int64_t queries, T value) const {
    std::fill_n(at(0), round_up(queries, kPanel<T>) * width_, value);
  }
  void scale(int64_t queries, T factor) const {
    for (T *i = at(0), *end = at(round_up(queries, kPanel<T>)); i < end; i += kLanes<T>)
      store(load(i) * splat(factor), i);
  }
  void read(const View& rows) const {
    if (const int64_t rest = rows.size[0] % kPanel<T>)
      std::fill_n(at(rows.size[0] - rest), kPanel<T> * width_, T{0});
    each_part(rows, [](const View& own, const View& other) { attending::transfer(own, other); });
  }
  void write(const View& rows) const {
    each_part(rows, [](const View& own, const View& other) { attending::transfer(other, own); });
  }

 private:
  template <class Body>
  void each_part(const View& rows, const Body& body) const {
    for (int64_t first = 0; first < rows.size[0]; first += kPanel<T>) {
      const View part = rows.sliced(0, first, std::min<int64_t>(kPanel<T>, rows.size[0] - first));
      body(View{at(first), kDTypeOf<T>, 2, part.size, {1, kPanel<T>}}, part);
    }
  }

  int64_t width_;
  Workspace<T> memory_;
};

// The masks of one block.
template <class T>
class BlockMasks {
 public:
  BlockMasks(const AttentionProblem& problem, int64_t queries)
      : p_(problem),
        by_key_(p_.mask.stride[2] == 0),
        bias_(!p_.mask.present() ? 0
              : by_key_          ? 1
                                 : queries,
              kBlockKeys),
        kept_(p_.kept.present() ? queries : 0, kBlockKeys) {}

  // Returns the keys from the first to the last that any of the queries sees.
  Range fetch(int64_t batch, int64_t head, Range queries, Range keys) {
    queries_ = queries, first_key_ = keys.first;
    if (p_.causal) keys.count = std::min(keys.count, queries.end() - keys.first);
    if (p_.mask.present()) {
      View mask =
          attending::rows_of(p_.mask, batch, head, queries).sliced(1, keys.first, keys.count);
      if (by_key_) mask.size[0] = kPanel<T>;
      if (mask.data != staged_.data || mask.size != staged_.size) stage(staged_ = mask);
      keys = {keys.first + seen_.first, seen_.count};
    }
    if (p_.kept.present() && keys.count > 0)
      kept_.read(
          attending::rows_of(p_.kept, batch, head, queries).sliced(1, keys.first, keys.count));
    return keys_ = keys;
  }

  // How many of those keys a panel sees.
  int64_t keys_of(int64_t panel) const {
    return p_.causal ? std::min(keys_.count, queries_.first + panel + kPanel<T> - keys_.first)
                     : keys_.count;
  }

  // Of a panel: 1 where dropout keeps a weight, and else 0. It is null without dropout.
  const T* kept(int64_t panel) const { return p_.kept.present() ? kept_.at(panel) : nullptr; }

  // Masks a panel's scores, whose rows are `pitch` apart.
  HWY_INLINE void apply(T* scores, int64_t pitch, int64_t panel) const {
    const int64_t count = keys_of(panel);
    if (has_bias_) {
      const T* const bias = bias_.at(by_key_ ? 0 : panel) + (keys_.first - first_key_) * kPanel<T>;
      for (int64_t i = 0; i < 2 * count; ++i) {
        T* const at = scores + i / 2 * pitch + i % 2 * kLanes<T>;
        store(load(at) + load(bias + i * kLanes<T>), at);
      }
    }
    const int64_t diagonal = queries_.first + panel - keys_.first;
    for (int64_t key = std::max<int64_t>(diagonal + 1, 0); p_.causal && key < count; ++key) {
      for (int lane = 0; lane < kPanel<T>; lane += kLanes<T>) {
        T* const at = scores + key * pitch + lane;
        const Mask<T> hidden = hn::Iota(Tag<T>(), lane) < splat(static_cast<T>(key - diagonal));
        store(hn::IfThenElse(hidden, splat<T>(-INFINITY), load(at)), at);
      }
    }
  }

 private:
  void stage(const View& mask) {
    bias_.read(mask);
    const bool is_bool = mask.dtype == DType::kBool;
    const Vec<T> never = splat<T>(-INFINITY);
    int64_t first = kBlockKeys, end = 0, biased = 0;
    bool is_biased[kBlockKeys];
    for (int64_t key = 0; key < mask.size[1]; ++key) {
      Mask<T> any = hn::FirstN(Tag<T>(), 0), other = any;
      for (int64_t query = 0; query < mask.size[0]; query += kLanes<T>) {
        T* const at = bias_.at(query / kPanel<T> * kPanel<T>) + key * kPanel<T> + query % kPanel<T>;
        const Vec<T> bias = is_bool ? hn::IfThenElseZero(load(at) == zeros<T>(), never) : load(at);
        const Mask<T> real = hn::FirstN(Tag<T>(), HWY_MIN(mask.size[0] - query, kLanes<T>));
        any = hn::Or(any, hn::AndNot(bias == never, real));
        other = hn::Or(other, hn::AndNot(bias == zeros<T>(), real));
        store(bias, at);
      }
      is_biased[key] = !hn::AllFalse(Tag<T>(), other);
      if (!hn::AllFalse(Tag<T>(), any)) first = std::min(first, key), end = key + 1;
    }
    for (int64_t key = first; key < end; ++key) biased += is_biased[key] ? 1 : 0;
    seen_ = {first, std::max<int64_t>(end - first, 0)};
    has_bias_ = biased > 0;
  }

  const AttentionProblem& p_;
  const bool by_key_;  // all queries have one mask
  Panels<T> bias_, kept_;
  View staged_;
  Range queries_, keys_, seen_;
  int64_t first_key_ = 0;
  bool has_bias_ = false;
};

// The blocks of a head's queries. With few heads they are cut finer, for the threads to share.
inline Split query_blocks(const AttentionProblem& p, int workers) {
  const int64_t wanted = ceil_div(workers > 1 ? 2 * workers : 1, p.query.size[0] * p.query.size[1]);
  return Split::even(p.queries(), std::min(kBlockQueries, ceil_div(p.queries(), wanted)), 32);
}

CLIFFLESS_END_TARGET

#endif
