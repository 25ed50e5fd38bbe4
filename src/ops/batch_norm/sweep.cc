#include "ops/batch_norm/sweep.h"

#include <algorithm>

#include "core/element.h"
#include "engines/move/copy.h"
#include "simd/convert-inl.h"
#include "simd/machine.h"

CLIFFLESS_BEGIN_TARGET
namespace {

using namespace normalization;

template <class T>
struct Rows {
  T* data = nullptr;
  int64_t pitch = 0;
};

// Walks the tiles of a block and presents each view's part as contiguous rows.
template <class T>
class Cursor {
 public:
  Cursor(const Sweep& sweep, Range block) : s_(sweep), block_(block) {}

  void move_to(int64_t tile) {
    const Range col_range = s_.cols.take(tile);
    const Range row_range = s_.rows.take(tile);
    cols = s_.across ? block_.count : col_range.count;
    rows = row_range.count;
    offsets_ = s_.nest.offsets(s_.across ? 1 : 2, tile);
    for (int v = 0; v < 3; ++v) {
      offsets_[v] += block_.first * s_.views[v].stride[1] + col_range.first * s_.col_stride[v] +
                     row_range.first * s_.row_stride[v];
    }
  }

  HWY_INLINE Rows<T> input(int v, int64_t channel) {
    if (in_place(v)) return direct(v, channel);
    copy(staged(v), tensor(v, channel));
    return {stage_[v], cols};
  }

  HWY_INLINE Rows<T> output(int64_t channel) {
    return writes_in_place() ? direct(Sweep::kY, channel) : Rows<T>{stage_[Sweep::kY], cols};
  }

  HWY_INLINE void flush(int64_t channel) {
    if (writes_in_place()) return;
    copy(tensor(Sweep::kY, channel), staged(Sweep::kY),
         s_.streaming ? Stores::kStreaming : Stores::kCached);
  }

  int64_t rows = 0;
  int64_t cols = 0;

 private:
  bool in_place(int v) const { return s_.col_stride[v] == 1; }
  bool writes_in_place() const { return in_place(Sweep::kY) && !s_.streaming; }
  int64_t offset(int v, int64_t channel) const {
    return offsets_[v] + channel * s_.views[v].stride[1];
  }

  Rows<T> direct(int v, int64_t channel) const {
    return {s_.views[v].as<T>() + offset(v, channel), s_.row_stride[v]};
  }
  View tensor(int v, int64_t channel) const {
    return {s_.views[v].shifted(offset(v, channel)).data,
            s_.views[v].dtype,
            2,
            {rows, cols},
            {s_.row_stride[v], s_.col_stride[v]}};
  }
  View staged(int v) { return {stage_[v], s_.views[v].dtype, 2, {rows, cols}, {cols, 1}}; }

  const Sweep& s_;
  Range block_;
  std::array<int64_t, 3> offsets_{};
  HWY_ALIGN T stage_[3][kTileElements];
};

// One member of a block's channels, as an array that vectors can be loaded from.
template <class T>
struct Spread {
  Spread(const Channel* channels, int64_t count, double Channel::*member) {
    for (int64_t i = 0; i < count; ++i) values[i] = static_cast<T>(channels[i].*member);
    std::fill(values + count, values + round_up(count, kLanes<T>), T{0});
  }
  HWY_INLINE Vec<T> operator()(int64_t col) const { return load(values + col); }

  HWY_ALIGN T values[kMaxBlockChannels];
};

// Spread's counterpart for a tile within one channel.
template <class T>
struct Uniform {
  HWY_INLINE explicit Uniform(double scalar) : value(splat(static_cast<T>(scalar))) {}
  HWY_INLINE Vec<T> operator()(int64_t /*col*/) const { return value; }

