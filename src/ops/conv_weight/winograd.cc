// Within a tile, the weight's gradient is the correlation of the inputs with the output's gradient.
// So the forward pass's transforms serve with taps and outputs exchanged, and each point's product
// sums over tiles.
#include <algorithm>
#include <atomic>
#include <cmath>
#include <vector>

#include "core/element.h"
#include "core/parallel.h"
#include "engines/multiply/product.h"
#include "ops/conv/problem.h"
#include "ops/conv/winograd_exactness.h"
#include "ops/conv/winograd_range.h"
#include "ops/conv/winograd_tiles.h"
#include "ops/conv_weight/partition.h"
#include "simd/machine.h"

namespace cliffless::convolution::weight {
namespace {

// The most that the sums at the points may exceed the taps that they add up to, in the mean. They
// are about alike in size, unless a huge input meets only gradients of zero, as a masked fill value
// does.
constexpr double kMostCancellation = 12;

struct Plan : Partition {
  CellGrid tiling;
  int64_t width;  // of a panel
  WindowLayout inputs, gradients;

  Plan(const Correlation& c, int points) : tiling(c, points) {
    workers = workers_for(c.arithmetic_seconds() / 2);
    width = panel_width(c.out_channels(), c.input.dtype);
    blocks = tiling.blocks(128);
    groups = {c.groups(), 1};
    outs = Split::even(c.out_channels(), 256, width);
    channels = Split::even(c.in_channels(), std::max<int64_t>(256 / c.axes[0].taps, 16), 16);
    balance(16);
    const Block padded = tiling.padded(blocks[0]);
    inputs = tile_window(c.input, c.axes, padded, channels.step);
    gradients = {c.output,
                 output_axes(c),
                 WindowOrder::kChannelsLast,
                 padded,
                 1,
                 std::min(width, c.out_channels())};
  }

  double seconds(const Correlation& c) const {
    const int64_t tiles = tiling.tiles(blocks[0]);
    const int64_t rows = channels.step * c.axes[0].taps;
    const double slices = real(inputs.spans[0].extent) / real(blocks.spatial[0].step);
    const double transforms = real(tiles) * (slices * tiling.transform_seconds(channels.step) +
                                             tiling.transform_seconds(outs.step));
    const double copies =
        real(channels.step) / real(inputs.shape.size[kChannel]) * inputs.seconds() +
        real(ceil_div(outs.step, width)) * gradients.seconds();
    const double products =
        real(tiling.points()) * multiply_seconds(rows, outs.step, tiles, c.input.dtype);
    return Partition::seconds(c, 1.1 * (transforms + copies + products),
                              2 * real(rows) * tiling.transform_seconds(outs.step));
  }
};

template <class T>
class Worker {
 public:
  Worker(const Correlation& c, const Plan& plan)
      : c_(c),
        plan_(plan),
        tiling_(plan.tiling),
        inputs_(tiling_, plan.inputs, plan.blocks[0], plan.channels.step),
        window_(plan.gradients),
        filter_(Stage::kFilter, exchanged(tiling_.axes())),
        output_(Stage::kOutput, exchanged(tiling_.axes())),
        gradient_pitch_(spread_pitch(tiling_.tiles(plan.blocks[0]) * plan.width, kDType)),
        sum_pitch_(spread_pitch(plan.channels.step * c.axes[0].taps * plan.width, kDType)),
        gradients_(tiling_.points() * gradient_pitch_),
        sums_(ceil_div(plan.outs.step, plan.width) * tiling_.points() * sum_pitch_),
        taps_(plan.channels.step * c.taps() * plan.width) {}

  // Returns false if a result is not finite, or is mostly rounding errors.
  bool run(const Partition::Task& task, const Totals<T>& totals) {
    const Range slice = plan_.slices[task.slice];
    const Split panels{task.outs.count, plan_.width};
    for (int64_t i = slice.first; i < slice.end(); ++i) {
      const Block cells = plan_.blocks[i];
      inputs_.transform(cells, task.groups.first, task.channels);
      for (int64_t p = 0; p < panels.pieces(); ++p) {
        Partition::Task part = task;
        part.outs = {task.outs.first + panels[p].first, panels[p].count};
        T* const sums = sums_.data() + p * tiling_.points() * sum_pitch_;
        transform_gradients(cells, part);
        multiply_points(part, sums, i == slice.first);
        if (i + 1 == slice.end() && !write_taps(part, sums, totals)) return false;
      }
    }
    return true;
  }

 private:
  static constexpr DType kDType = kDTypeOf<T>;

