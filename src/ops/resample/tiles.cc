#include "ops/resample/tiles.h"

#include <cmath>

#include "core/element.h"
#include "core/parallel.h"
#include "core/volumes.h"
#include "core/workspace.h"
#include "engines/move/copy.h"
#include "ops/resample/blend.h"
#include "ops/resample/divide.h"
#include "simd/machine.h"

namespace cliffless::resampling {
namespace {

using namespace volumes;

// The lanes that the pass along a row aims for: four vectors hide a multiply-add's latency.
constexpr int64_t kStrip = 32;

constexpr Order kTurned{kHeight, kDepth, kChannel, kWidth};

struct Pass {
  int dim;
  Order order;

  // Whether the lanes of this pass lie in `view` as they would in a tile, or far enough so.
  bool works_on(const View& view) const {
    int64_t run = 1;
    for (int i = 0; order[i] != dim && run < kStrip; run *= view.size[order[i++]]) {
      if (view.size[order[i]] > 1 && view.stride[order[i]] != run) return false;
    }
    return view.dtype == compute_dtype(view.dtype);
  }
};

struct Plan {
  Plan(const Shape& s, Lanes lanes) : shape(s) {
    const bool interleaved = lanes == Lanes::kChannels || is_interleaved(s.input);
    const Order natural = interleaved ? kInterleaved : kPlanar;
    // The costly pass along the row takes the fewer rows, but uint8's rounding fixes the order.
    const bool rows_first = s.output.size[kHeight] < s.input.size[kHeight] &&
                            (s.input.dtype != DType::kUInt8 || s.taps[1] == 1);
    for (const int dim : {kDepth, rows_first ? kHeight : kWidth, rows_first ? kWidth : kHeight}) {
      if (s.taps[dim - 2] > 0)
        passes[count++] = {dim, dim == kWidth && lanes == Lanes::kRows ? kTurned : natural};
    }

    Extents& size = tiling.tile;
    size[0] = size[kDepth] = 1;
    const double strip =
        (kStrip - s.taps[1]) * real(s.output.size[kHeight]) / real(s.input.size[kHeight]);
    size[kHeight] =
        std::min(size[kHeight], std::max(kStrip, rows_first ? 0 : static_cast<int64_t>(strip)));
    if (!is_interleaved(s.input)) {
      const int64_t rows = rows_first ? size[kHeight] : inputs(kHeight);
      size[kChannel] = std::min(size[kChannel], interleaved ? kStrip : ceil_div(kStrip, rows));
    }
    fit(
        tiling, [&] { return tile_bytes(); }, machine().l1_bytes / 2, machine().l2_bytes / 3,
        interleaved ? 1 : 8);
  }

  // About how many inputs a tile reads along `dim`.
  int64_t inputs(int dim) const {
    const double step = real(shape.input.size[dim]) / real(shape.output.size[dim]);
    const double span = real(tiling.tile[dim] - 1) * step + std::max(shape.taps[dim - 2], 1.0);
    return std::min(shape.input.size[dim], static_cast<int64_t>(std::ceil(span)));
  }

  int64_t tile_bytes() const {
    int64_t bytes = tiling.tile[kChannel] * size_of(compute_dtype(shape.input.dtype));
    for (int dim = kDepth; dim <= kWidth; ++dim) bytes *= std::max(tiling.tile[dim], inputs(dim));
    return bytes;
  }

  // Takes a tile from `from` to `to`. Calls buffer(i, elements) for scratch memory, move(to, from)
  // for copies, apply(dim, to, from) for passes and divide(tile) for the division.
  template <class Buffer, class Move, class Apply, class Divide>
  void walk(const View& to, View from, bool streaming, const Buffer& buffer, const Move& move,
            const Apply& apply, const Divide& divide) const {
    int side = 0;
    const auto scratch = [&](const View& like, const Order& order) {
      return laid_out(like, order, buffer(side ^= 1, like.elements()), compute_dtype(like.dtype));
    };
    const auto stage = [&](const Order& order) {
      const View staged = scratch(from, order);
      move(staged, std::exchange(from, staged));
    };
    const bool divides_last = shape.division == Division::kOfOutputs && count > 0;
    if (shape.division != Division::kNone && !divides_last) {
      stage(count > 0 ? passes[0].order : is_interleaved(from) ? kInterleaved : kPlanar);
      divide(from);
    }
    for (int i = 0; i < count; ++i) {
      const Pass& pass = passes[i];
      if (!pass.works_on(from)) stage(pass.order);
      const bool last = i + 1 == count;
      const bool direct = last && !streaming && pass.works_on(to);
      View next = from;
      next.size[pass.dim] = to.size[pass.dim];
      next = direct ? to : scratch(next, pass.order);
      apply(pass.dim, next, std::exchange(from, next));
      if (last && divides_last) divide(from);
      if (direct) return;
    }
    move(to, from);
  }

