#include "engines/move/copy.h"

#include <algorithm>
#include <utility>

#include "core/integer.h"
#include "core/layout.h"
#include "core/parallel.h"
#include "simd/convert-inl.h"
#include "simd/machine.h"

CLIFFLESS_BEGIN_TARGET
namespace {

// The two innermost loops. Columns are the destination's fastest dimension.
struct Panel {
  int64_t cols, to_col, from_col;
  int64_t rows, to_row, from_row;
};

template <class To, class From>
struct Copier {
  using T = ComputeType<To>;
  using Word = hwy::UnsignedFromSize<sizeof(To)>;
  using Kernel = void (*)(To*, const From*, Panel);
  static constexpr int64_t kN = kLanes<T>;

  static To converted(From value) {
    if constexpr (std::is_same_v<To, From>) {
      return value;
    } else {
      return narrow<To>(widen(value));
    }
  }

  static void scalars(To* to, const From* from, Panel p) {
    for (int64_t r = 0; r < p.rows; ++r, to += p.to_row, from += p.from_row) {
      for (int64_t c = 0; c < p.cols; ++c) to[c * p.to_col] = converted(from[c * p.from_col]);
    }
  }

  static void rows(To* to, const From* from, Panel p) {
    const int64_t body = p.cols / kN * kN;
    const Partial<T> tail(p.cols - body);
    for (int64_t r = 0; r < p.rows; ++r, to += p.to_row, from += p.from_row) {
      for (int64_t c = 0; c < body; c += kN) {
        store_as(Whole<T>(), load_as(Whole<T>(), from + c), to + c);
      }
      if (body < p.cols) store_as(tail, load_as(tail, from + body), to + body);
    }
  }

  // Narrow elements that need no conversion.
  static void whole_rows(To* to, const From* from, Panel p) {
    for (int64_t r = 0; r < p.rows; ++r, to += p.to_row, from += p.from_row)
      std::memcpy(to, from, p.cols * sizeof(To));
  }

  // Only whole cache lines are streamed: the ends of a row share theirs with other rows.
  static void streamed_rows(T* to, const From* from, Panel p) {
    constexpr int64_t kLine = 64 / sizeof(T);
    for (int64_t r = 0; r < p.rows; ++r, to += p.to_row, from += p.from_row) {
      const auto head = static_cast<int64_t>(-reinterpret_cast<uintptr_t>(to) % 64 / sizeof(T));
      const int64_t end = head + (p.cols - head) / kLine * kLine;
      rows(to, from, {head, 1, 1, 1, 0, 0});
      for (int64_t c = head; c < end; c += kN) {
        hn::Stream(load_as(Whole<T>(), from + c), Tag<T>(), to + c);
      }
      rows(to + end, from + end, {p.cols - end, 1, 1, 1, 0, 0});
    }
  }

  static void fill(To* to, const From* from, Panel p) {
    for (int64_t r = 0; r < p.rows; ++r, to += p.to_row, from += p.from_row) {
      const Vec<T> value = splat(hn::GetLane(load_as(Partial<T>(1), from)));
      for_each_vector<T>(
          p.cols, [&](int64_t c, auto lanes) CLIFFLESS_BODY { store_as(lanes, value, to + c); });
    }
  }

  static void reversed(To* to, const From* from, Panel p) {
    const Whole<T> all;
    for (int64_t r = 0; r < p.rows; ++r, to += p.to_row, from += p.from_row) {
      for (int64_t next = 0; next < p.cols; next += kN) {
        const int64_t c = std::min(next, p.cols - kN);
        store_as(all, hn::Reverse(Tag<T>(), load_as(all, from - c - (kN - 1))), to + c);
      }
    }
  }

  static void every_other(To* to, const From* from, Panel p) {
    // The last vector is partial even if full, as its second load would pass the last element.
    const int64_t body = (p.cols - 1) / kN * kN;
    const int64_t rest = p.cols - body;
    const Partial<T> tail(rest), low(2 * rest - 1), high(2 * rest - 1 - kN);
    const Whole<T> all;
    for (int64_t r = 0; r < p.rows; ++r, to += p.to_row, from += p.from_row) {
      for (int64_t c = 0; c < body; c += kN) {
        const From* at = from + 2 * c;
        store_as(all, hn::ConcatEven(Tag<T>(), load_as(all, at + kN), load_as(all, at)), to + c);
      }
      const From* at = from + 2 * body;
      store_as(tail, hn::ConcatEven(Tag<T>(), load_as(high, at + kN), load_as(low, at)), to + body);
    }
  }

