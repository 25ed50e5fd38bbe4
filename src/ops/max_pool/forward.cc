// "rows" has lanes along a row of outputs. Its tile of the input is padded with -inf and split by
// the stride, so every tap is one contiguous load. "channels" has lanes across channels, and reads
// a channels-last input in place.
#include <vector>

#include "core/element.h"
#include "core/parallel.h"
#include "core/volumes.h"
#include "core/workspace.h"
#include "engines/move/copy.h"
#include "ops/max_pool/maxima.h"
#include "ops/max_pool/problem.h"
#include "simd/ahead.h"
#include "simd/machine.h"

namespace cliffless::max_pooling {
namespace {

using namespace volumes;

Tiling tiling_of(const Pooling& p, bool along_row) {
  Tiling tiling{p.output.rank, p.output.size, p.output.size};
  Extents& tile = tiling.tile;
  tile[0] = tile[kDepth] = 1;
  if (along_row || !is_interleaved(p.input))
    tile[kChannel] = std::min<int64_t>(tile[kChannel], along_row ? 1 : 48);
  const auto bytes = [&] {
    int64_t count = tile[kChannel] * size_of(compute_dtype(p.input.dtype));
    for (int dim = kDepth; dim <= kWidth; ++dim)
      count *= p.axes[dim - 2].span({0, tile[dim]}).count;
    return count;
  };
  // Tall windows need tall tiles, or most of what is staged would be overlap.
  const int64_t most = along_row && p.axes[1].taps <= 2 * p.axes[1].stride ? machine().l1_bytes
                                                                           : machine().l2_bytes / 4;
  fit(tiling, bytes, machine().l1_bytes / 4, most, along_row ? 128 : 1);
  return tiling;
}

// The part of some positions that lies in the input, and at least one.
Range clipped(Range span, int64_t inputs) {
  const int64_t first = std::clamp<int64_t>(span.first, 0, inputs - 1);
  return {first, std::clamp(span.end(), first + 1, inputs) - first};
}

class Worker {
 public:
  Worker(const Pooling& p, bool along_row)
      : p_(p),
        along_row_(along_row),
        dtype_(compute_dtype(p.input.dtype)),
        kernel_(line_kernel(dtype_, along_row)) {}

  // `next` is the tile that will probably follow.
  void run(const Box& tile, const Box& next) {
    const View values = cut(p_.output, tile), indices = cut(p_.indices, tile);
    values_ = destination(values, dtype_, scratch_[0]);
    indices_ = destination(indices, DType::kInt64, scratch_[1]);
    along_row_ ? along_rows(tile, next) : across_channels(tile);
    if (values_.data != values.data) copy(values, values_, stores_);
    if (indices_.data != indices.data) copy(indices, indices_, stores_);
  }

 private:
  View staged(const View& like, DType dtype, Scratch& scratch) const {
    return laid_out(like, along_row_ ? kPlanar : kInterleaved,
                    scratch.reserve(like.elements() * size_of(dtype)), dtype);
  }
  bool in_place(const View& view, DType dtype) const {
    const int dim = along_row_ ? kWidth : kChannel;
    return view.dtype == dtype && (view.stride[dim] == 1 || view.size[dim] == 1);
  }
  View destination(const View& view, DType dtype, Scratch& scratch) const {
    return in_place(view, dtype) && stores_ == Stores::kCached ? view
                                                               : staged(view, dtype, scratch);
  }

  Box inputs_of(Box tile) const {
    for (int dim = kDepth; dim <= kWidth; ++dim)
      tile[dim] = clipped(p_.axes[dim - 2].span(tile[dim]), p_.input.size[dim]);
    return tile;
  }

  // offset(z, y, x) places a tap that is that far from the window's start.
  template <class Offset>
  void list_taps(const std::array<Range, 3>& taps, const Offset& offset) {
    const auto& [depth, height, width] = p_.axes;
    taps_.clear();
    for (int64_t z = taps[0].first; z < taps[0].end(); ++z) {
      for (int64_t y = taps[1].first; y < taps[1].end(); ++y) {
        for (int64_t x = taps[2].first; x < taps[2].end(); ++x) {
          const int64_t dz = z * depth.dilation, dy = y * height.dilation, dx = x * width.dilation;
          taps_.push_back({offset(dz, dy, dx), p_.index(dz, dy, dx)});
        }
      }
    }
  }

  void aim(Line& line, int64_t channel, int64_t row, int64_t col) const {
    const auto at = [&](const View& v) {
      return channel * v.stride[kChannel] + row * v.stride[kHeight] + col * v.stride[kWidth];
    };
    line.values = values_.as<char>() + at(values_) * size_of(dtype_);
    line.indices = indices_.as<int64_t>() + at(indices_);
  }

