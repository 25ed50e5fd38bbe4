// The table of multipliers, and their kernels.
#include <algorithm>
#include <array>

#include "core/integer.h"
#include "core/platform.h"
#include "engines/multiply/product.h"
#include "engines/multiply/tile-inl.h"

CLIFFLESS_BEGIN_TARGET
namespace {

constexpr int64_t kDepth = 384;

// A step comes every `span` steps of the inner loop.
struct Prefetches {
  std::array<Ahead, 3> ahead;
  int64_t span;

  HWY_INLINE void step() {
    CLIFFLESS_UNROLL
    for (Ahead& next : ahead) next.step();
  }
};

// Calls body(r, v, lanes) for each vector of a tile whose last one has `tail` lanes.
template <class T, int kRows, int kVectors, class Body>
HWY_INLINE void for_each_sum(const Partial<T>& tail, const Body& body) {
  CLIFFLESS_UNROLL
  for (int r = 0; r < kRows; ++r) {
    CLIFFLESS_UNROLL
    for (int v = 0; v < kVectors - 1; ++v) body(r, v, Whole<T>());
    // Only mask registers mask a store for nothing.
    if (!kTarget.mask_registers && tail.count() == kLanes<T>) {
      body(r, kVectors - 1, Whole<T>());
    } else {
      body(r, kVectors - 1, tail);
    }
  }
}

template <class T, int kRows, int kVectors>
HWY_INLINE void finish(const Product<T>& p, int64_t row, int64_t col,
                       Vec<T> (&sums)[kRows][kVectors]) {
  constexpr int kN = kLanes<T>;
  const Partial<T> tail(p.cols - col - (kVectors - 1) * kN);
  const auto each = [&](const auto& body)
                        CLIFFLESS_BODY { for_each_sum<T, kRows, kVectors>(tail, body); };
  if (p.alpha != 1) {
    const Vec<T> alpha = splat(p.alpha);
    each([&](int r, int v, auto) CLIFFLESS_BODY { sums[r][v] = hn::Mul(sums[r][v], alpha); });
  }
  if (p.addend.data != nullptr) {
    const Vec<T> beta = splat(p.beta);
    const int64_t pitch = p.addend.pitch;
    const T* from = p.addend.data + row * pitch + col * p.addend.step;
    if (p.addend.step == 0) {
      each([&](int r, int v, auto) CLIFFLESS_BODY {
        sums[r][v] = hn::MulAdd(splat(from[r * pitch]), beta, sums[r][v]);
      });
    } else {
      each([&](int r, int v, auto lanes) CLIFFLESS_BODY {
        sums[r][v] = hn::MulAdd(lanes.load(from + r * pitch + v * kN), beta, sums[r][v]);
      });
    }
  }
  const int64_t pitch = p.sums.pitch;
  T* to = p.sums.data + row * pitch + col;
  if (kVectors == kTileVectors && p.streaming && tail.count() == kN) {
    each([&](int r, int v, auto)
             CLIFFLESS_BODY { hn::Stream(sums[r][v], Tag<T>(), to + r * pitch + v * kN); });
  } else {
    each([&](int r, int v, auto lanes)
             CLIFFLESS_BODY { lanes.store(sums[r][v], to + r * pitch + v * kN); });
  }
}

// With kDense, rows and panels lie without gaps. The loop then needs a sixth fewer instructions,
// which counts where two threads share a core.
template <class T, class Step, int kRows, int kVectors, bool kDense = false>
void tile_kernel(const Product<T>& p, int64_t row, int64_t col, const T* panel,
                 Prefetches& prefetches) {
  const T* a[kRows];
  CLIFFLESS_UNROLL
  for (int r = 0; r < kRows; ++r) {
    a[r] = opaque(p.a.data + p.a.rows[row + r]);
    if (p.streaming || p.depth < 48) continue;  // a short sum would end before the lines arrive
    const T* to = p.sums.data + (row + r) * p.sums.pitch + col;
    CLIFFLESS_UNROLL
    for (int i = 0; i < kVectors * kLanes<T>; i += 64 / sizeof(T)) __builtin_prefetch(to + i, 1);
  }
  const int64_t* depths = p.a.depths;
  const int64_t pitch = kDense ? kVectors * kLanes<T> : p.b.pitch;
  Vec<T> sums[kRows][kVectors];
  clear<T>(sums);
  for (int64_t left = p.depth; left > 0;) {
    const int64_t count = std::min(left, prefetches.span);
    prefetches.step();
    multiply_add<T, Step, kDense ? 4 : 1>(
        count, [&](int r, int64_t k) CLIFFLESS_BODY { return a[r][kDense ? k : depths[k]]; },
        [&](int64_t k, int v) CLIFFLESS_BODY { return load(panel + k * pitch + v * kLanes<T>); },
        sums);
    CLIFFLESS_UNROLL
    for (int r = 0; r < (kDense ? kRows : 0); ++r) a[r] += count;
    depths += count;
    panel += count * pitch;
    left -= count;
  }
  finish(p, row, col, sums);
}

template <class T>
Prefetches spread(const Product<T>& p, int64_t tiles) {
  const int64_t runs = std::max({p.ahead[0].runs, p.ahead[1].runs, p.ahead[2].runs});
  if (runs == 0) return {p.ahead, p.depth};
  return {p.ahead, std::max<int64_t>(ceil_div(p.depth, ceil_div(runs, tiles)) / 4 * 4, 8)};
}

// The last `count` columns of a product, each made contiguous.
template <class T>
class DottedColumns {
 public:
  DottedColumns(const Product<T>& p, int64_t count) : first_(p.cols - count), count_(count) {
    if (count == 0) return;
    const T* from = p.b.data + first_ / p.b.width * p.b.next + first_ % p.b.width;
    for (int64_t k = 0; k < p.depth; ++k, from += p.b.pitch) {
      for (int64_t j = 0; j < count; ++j) values_[j][k] = from[j];
    }
  }