  // Not inlined, or the compiler would hoist all 32 addresses out of the loops and spill them.
  template <class Rows, class Cols>
  static HWY_NOINLINE void transpose_tile(To* to, int64_t to_row, const From* from,
                                          int64_t from_col, Rows rows, Cols cols) {
    Vec<T> v[kN];
    CLIFFLESS_UNROLL
    for (int c = 0; c < kN; ++c) {
      v[c] = load_as(rows, from);
      from += c + 1 < cols.count() ? from_col : 0;
    }
    transpose<T>(v);
    CLIFFLESS_UNROLL
    for (int r = 0; r < kN; ++r, to += to_row) {
      if (r >= rows.count()) return;
      store_as(cols, v[r], to);
    }
  }

  // The last tile of a side overlaps the one before, so only a side shorter than a vector is
  // masked.
  template <class Rows, class Cols>
  static HWY_INLINE void transpose_tiles(To* to, const From* from, const Panel& p, Rows rows,
                                         Cols cols) {
    for (int64_t top = 0; top < p.rows; top += kN) {
      const int64_t r = std::min(top, p.rows - rows.count());
      for (int64_t left = 0; left < p.cols; left += kN) {
        const int64_t c = std::min(left, p.cols - cols.count());
        transpose_tile(to + r * p.to_row + c, p.to_row, from + c * p.from_col + r, p.from_col, rows,
                       cols);
      }
    }
  }

  // The source is contiguous along rows.
  static void transposed(To* to, const From* from, Panel p) {
    const Whole<T> all;
    if (p.rows >= kN && p.cols >= kN) return transpose_tiles(to, from, p, all, all);
    if (p.rows >= kN) return transpose_tiles(to, from, p, all, Partial<T>(p.cols));
    if (p.cols >= kN) return transpose_tiles(to, from, p, Partial<T>(p.rows), all);
    transpose_tiles(to, from, p, Partial<T>(p.rows), Partial<T>(p.cols));
  }

  // A whole tile whose source rows, or destination rows, lie at listed offsets.
  template <bool kListsSource>
  static HWY_NOINLINE void transpose_listed(To* to, const From* from, int64_t pitch,
                                            const int64_t* list) {
    Vec<T> v[kN];
    CLIFFLESS_UNROLL
    for (int c = 0; c < kN; ++c)
      v[c] = load_as(Whole<T>(), from + (kListsSource ? list[c] : c * pitch));
    transpose<T>(v);
    CLIFFLESS_UNROLL
    for (int r = 0; r < kN; ++r)
      store_as(Whole<T>(), v[r], to + (kListsSource ? r * pitch : list[r]));
  }

  // Small planar maps, to or from padded channels-last ones. Rows of 7 would fill under half of
  // each tile, so view `planar` is taken a map at a time. Returns false if the copy is of another
  // kind.
  template <int kPlanar>
  static bool transpose_maps(To* to, const From* from, LoopNest<2> nest) {
    constexpr int kOther = 1 - kPlanar;
    constexpr int64_t kMostPixels = 1024;
    const auto row = nest.loops[kPlanar];
    const auto channels = nest.loops[kOther];
    if (row.size > 2 * kN || row.size % kN == 0 || channels.size < kN) return false;
    const auto end = nest.loops.begin() + nest.depth;
    const auto rows = std::find_if(nest.loops.begin() + 2, end, [&](const auto& loop) {
      return loop.stride[kPlanar] == row.size;
    });
    if (rows == end) return false;
    const int64_t pixels = row.size * rows->size;
    if (pixels < kN || pixels > kMostPixels) return false;
    int64_t list[kMostPixels];
    for (int64_t y = 0, i = 0; y < rows->size; ++y) {
      for (int64_t x = 0; x < row.size; ++x)
        list[i++] = y * rows->stride[kOther] + x * row.stride[kOther];
    }
    rows->size = 1;
    const int64_t pitch = channels.stride[kPlanar];
    for (int64_t outer = 0, count = nest.iterations(2); outer < count; ++outer) {
      const auto start = nest.offsets(2, outer);
      for (int64_t channel = 0; channel < channels.size; channel += kN) {
        for (int64_t pixel = 0; pixel < pixels; pixel += kN) {
          const int64_t c = std::min(channel, channels.size - kN);
          const int64_t i = std::min(pixel, pixels - kN);
          auto at = start;
          at[kPlanar] += c * pitch + i;
          at[kOther] += c;
          transpose_listed<kPlanar == 0>(to + at[0], from + at[1], pitch, list + i);
        }
      }
    }
    return true;
  }