  Vec<T> value;
};

template <class S, bool kHasG, class Lanes, class T = ComputeType<S>>
HWY_INLINE void accumulate(const Lanes& lanes, const S* x, const S* g, Vec<T> center, Vec<T>& first,
                           Vec<T>& second) {
  const Vec<T> d = lanes.keep(hn::Sub(load_as(lanes, x), center));
  const Vec<T> factor = kHasG ? load_as(lanes, g) : d;
  first = hn::Add(first, factor);
  second = hn::MulAdd(factor, d, second);
}

// Sums run in T within a tile only, and in float64 from tile to tile.
template <class S, bool kHasG, class T = ComputeType<S>>
HWY_INLINE void reduce_within(Rows<S> x, Rows<S> g, int64_t rows, int64_t cols, Vec<T> center,
                              Sums& sums) {
  constexpr int64_t kN = kLanes<T>;
  Vec<T> first[4] = {zeros<T>(), zeros<T>(), zeros<T>(), zeros<T>()};
  Vec<T> second[4] = {zeros<T>(), zeros<T>(), zeros<T>(), zeros<T>()};
  const Partial<T> tail(cols % kN);
  for (int64_t r = 0; r < rows; ++r, x.data += x.pitch, g.data += g.pitch) {
    int64_t c = 0;
    for (; c + 4 * kN <= cols; c += 4 * kN) {
      CLIFFLESS_UNROLL
      for (int i = 0; i < 4; ++i) {
        const int64_t at = c + i * kN;
        accumulate<S, kHasG>(Whole<T>(), x.data + at, g.data + at, center, first[i], second[i]);
      }
    }
    CLIFFLESS_UNROLL
    for (int i = 0; i < 3; ++i) {
      if (c + kN > cols) break;
      accumulate<S, kHasG>(Whole<T>(), x.data + c, g.data + c, center, first[i], second[i]);
      c += kN;
    }
    if (c < cols) accumulate<S, kHasG>(tail, x.data + c, g.data + c, center, first[3], second[3]);
  }
  sums.first += sum_of_lanes<T>((first[0] + first[1]) + (first[2] + first[3]));
  sums.second += sum_of_lanes<T>((second[0] + second[1]) + (second[2] + second[3]));
}

template <class S, bool kHasG, class T = ComputeType<S>>
void reduce_across(Cursor<S>& at, Range tiles, int64_t count, const Channel* channels, Sums* sums) {
  constexpr int64_t kRowsPerSum = 128;
  const Spread<T> center(channels, count, &Channel::center);
  HWY_ALIGN T first[kMaxBlockChannels] = {};
  HWY_ALIGN T second[kMaxBlockChannels] = {};
  int64_t pending = 0;
  for (int64_t tile = tiles.first; tile < tiles.end(); ++tile) {
    at.move_to(tile);
    const Rows<S> x = at.input(Sweep::kX, 0);
    const Rows<S> g = kHasG ? at.input(Sweep::kG, 0) : x;
    // Eight rows at a time: few enough streams for the prefetcher, and sums stay in registers.
    for (int64_t top = 0; top < at.rows; top += 8) {
      const int64_t end = std::min(top + 8, at.rows);
      for_each_vector<T>(count, [&](int64_t c, auto lanes) CLIFFLESS_BODY {
        Vec<T> a = zeros<T>();
        Vec<T> b = zeros<T>();
        for (int64_t r = top; r < end; ++r) {
          accumulate<S, kHasG>(lanes, x.data + r * x.pitch + c, g.data + r * g.pitch + c, center(c),
                               a, b);
        }
        store(load(first + c) + a, first + c);
        store(load(second + c) + b, second + c);
      });
    }
    pending += at.rows;
    if (pending < kRowsPerSum && tile + 1 < tiles.end()) continue;
    for (int64_t c = 0; c < count; ++c) {
      sums[c].first += std::exchange(first[c], 0);
      sums[c].second += std::exchange(second[c], 0);
    }
    pending = 0;
  }
}

template <class S, bool kHasG, class T = ComputeType<S>>
void reduce_as(const Sweep& s, Range block, Range tiles, const Channel* channels, Sums* sums) {
  std::fill_n(sums, block.count, Sums{0, 0});
  Cursor<S> at(s, block);
  if (s.across) return reduce_across<S, kHasG>(at, tiles, block.count, channels, sums);
  for (int64_t tile = tiles.first; tile < tiles.end(); ++tile) {
    at.move_to(tile);
    for (int64_t c = 0; c < block.count; ++c) {
      const Rows<S> x = at.input(Sweep::kX, c);
      const Rows<S> g = kHasG ? at.input(Sweep::kG, c) : x;
      reduce_within<S, kHasG>(x, g, at.rows, at.cols, Uniform<T>(channels[c].center).value,
                              sums[c]);
    }
  }
}

template <class S, bool kHasG, class Values, class T = ComputeType<S>>
HWY_INLINE void apply_tile(Cursor<S>& at, int64_t channel, const Values& center,
                           const Values& scale, const Values& offset, const Values& gain) {
  Rows<S> x = at.input(Sweep::kX, channel);
  Rows<S> g = kHasG ? at.input(Sweep::kG, channel) : x;
  Rows<S> y = at.output(channel);
  const auto one = [&](int64_t c, auto lanes) CLIFFLESS_BODY {
    Vec<T> value = hn::MulAdd(load_as(lanes, x.data + c) - center(c), scale(c), offset(c));
    if constexpr (kHasG) value = hn::MulAdd(load_as(lanes, g.data + c), gain(c), value);
    store_as(lanes, value, y.data + c);
  };
  const int64_t body = at.cols / kLanes<T> * kLanes<T>;
  const Partial<T> tail(at.cols - body);
  for (int64_t r = at.rows; r > 0; --r, x.data += x.pitch, g.data += g.pitch, y.data += y.pitch) {
    for (int64_t c = 0; c < body; c += kLanes<T>) one(c, Whole<T>());
    if (tail.count() > 0) one(body, tail);
  }
  at.flush(channel);
}

template <class S, bool kHasG, class T = ComputeType<S>>
void apply_as(const Sweep& s, Range block, Range tiles, const Channel* channels) {
  Cursor<S> at(s, block);
  if (s.across) {
    const Spread<T> center(channels, block.count, &Channel::center);
    const Spread<T> scale(channels, block.count, &Channel::scale);
    const Spread<T> offset(channels, block.count, &Channel::offset);
    const Spread<T> gain(channels, block.count, &Channel::gain);
    for (int64_t tile = tiles.first; tile < tiles.end(); ++tile) {
      at.move_to(tile);
      apply_tile<S, kHasG>(at, 0, center, scale, offset, gain);
    }
  } else {
    for (int64_t tile = tiles.first; tile < tiles.end(); ++tile) {
      at.move_to(tile);
      for (int64_t c = 0; c < block.count; ++c) {
        const auto& [center, scale, offset, gain] = channels[c];
        apply_tile<S, kHasG>(at, c, Uniform<T>(center), Uniform<T>(scale), Uniform<T>(offset),
                             Uniform<T>(gain));
      }
    }
  }
  if (s.streaming) finish_streaming();
}

// By dtype, then by whether there is a g.
template <class... S>
struct Variants {
  static constexpr std::array kReduce{std::array{&reduce_as<S, false>, &reduce_as<S, true>}...};
  static constexpr std::array kApply{std::array{&apply_as<S, false>, &apply_as<S, true>}...};
};
using Kernels = Variants<float, double, Float16, BFloat16>;

template <class Table>
auto variant(const Table& table, const Sweep& s) {
  return table[static_cast<int>(s.views[Sweep::kX].dtype)][s.views[Sweep::kG].present() ? 1 : 0];
}

}  // namespace