  // Returns a view whose rows hold the columns 0, s, 2s..., then 1, s + 1..., `pitch` apart.
  View stage_phases(const Box& tile, int64_t pitch, int64_t phases) {
    Box span = tile;
    for (int dim = kDepth; dim <= kWidth; ++dim) span[dim] = p_.axes[dim - 2].span(tile[dim]);
    const View stage =
        staged({nullptr,
                dtype_,
                5,
                {1, tile[kChannel].count, span[kDepth].count, span[kHeight].count, phases * pitch}},
               dtype_, scratch_[2]);
    Box from = inputs_of(tile);
    if (from != span) {
      double lowest = 0;
      const View all{&lowest, dtype_, 5, stage.size};
      write(all, 0, -kNever);
      // Most tiles have their padding where the one before had it.
      Box inner = from;
      for (int dim = 0; dim <= kWidth; ++dim) inner[dim].first -= span[dim].first;
      const std::pair shape{stage.size, inner};
      if (std::exchange(padded_, shape) != shape) copy(stage, all);
    } else {
      padded_ = {};
    }
    Box to{Range{0, 1}, {0, tile[kChannel].count}};
    for (int dim = kDepth; dim < kWidth; ++dim) {
      to[dim] = {from[dim].first - span[dim].first, from[dim].count};
      if (to[dim].first < 0 || to[dim].end() > span[dim].count) return stage;  // all is padding
    }
    const int64_t stride = p_.axes[2].stride;
    const Range cols = std::exchange(from[kWidth], {0, 1});
    for (int64_t phase = 0; phase < phases; ++phase) {
      const int64_t start = span[kWidth].first + phase;
      const int64_t first = std::max<int64_t>(ceil_div(cols.first - start, stride), 0);
      to[kWidth] = {phase * pitch + first,
                    std::min(ceil_div(cols.end() - start, stride), pitch) - first};
      if (to[kWidth].count > 0)
        copy(cut(stage, to),
             cut(p_.input, from).sliced(kWidth, start + first * stride, to[kWidth].count, stride));
    }
    return stage;
  }

  void along_rows(const Box& tile, const Box& next) {
    const auto& [depth, height, width] = p_.axes;
    const Range cols = tile[kWidth];
    const int64_t reach = (width.taps - 1) * width.dilation;
    const int64_t pitch = cols.count + reach / width.stride;
    const View stage = stage_phases(tile, pitch, std::min(width.stride, reach + 1));
    list_taps({Range{0, depth.taps}, {0, height.taps}, {0, width.taps}},
              [&, s = width.stride](int64_t z, int64_t y, int64_t x) {
                return z * stage.stride[kDepth] + y * stage.stride[kHeight] + x % s * pitch + x / s;
              });
    if (std::exchange(listed_, cols) != cols) {
      for (auto& list : lanes_) list.assign(cols.count + 16, 0);
      for (int64_t i = 0; i < cols.count; ++i) {
        lanes_[0][i] = static_cast<int32_t>(width.start(cols.first + i));
        lanes_[1][i] = static_cast<int32_t>(width.inside(cols.first + i).first * width.dilation);
      }
    }
    Line line{.taps = taps_,
              .length = cols.count,
              .lane_starts = lanes_[0].data(),
              .lane_fallbacks = lanes_[1].data()};
    Ahead ahead =
        Ahead::of(cut(p_.input, inputs_of(next))).over(tile[kChannel].count * tile[kHeight].count);
    const int64_t z = tile[kDepth].first;
    for (int64_t channel = 0; channel < tile[kChannel].count; ++channel) {
      for (int64_t row = 0; row < tile[kHeight].count; ++row) {
        const int64_t y = tile[kHeight].first + row;
        line.from = stage.as<char>() + (channel * stage.stride[kChannel] +
                                        row * height.stride * stage.stride[kHeight]) *
                                           size_of(dtype_);
        line.start = p_.index(depth.start(z), height.start(y), 0);
        line.fallback = p_.index(depth.inside(z).first * depth.dilation,
                                 height.inside(y).first * height.dilation, 0);
        aim(line, channel, row, 0);
        ahead.step();
        kernel_(line);
      }
    }
  }