  // Pixels of kCount adjacent channels become kCount rows.
  template <int kCount>
  static void split(To* first_to, const From* first_from, Panel p) {
    auto* to = reinterpret_cast<Word*>(first_to);
    const auto* from = reinterpret_cast<const Word*>(first_from);
    int64_t c = 0;
    for (; c + kLanes<Word> <= p.cols; c += kLanes<Word>) {
      Vec<Word> v[4];
      const Word* at = from + c * kCount;
      if constexpr (kCount == 2) hn::LoadInterleaved2(Tag<Word>(), at, v[0], v[1]);
      if constexpr (kCount == 3) hn::LoadInterleaved3(Tag<Word>(), at, v[0], v[1], v[2]);
      if constexpr (kCount == 4) hn::LoadInterleaved4(Tag<Word>(), at, v[0], v[1], v[2], v[3]);
      for (int r = 0; r < kCount; ++r) store(v[r], to + r * p.to_row + c);
    }
    p.cols -= c;
    scalars(first_to + c, first_from + c * kCount, p);
  }

  // The reverse of split.
  template <int kCount>
  static void weave(To* first_to, const From* first_from, Panel p) {
    auto* to = reinterpret_cast<Word*>(first_to);
    const auto* from = reinterpret_cast<const Word*>(first_from);
    int64_t r = 0;
    for (; r + kLanes<Word> <= p.rows; r += kLanes<Word>) {
      Vec<Word> v[4];
      Word* at = to + r * kCount;
      for (int c = 0; c < kCount; ++c) v[c] = load(from + c * p.from_col + r);
      if constexpr (kCount == 2) hn::StoreInterleaved2(v[0], v[1], Tag<Word>(), at);
      if constexpr (kCount == 3) hn::StoreInterleaved3(v[0], v[1], v[2], Tag<Word>(), at);
      if constexpr (kCount == 4) hn::StoreInterleaved4(v[0], v[1], v[2], v[3], Tag<Word>(), at);
    }
    p.rows -= r;
    scalars(first_to + r * kCount, first_from + r, p);
  }

  static Kernel choose(const Panel& p, Stores stores) {
    if (p.to_col != 1) return &scalars;
    if constexpr (std::is_same_v<To, From>) {
      constexpr Kernel kSplits[] = {&split<2>, &split<3>, &split<4>};
      constexpr Kernel kWeaves[] = {&weave<2>, &weave<3>, &weave<4>};
      if (p.from_row == 1 && p.from_col != 1 && p.rows > 1) {
        if (p.rows <= 4 && p.from_col == p.rows) return kSplits[p.rows - 2];
        if (p.cols <= 4 && p.to_row == p.cols) return kWeaves[p.cols - 2];
      }
      if (sizeof(To) < 4 && p.from_col == 1 && p.cols >= 64) return &whole_rows;
    }
    if (p.from_col == 0) return &fill;
    if (p.from_col == -1 && p.cols >= kN) return &reversed;
    if (p.from_col == 1) {
      if constexpr (std::is_same_v<To, T>) {
        if (stores == Stores::kStreaming && p.cols >= 128) return &streamed_rows;
      }
      return &rows;
    }
    if (p.from_row != 1) return p.from_col == 2 ? &every_other : &scalars;
    return &transposed;
  }

  static void run(const View& to, const View& from, Stores stores) {
    LoopNest<2> nest({&to, &from});
    auto& loops = nest.loops;
    // A flipped source is walked backwards.
    To* target = to.as<To>();
    const From* source = from.as<From>();
    for (int i = 1; i < nest.depth; ++i) {
      if (loops[i].stride[1] >= 0) continue;
      target += (loops[i].size - 1) * loops[i].stride[0];
      source += (loops[i].size - 1) * loops[i].stride[1];
      loops[i].stride = {-loops[i].stride[0], -loops[i].stride[1]};
    }
    // If the source runs along another dimension, that one becomes the panel's rows.
    for (int i = 2; i < nest.depth && loops[0].stride[1] != 1; ++i) {
      if (loops[i].stride[1] == 1) std::swap(loops[1], loops[i]);
    }
    const Panel panel{loops[0].size, loops[0].stride[0], loops[0].stride[1],
                      loops[1].size, loops[1].stride[0], loops[1].stride[1]};
    const Kernel kernel = choose(panel, stores);
    if (kernel == &transposed && nest.depth > 2 &&
        (transpose_maps<0>(target, source, nest) || transpose_maps<1>(target, source, nest))) {
      return;
    }
    const auto [count, stride] = loops[2];
    for (int64_t outer = 0, end = nest.iterations(3); outer < end; ++outer) {
      const auto at = nest.offsets(3, outer);
      for (int64_t i = 0; i < count; ++i) {
        kernel(target + at[0] + i * stride[0], source + at[1] + i * stride[1], panel);
      }
    }
  }
};

template <class Narrow>
void convert(const View& to, const View& from, Stores stores) {
  if (to.dtype == DType::kFloat32) return Copier<float, Narrow>::run(to, from, stores);
  Copier<Narrow, float>::run(to, from, stores);
}

}  // namespace