void batch_norm_reduce(const Sweep& s, Range block, Range tiles, const Channel* channels,
                       Sums* sums) {
  variant(Kernels::kReduce, s)(s, block, tiles, channels, sums);
}

void batch_norm_apply(const Sweep& s, Range block, Range tiles, const Channel* channels) {
  variant(Kernels::kApply, s)(s, block, tiles, channels);
}

CLIFFLESS_END_TARGET

#if HWY_ONCE
namespace cliffless::normalization {

Sweep::Sweep(const View& x, const View& g, const View& y, bool lanes_are_channels)
    : views{y, x, g},
      across(lanes_are_channels),
      nest({y.present() ? &y : &x, &x, g.present() ? &g : &x}, /*skip=*/1) {
  auto& loops = nest.loops;
  const int row_loop = across ? 0 : 1;
  for (int v = 0; v < 3; ++v) {
    const int64_t size = across ? x.size[1] : loops[0].size;
    col_stride[v] = size == 1 ? 1 : across ? views[v].stride[1] : loops[0].stride[v];
  }
  // A view that runs along neither rows nor columns would be staged one element at a time.
  bool transposes = false;
  for (int v = 0; v < 3; ++v) {
    if (!views[v].present() || col_stride[v] == 1) continue;
    for (int i = row_loop; i < nest.depth && !transposes; ++i) {
      transposes = loops[i].stride[v] == 1;
      if (transposes) std::swap(loops[row_loop], loops[i]);
    }
  }
  row_stride = loops[row_loop].stride;
  if (!across)
    cols = Split::even(loops[0].size, transposes ? kTileElements / 32 : kTileElements, 16);
  const int64_t width = across ? std::min(x.size[1], kMaxBlockChannels) : cols.step;
  const int64_t height = kTileElements / width;
  rows = {loops[row_loop].size, height >= 16 ? height / 16 * 16 : height};

  const int64_t run = row_stride[kY] == width ? width * std::min(rows.step, rows.total) : width;
  streaming =
      y.present() && size_of(y.dtype) > 2 && outgrows_cache(y) && col_stride[kY] == 1 && run >= 256;
}

void reduce(const Sweep& sweep, Range block, Range tiles, const Channel* channels, Sums* sums) {
  CLIFFLESS_DISPATCH(batch_norm_reduce, sweep, block, tiles, channels, sums);
}

void apply(const Sweep& sweep, Range block, Range tiles, const Channel* channels) {
  CLIFFLESS_DISPATCH(batch_norm_apply, sweep, block, tiles, channels);
}

}  // namespace cliffless::normalization
#endif
