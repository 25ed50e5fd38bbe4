// The forward pass's implicit GEMM with its two offset tables swapped: the rows are channels and
// taps, and the sum runs over positions. Lanes run over output channels, or, for `depthwise`, over
// groups.
#include <algorithm>
#include <vector>

#include "core/element.h"
#include "core/layout.h"
#include "core/parallel.h"
#include "engines/multiply/product.h"
#include "ops/conv/problem.h"
#include "ops/conv/window.h"
#include "ops/conv_weight/partition.h"
#include "simd/machine.h"

namespace cliffless::convolution::weight {
namespace {

// A block's gradients, as pack_panels() takes them: positions, then the lanes' dimension.
View gradients_of(const Correlation& c, const Block& block, Range groups, Range outs, int lanes) {
  return permuted(block_of(c.output, block, groups, outs),
                  {kBatch, kDepth, kHeight, kWidth, lanes});
}

struct Plan : Partition {
  int lanes;  // the dimension that they run over: kChannel or kGroup
  int64_t width;
  int64_t pitch;  // between the rows of sums
  WindowLayout window;

  Plan(const Correlation& c, int lanes_dim) : lanes(lanes_dim) {
    const DType dtype = compute_dtype(c.input.dtype);
    const int64_t vector = machine().lanes(dtype);
    const int64_t budget = machine().l2_bytes / 4 / size_of(dtype);
    workers = workers_for(c.arithmetic_seconds() + memory_seconds(c.activation_bytes()));
    const int64_t depth = multiplier(dtype).depth;
    blocks = Blocks::of(c, depth, std::min<int64_t>(2 * c.axes[1].taps - 1, 8));
    const int64_t pixels =
        WindowLayout(c.input, c.axes, WindowOrder::kPlanar, blocks[0], 1, 1).elements;
    WindowOrder order = WindowOrder::kGroupsLast;
    if (lanes == kGroup) {
      groups = Split::even(c.groups(), (fastest_dim(c.input) <= kChannel ? 4 : 1) * vector, vector);
      outs = {c.out_channels(), c.out_channels()};
      channels = {c.in_channels(), c.in_channels()};
      pitch = width = round_up(groups.step, vector);
    } else {
      groups = {c.groups(), 1};
      width = panel_width(c.out_channels(), dtype);
      outs = Split::even(c.out_channels(), std::max(budget / depth / width, int64_t{1}) * width,
                         width);
      pitch = spread_pitch(outs.step, dtype);
      const int64_t most = budget / std::max(pitch * c.taps(), pixels);
      channels = Split::even(c.in_channels(), most, most >= 16 ? 16 : 1);
      order = c.input.stride[kChannel] == 1 && channels.step >= 8 ? WindowOrder::kChannelsLast
                                                                  : WindowOrder::kPlanar;
    }
    balance(16);
    window = WindowLayout(c.input, c.axes, order, blocks[0], groups.step, channels.step);
  }

  double seconds(const Correlation& c) const {
    const DType dtype = window.shape.dtype;
    const int64_t rows = channels.step * c.taps();
    const int64_t depth = blocks[0].positions();
    const double packing = pack_seconds(gradients_of(c, blocks[0], groups[0], outs[0], lanes));
    const double products =
        lanes == kGroup
            ? real(outs.step) * (multiply_columns_seconds(rows, width, depth, dtype) + packing)
            : multiply_seconds(rows, outs.step, depth, dtype) + packing;
    return Partition::seconds(c, products + window.seconds() + real(depth) * kCycle,
                              real(rows * outs.step * groups.step) * 0.3 * kCycle);
  }
};

template <class T>
void run_as(const Correlation& c, int lanes) {
  const Plan plan(c, lanes);
  const Totals<T> totals(c, plan);
  const bool by_groups = lanes == kGroup;
  parallel(plan.tasks(), plan.workers, [&](Tasks& tasks) {
    Window window(plan.window);
    const int64_t matrix = plan.channels.step * c.taps() * plan.pitch;
    const Workspace<T> sums(matrix * (by_groups ? plan.outs.step : 1));
    const Workspace<T> gradients(plan.blocks[0].positions() *
                                 (by_groups ? plan.width : round_up(plan.outs.step, plan.width)));
    std::vector<int64_t> terms, positions;
    list_offsets(plan.window.taps(plan.channels.step), terms);

    for (int64_t number = 0; tasks.next(number);) {
      const Partition::Task task = plan.task(number);
      const Range slice = plan.slices[task.slice];
      for (int64_t i = slice.first; i < slice.end(); ++i) {
        const Block block = plan.blocks[i];
        window.fill(block, task.groups, task.channels);
        list_offsets(plan.window.outputs(block), positions);
        Product<T> product{task.channels.count * c.taps(),
                           by_groups ? task.groups.count : task.outs.count, block.positions()};
        product.a = {window.data<T>(), terms.data(), positions.data()};
        product.b = {gradients.data(), plan.width, plan.width, block.positions() * plan.width};
        if (i + 1 < slice.end() && outgrows_l2(c, plan.workers)) {
          product.ahead = {
              Ahead::of(input_of(c, plan.blocks[i + 1], task.groups, task.channels)),
              Ahead::of(block_of(c.output, plan.blocks[i + 1], task.groups, task.outs))};
        }
        for (int64_t out = 0; out < (by_groups ? task.outs.count : 1); ++out) {
          const Range outs = by_groups ? Range{out, 1} : task.outs;
          pack_panels(gradients.data(), gradients_of(c, block, task.groups, outs, lanes),
                      plan.width);
          product.sums = {sums.data() + out * matrix, plan.pitch};
          if (i > slice.first) product.accumulate();
          by_groups ? multiply_columns(product) : multiply(product);
        }
      }
      totals.put(task, sums.data(), by_groups ? matrix : 1, plan.pitch);
    }
  });
  totals.finish();
}

}  // namespace

Method gemm() {
  return planned<Plan, &run_as<float>, &run_as<double>, kChannel>("gemm", &refuse_huge_kernel);
}

Method depthwise() {
  return planned<Plan, &run_as<float>, &run_as<double>, kGroup>("depthwise",
                                                                &refuse_unless_depthwise);
}

}  // namespace cliffless::convolution::weight