  // Walks a typical tile that has no memory, and returns its share of the outputs.
  template <class Move, class Apply>
  double rehearse(const Move& move, const Apply& apply) const {
    View from = shape.input, to = shape.output;
    to.size = tiling.tile;
    from.size = {1, tiling.tile[kChannel], inputs(kDepth), inputs(kHeight), inputs(kWidth)};
    walk(
        to, from, false, [](int, int64_t) -> void* { return nullptr; }, move, apply,
        [](const View&) {});
    return real(to.elements()) / real(shape.output.elements());
  }

  double core_seconds() const {
    const int64_t lanes = machine().lanes(shape.input.dtype);
    double seconds = 0.2e-6;
    const double share = rehearse(
        [&](const View& a, const View& b) { seconds += copy_seconds(a, b); },
        [&](int dim, const View& a, const View& b) {
          const auto [size, stride] = LoopNest<2>({&a, &b}, dim).loops[0];
          const int64_t run = stride[0] == 1 && stride[1] == 1 ? size : 1;
          const double taps = shape.taps[dim - 2] * (is_float(shape.input.dtype) ? 1 : 1.5);
          seconds += real(a.elements() / run) *
                     (4 + taps + real(ceil_div(run, lanes)) * (1 + 0.7 * taps)) * kCycle;
        });
    const View& divided = shape.division == Division::kOfInputs ? shape.input : shape.output;
    const double division =
        shape.division == Division::kNone ? 0 : real(divided.elements()) / real(lanes) * 6 * kCycle;
    return seconds / share + division +
           0.7 * memory_seconds(bytes_of(shape.input) + bytes_of(shape.output));
  }

  const Shape& shape;
  std::array<Pass, 3> passes{};
  int count = 0;
  Tiling tiling{shape.output.rank, shape.output.size, shape.output.size};
};

}  // namespace

Refusal refuse_tiles(const Shape& s, Lanes lanes) {
  // The fine parts of uint8's weights are summed exactly only up to this many.
  if (s.input.dtype == DType::kUInt8 && std::max(s.taps[1], s.taps[2]) > 500)
    return "a uint8 sum has over 500 terms";
  if (lanes == Lanes::kChannels)
    return s.input.size[kChannel] < 4 ? "there are fewer than 4 channels" : nullptr;
  return is_interleaved(s.input) && s.input.size[kChannel] >= kStrip
             ? "the channels already fill vectors"
             : nullptr;
}

double tiles_seconds(const Shape& s, Lanes lanes) {
  double weights = 0;
  for (int axis = 0; axis < 3; ++axis)
    weights += real(s.output.size[axis + 2]) * (s.taps[axis] + 2);
  return 1e-6 + 4e-9 * weights + threaded(Plan(s, lanes).core_seconds());
}

void run_tiles(const Resampling& r, Lanes lanes) {
  const Plan plan(r, lanes);
  std::array<Blend, 3> blends;
  for (int axis = 0; axis < 3; ++axis) blends[axis] = Blend(r.filters[axis], r.input.dtype);
  const Divider divider(r);
  const auto inputs_of = [&](Box box) {
    for (int dim = kDepth; dim <= kWidth; ++dim) box[dim] = r.filters[dim - 2].reach(box[dim]);
    return box;
  };
  // The next tile's input is fetched during this one's passes, unless they skip most of its rows.
  const bool prefetching =
      bytes_of(r.input) > real(4 * machine().l2_bytes) &&
      std::max(r.taps[1], 1.0) * real(r.output.size[kHeight]) >= real(r.input.size[kHeight]);
  int64_t steps = 1;
  plan.rehearse([](const View&, const View&) {},
                [&](int, const View& to, const View&) {
                  steps += to.elements() / (4 * machine().lanes(to.dtype));
                });
  const int64_t tiles = plan.tiling.count();
  const Stores stores = stores_for(r.output);
  const int64_t element = size_of(compute_dtype(r.input.dtype));

  parallel(tiles, workers_for(plan.core_seconds()), [&](Tasks& tasks) {
    std::array<Scratch, 2> buffers;
    int64_t expected = -1;
    Box next;
    for (int64_t task = 0; tasks.next(task);) {
      const Box outputs = plan.tiling[task];
      const Box inputs = task == expected ? next : inputs_of(outputs);
      expected = std::min(task + 1, tiles - 1);
      next = inputs_of(plan.tiling[expected]);
      Ahead ahead = prefetching ? Ahead::of(cut(r.input, next)).over(steps) : Ahead();
      const View to = cut(r.output, outputs);
      plan.walk(
          to, cut(r.input, inputs), stores == Stores::kStreaming,
          [&](int side, int64_t elements) { return buffers[side].reserve(elements * element); },
          [&](const View& a, const View& b) {
            copy(a, b, a.data == to.data ? stores : Stores::kCached);
          },
          [&](int dim, const View& a, const View& b) {
            blends[dim - 2](dim, a, outputs[dim].first, b, inputs[dim].first, ahead);
          },
          [&](const View& tile) {
            divider(tile, r.division == Division::kOfInputs ? inputs : outputs);
          });
    }
    finish_streaming();
  });
}

}  // namespace cliffless::resampling