  void multiply(const Product<T>& p, int64_t row, int64_t rows) const {
    const T* a[kTileRows];
    CLIFFLESS_UNROLL
    for (int r = 0; r < kTileRows; ++r) a[r] = p.a.data + p.a.rows[row + HWY_MIN(r, rows - 1)];
    for (int64_t j = 0; j < count_; ++j) {
      Vec<T> sums[kTileRows][1];
      clear<T>(sums);
      for_each_vector<T>(p.depth, [&](int64_t k, auto lanes) CLIFFLESS_BODY {
        const Vec<T> column = lanes.load(values_[j] + k);
        CLIFFLESS_UNROLL
        for (int r = 0; r < kTileRows; ++r)
          sums[r][0] = hn::MulAdd(lanes.load(a[r] + k), column, sums[r][0]);
      });
      const int64_t col = first_ + j;
      CLIFFLESS_UNROLL
      for (int r = 0; r < kTileRows; ++r) {
        if (r == rows) break;
        T value = p.alpha * sum_of_lanes<T>(sums[r][0]);
        if (p.addend.data != nullptr)
          value += p.beta * p.addend.data[(row + r) * p.addend.pitch + col * p.addend.step];
        p.sums.data[(row + r) * p.sums.pitch + col] = value;
      }
    }
  }