  void across_channels(const Box& tile) {
    const auto& [depth, height, width] = p_.axes;
    const Box inputs = inputs_of(tile);
    View from = cut(p_.input, inputs);
    if (!in_place(from, dtype_)) {
      const View stage = staged(from, dtype_, scratch_[2]);
      copy(stage, std::exchange(from, stage));
    }
    const auto offset = [&](int64_t z, int64_t y, int64_t x) {
      return z * from.stride[kDepth] + y * from.stride[kHeight] + x * from.stride[kWidth];
    };
    Line line{.length = tile[kChannel].count};
    std::array<Range, 3> listed{Range{-1, 0}};
    const int64_t z = tile[kDepth].first;
    for (int64_t y = tile[kHeight].first; y < tile[kHeight].end(); ++y) {
      for (int64_t x = tile[kWidth].first; x < tile[kWidth].end(); ++x) {
        if (const std::array taps{depth.inside(z), height.inside(y), width.inside(x)};
            taps != listed) {
          list_taps(listed = taps, offset);
          line.taps = taps_;
          line.fallback = p_.index(taps[0].first * depth.dilation, taps[1].first * height.dilation,
                                   taps[2].first * width.dilation);
        }
        line.from =
            from.as<char>() + size_of(dtype_) * offset(depth.start(z) - inputs[kDepth].first,
                                                       height.start(y) - inputs[kHeight].first,
                                                       width.start(x) - inputs[kWidth].first);
        line.start = p_.index(depth.start(z), height.start(y), width.start(x));
        aim(line, 0, y - tile[kHeight].first, x - tile[kWidth].first);
        kernel_(line);
      }
    }
  }

  const Pooling& p_;
  const bool along_row_;
  const DType dtype_;
  const LineKernel kernel_;
  // Indices are seldom read before the backward pass, so they leave the cache sooner than values.
  const Stores stores_ = bytes_of(p_.indices) >= 12 << 20 ? Stores::kStreaming : Stores::kCached;
  std::array<Scratch, 3> scratch_;
  View values_, indices_;  // of the current tile
  std::vector<Tap> taps_;
  std::pair<Extents, Box> padded_{};
  Range listed_;  // the columns that lanes_ is for
  std::array<std::vector<int32_t>, 2> lanes_;
};

double core_seconds(const Pooling& p, bool along_row) {
  const auto tiling = tiling_of(p, along_row);
  const Extents& tile = tiling.tile;
  const int dim = along_row ? kWidth : kChannel;
  const double vectors = real(ceil_div(tile[dim], machine().lanes(p.input.dtype)));
  double seconds = real(p.output.elements()) / real(tile[dim]) *
                   (25 + vectors * (4 + 1.7 * real(p.taps()))) * kCycle;
  // Each tile is set up, and each row of its input is staged.
  seconds += 0.3e-6 * real(tiling.count());
  if (along_row) seconds += real(p.input.elements() / p.input.size[kWidth]) * 15 * kCycle;
  for (const View* view : {&p.input, &p.output, &p.indices}) {
    View volume = view->sliced(0, 0, 1);
    const View stage = laid_out(volume, along_row ? kPlanar : kInterleaved, nullptr, view->dtype);
    if (view->stride[dim] != 1 || (along_row && view == &p.input))
      seconds += real(view->size[0]) * copy_seconds(stage, volume);
    seconds += 0.7 * memory_seconds(bytes_of(*view));
  }
  return seconds;
}

template <bool kAlongRow>
Algorithm<MaxPoolProblem> algorithm(const char* name) {
  return {
      name,
      [](const MaxPoolProblem& problem) -> Refusal {
        if (problem.adaptive) return "the windows are adaptive";
        const Pooling p(problem);
        double padded = 1;
        for (int i = 0; i < 3; ++i)
          padded *= real(p.axes[i].span({0, p.output.size[i + 2]}).count + p.axes[i].inputs);
        if (padded > INT32_MAX) return "a plane is too large for 32-bit indices";
        if (kAlongRow && is_interleaved(p.input) && p.input.size[kChannel] >= 16)
          return "the channels already fill vectors";
        return !kAlongRow && p.input.size[kChannel] < 2 ? "there is one channel" : nullptr;
      },
      [](const MaxPoolProblem& p) { return 1e-6 + threaded(core_seconds(Pooling(p), kAlongRow)); },
      [](const MaxPoolProblem& problem) {
        const Pooling p(problem);
        const Tiling tiling = tiling_of(p, kAlongRow);
        const int64_t count = tiling.count();
        parallel(count, workers_for(core_seconds(p, kAlongRow)), [&](Tasks& tasks) {
          Worker worker(p, kAlongRow);
          for (int64_t task = 0; tasks.next(task);)
            worker.run(tiling[task], tiling[std::min(task + 1, count - 1)]);
          finish_streaming();
        });
      }};
}

}  // namespace

Algorithm<MaxPoolProblem> rows() { return algorithm<true>("rows"); }
Algorithm<MaxPoolProblem> channels() { return algorithm<false>("channels"); }

}  // namespace cliffless::max_pooling