  static std::array<Filtering, 2> exchanged(std::array<Filtering, 2> axes) {
    for (Filtering& axis : axes) axis.taps = axis.outputs();
    return axes;
  }

  static int64_t whole_vectors(Range outs) { return round_up(outs.count, machine().lanes(kDType)); }

  void transform_gradients(const Block& cells, const Partition::Task& part) {
    const View& pixels = plan_.gradients.shape;
    window_.fill(tiling_.padded(cells), part.groups, part.outs);
    tiling_.list_corners(cells, cells.spatial[0].count, pixels, corners_);
    Grid<T> to{gradients_.data(), tiling_.axes()[1].points * gradient_pitch_, gradient_pitch_};
    for (const int64_t corner : corners_) {
      filter_(tiling_.grid(window_.data<T>() + corner, pixels), to, whole_vectors(part.outs));
      to.data += plan_.width;
    }
  }

  void multiply_points(const Partition::Task& part, T* sums, bool first) {
    Product<T> product{std::ssize(inputs_.terms()), whole_vectors(part.outs), std::ssize(corners_)};
    for (int64_t point = 0; point < tiling_.points(); ++point) {
      const int64_t next = (point + 1) % tiling_.points();
      product.a = {inputs_.point(point), inputs_.terms().data(), inputs_.tiles().data()};
      product.b = {&gradients_[point * gradient_pitch_], plan_.width, plan_.width, 0};
      product.sums = {sums + point * sum_pitch_, plan_.width};
      if (!first) product.accumulate();
      product.ahead = {
          inputs_.ahead(next, {0, part.channels.count}),
          Ahead::range(&gradients_[next * gradient_pitch_], gradient_pitch_ * sizeof(T))};
      multiply(product);
    }
  }

  bool write_taps(const Partition::Task& part, const T* sums, const Totals<T>& totals) const {
    const auto& [depth, height, width] = c_.axes;
    const int64_t line = width.taps * plan_.width;
    const int64_t plane = height.taps * line;
    const std::array points{tiling_.axes()[0].points, tiling_.axes()[1].points};
    const std::array taps{tiling_.axes()[0].taps, tiling_.axes()[1].taps};
    const auto most =
        static_cast<T>(kMostCancellation * real(tiling_.points()) / (taps[0] * taps[1]));
    const RangeCheck<T> range(std::max(points[0], points[1]), part.outs.count);
    // Channels with a tap that is far below the others, less those without. One rarely active
    // channel may have such a tap. If most do, the tap is a sum of zeros.
    int64_t uneven = 0;
    for (int64_t k = 0; k < part.channels.count * depth.taps; ++k) {
      const Grid<const T> from{sums + k * plan_.width, points[1] * sum_pitch_, sum_pitch_};
      const T total =
          output_(from, {&taps_[k * plane], line, plan_.width}, whole_vectors(part.outs));
      if (!std::isfinite(total) || range.total(from, points) > most * total) return false;
      if (total > 0)
        uneven += range.passes({&taps_[k * plane], line, plan_.width}, taps, total) ? -1 : 1;
    }
    if (uneven > 0) return false;
    totals.put(part, taps_.data(), 1, plan_.width);
    return true;
  }

  const Correlation& c_;
  const Plan& plan_;
  const CellGrid& tiling_;
  InputTiles<T> inputs_;
  Window window_;
  const Transform<T> filter_, output_;
  const int64_t gradient_pitch_, sum_pitch_;  // between points
  const Workspace<T> gradients_, sums_, taps_;
  std::vector<int64_t> corners_;
};

template <class T>
void run_as(const Correlation& c, int points) {
  if (are_whole(c.output) && are_whole(c.input)) return gemm().run(c);
  const Plan plan(c, points);
  const Totals<T> totals(c, plan);
  std::atomic<bool> sound = true;
  parallel(plan.tasks(), plan.workers, [&](Tasks& tasks) {
    Worker<T> worker(c, plan);
    for (int64_t number = 0; sound && tasks.next(number);) {
      if (!worker.run(plan.task(number), totals)) sound = false;
    }
  });
  // The transforms spread an inf, a NaN or a huge value's rounding error over all taps.
  sound ? totals.finish() : gemm().run(c);
}

}  // namespace

template <int kPoints>
Method winograd() {
  return planned<Plan, &run_as<float>, &run_as<double>, kPoints>(
      winograd_name(kPoints), [](const Correlation& c) { return refuse_winograd(c, kPoints); },
      /*is_local=*/false);
}

template Method winograd<4>();
template Method winograd<6>();

}  // namespace cliffless::convolution::weight