 private:
  int64_t first_, count_;
  HWY_ALIGN T values_[HWY_MAX(kLanes<T> / 4, 1)][kDepth];
};

// A tile's rows of `a` stay in L1 while the panels stream past them from L2.
template <class T, class Step = PinnedStep>
void multiply_tiles(const Product<T>& product) {
  Product<T> p = product;
  static constexpr auto kKernels = kernel_table<kTileRows * kTileVectors>(
      [](auto i) { return &tile_kernel<T, Step, i / kTileVectors + 1, i % kTileVectors + 1>; });
  p.streaming &= (reinterpret_cast<uintptr_t>(p.sums.data) | p.sums.pitch * sizeof(T)) % 64 == 0;
  const bool may_dot = std::is_same_v<Step, PinnedStep> && p.a.dense_rows && p.depth <= kDepth;
  const int64_t dotted =
      may_dot ? multiplier(kDTypeOf<T>).dotted_columns(p.rows, p.cols, p.depth) : 0;
  const DottedColumns<T> last_columns(p, dotted);
  p.cols -= dotted;
  const int64_t panels = std::max<int64_t>(ceil_div(p.cols, p.b.width), 1);
  const bool is_dense = p.a.dense_rows && p.b.pitch == kTileVectors * kLanes<T>;
  Prefetches prefetches = spread(p, ceil_div(p.rows, kTileRows) * panels);
  for_each_row_tile(p.rows, kTileRows, [&](int64_t row, int64_t count) CLIFFLESS_BODY {
    const T* panel = p.b.data;
    for (int64_t col = 0; col < p.cols; col += p.b.width, panel += p.b.next) {
      const int64_t vectors = (std::min(p.b.width, p.cols - col) + kLanes<T> - 1) / kLanes<T>;
      const bool is_full = count == kTileRows && vectors == kTileVectors;
      (is_full && is_dense
           ? &tile_kernel<T, Step, kTileRows, kTileVectors, true>
           : kKernels[(count - 1) * kTileVectors + vectors - 1])(p, row, col, panel, prefetches);
    }
    if (dotted > 0) last_columns.multiply(p, row, count);
  });
}

// Each multiply-add has a load of its own, so a tile needs only enough sums to hide their latency.
constexpr int kColumnRows = 9;

template <class T, int kRows>
void column_kernel(const Product<T>& p, int64_t row, Prefetches& prefetches) {
  const T* a[kRows];
  CLIFFLESS_UNROLL
  for (int r = 0; r < kRows; ++r) a[r] = opaque(p.a.data + p.a.rows[row + r]);
  for_each_vector<T>(p.cols, [&](int64_t col, auto lanes) CLIFFLESS_BODY {
    prefetches.step();
    Vec<T> sums[kRows][1];
    clear<T>(sums);
    const T* b = p.b.data + col;
    for (const int64_t *k = p.a.depths, *end = k + p.depth; k < end; ++k, b += p.b.pitch) {
      const Vec<T> factor = load(b);
      const int64_t offset = *k + col;
      CLIFFLESS_UNROLL
      for (int r = 0; r < kRows; ++r) {
        sums[r][0] = hn::MulAdd(lanes.load(a[r] + offset), factor, sums[r][0]);
      }
    }
    finish(p, row, col, sums);
  });
}

template <class T>
void multiply_column_tiles(const Product<T>& p) {
  static constexpr auto kKernels =
      kernel_table<kColumnRows>([](auto i) { return &column_kernel<T, i + 1>; });
  Prefetches prefetches{p.ahead, p.depth};
  for_each_row_tile(p.rows, kColumnRows, [&](int64_t row, int64_t count) CLIFFLESS_BODY {
    kKernels[count - 1](p, row, prefetches);
  });
}

template <class T>
constexpr Multiplier computed_in() {
  return {kDTypeOf<T>,
          kTileRows,
          kTileVectors,
          kLanes<T>,
          kDepth,
          &pack_plainly,
          Multiplier::Kernels<T>{&multiply_tiles<T>, &multiply_column_tiles<T>}};
}

// In the order of DType.
constexpr Multiplier kMultipliers[] = {
    computed_in<float>(),
    computed_in<double>(),
    computed_in<float>(),
    computed_in<float>(),
};

}  // namespace

const Multiplier* multipliers() { return kMultipliers; }

const Multiplier* multiplier_of_pairs() {
  static const Multiplier row = [] {
    Multiplier pairs = kMultipliers[0];
    auto& kernels = std::get<Multiplier::Kernels<float>>(pairs.kernels);
    kernels = {&multiply_tiles<float, PairStep<false>>, nullptr};
    pairs.is_emulated = true;
    if constexpr (kTarget.may_dot_bfloat16) {
      pairs.is_emulated = !platform::cpu_has("avx512_bf16") && !platform::cpu_has("bf16");
      if (!pairs.is_emulated)
        kernels.multiply = &multiply_tiles<float, PairStep<kTarget.may_dot_bfloat16>>;
    }
    return pairs;
  }();
  return &row;
}

CLIFFLESS_END_TARGET

#if HWY_ONCE
const cliffless::Multiplier& cliffless::multiplier(DType input) {
  return CLIFFLESS_DISPATCH(multipliers)[static_cast<int>(input)];
}

const cliffless::Multiplier& cliffless::pair_multiplier() {
  return *CLIFFLESS_DISPATCH(multiplier_of_pairs);
}
#endif