void copy_any(const View& to, const View& from, Stores stores) {
  if (to.dtype != from.dtype) {
    const DType narrow = to.dtype == DType::kFloat32 ? from.dtype : to.dtype;
    if (narrow == DType::kFloat16) return convert<Float16>(to, from, stores);
    if (narrow == DType::kBFloat16) return convert<BFloat16>(to, from, stores);
    return convert<uint8_t>(to, from, stores);
  }
  switch (size_of(to.dtype)) {
    case 1:
      return Copier<uint8_t, uint8_t>::run(to, from, stores);
    case 2:
      return Copier<Bits16, Bits16>::run(to, from, stores);
    case 4:
      return Copier<float, float>::run(to, from, stores);
    default:
      return Copier<double, double>::run(to, from, stores);
  }
}

CLIFFLESS_END_TARGET

#if HWY_ONCE
namespace cliffless {

void copy(const View& to, const View& from, Stores stores) {
  if (to.elements() > 0) CLIFFLESS_DISPATCH(copy_any, to, from, stores);
}

void copy_flat(void* to, DType dtype, const View& from, Range elements) {
  const View flat = merged(from);
  // As few boxes as possible: each step takes whole slabs of the outermost dimension that it can.
  for (int64_t at = elements.first; at < elements.end();) {
    View box = flat.shifted(offset_of(flat, at));
    int64_t slab = 1;
    bool whole = true;
    for (int dim = flat.rank - 1; dim >= 0; --dim) {
      const int64_t room = flat.size[dim] - at / slab % flat.size[dim];
      box.size[dim] = whole ? std::clamp<int64_t>((elements.end() - at) / slab, 1, room) : 1;
      whole = whole && box.size[dim] == flat.size[dim];
      slab *= flat.size[dim];
    }
    copy(contiguous_like(box, to, dtype).shifted(at - elements.first), box);
    at += box.elements();
  }
}

double copy_seconds(const View& to, const View& from) {
  const LoopNest<2> nest({&to, &from});
  const int64_t lanes = machine().lanes(to.dtype);
  const auto [cols, step] = nest.loops[0];
  const double lines = real(nest.iterations(1));
  const double vectors = real(ceil_div(cols, lanes));
  double cycles = lines * (3 + 1.2 * real(cols));
  if (step[0] == 1 && std::abs(step[1]) <= 1) {
    cycles = lines * (2.5 + 2 * vectors);
  } else if (step[0] == 1) {
    if (step[1] == 2) cycles = lines * (3 + 3 * vectors);
    for (int i = 1; i < nest.depth; ++i) {
      const auto [rows, stride] = nest.loops[i];
      if (std::abs(stride[1]) != 1) continue;
      const bool woven = (rows <= 4 && step[1] == rows) || (cols <= 4 && stride[0] == cols);
      const double tiles = lines / real(rows) * real(ceil_div(rows, lanes)) * vectors;
      cycles = tiles * (woven ? 16 : 4 * real(lanes));
    }
  }
  return (cycles + 150) * kCycle;
}

void parallel_copy(const View& to, const View& from) {
  const int workers = workers_for(memory_seconds(bytes_of(to) + bytes_of(from)));
  if (workers == 1) return copy(to, from);
  // Cut the dimension that leaves the longest contiguous pieces.
  int dim = 0;
  const auto merit = [&](int d) {
    return std::pair(std::min<int64_t>(to.size[d], 16 * int64_t{workers}), std::abs(to.stride[d]));
  };
  for (int d = 1; d < to.rank; ++d) dim = merit(d) > merit(dim) ? d : dim;
  const Split split =
      Split::into(to.size[dim], workers, to.size[dim] >= 16 * int64_t{workers} ? 16 : 1);
  parallel_each(split.pieces(), workers, [&](int64_t piece) {
    const auto [first, count] = split[piece];
    copy(to.sliced(dim, first, count), from.sliced(dim, first, count));
  });
}

void fill_zero(const View& view) {
  int64_t zero = 0;
  copy(view, {&zero, view.dtype, view.rank, view.size});
}

Stores stores_for(const View& output) {
  return outgrows_cache(output) ? Stores::kStreaming : Stores::kCached;
}

void finish_streaming() { hwy::FlushStream(); }

}  // namespace cliffless
#endif
