// Lanes run over groups, for convolutions with many groups of few channels. It suits channels-last
// tensors, and planar ones whose rows are too short to fill vectors.
#include <algorithm>
#include <vector>

#include "core/element.h"
#include "core/layout.h"
#include "core/parallel.h"
#include "ops/conv/algorithms.h"
#include "ops/conv/window.h"
#include "simd/copy.h"
#include "simd/gemm.h"
#include "simd/machine.h"

namespace cliffless::convolution {
namespace {

// A task is one block for a range of groups.
struct Plan {
  Blocks blocks;
  Split groups;
  int64_t width;  // the groups of a task, in whole vectors
  int workers;
  WindowLayout window;

  explicit Plan(const Correlation& c) {
    const DType dtype = compute_dtype(c.input.dtype);
    const int64_t lanes = machine().lanes(dtype);
    workers = workers_for(2 * multiply_add_seconds(c.multiply_adds(), dtype) +
                          memory_seconds(bytes_of(c.input) + bytes_of(c.output)));
    // Runs in memory should be long: along the groups if they are adjacent, else along the rows.
    const bool adjacent = fastest_dim(c.input) <= kChannel;
    groups = Split::even(c.groups(), adjacent ? 8 * lanes : lanes, lanes);
    width = round_up(groups.step, lanes);
    const int64_t step = c.axes[1].stride * c.axes[2].stride;
    int64_t positions = machine().l2_bytes / 8 / size_of(dtype) / (width * c.in_channels() * step);
    if (workers > 1) {
      positions = std::min(positions, c.positions() / ceil_div(4 * workers, groups.pieces()));
    }
    blocks = Blocks::of(c, std::max<int64_t>(positions, 64), 2 * c.axes[1].taps);
    window = WindowLayout(c.input, c.axes, WindowOrder::kGroupsLast, blocks[0], groups.step,
                          c.in_channels());
  }

  int64_t tasks() const { return blocks.count() * groups.pieces(); }

  double seconds(const Correlation& c) const {
    const DType dtype = window.shape.dtype;
    const View output = block_of(c.output, blocks[0], groups[0], {0, 1});
    double channel =
        multiply_columns_seconds(blocks[0].positions(), width, c.in_channels() * c.taps(), dtype);
    if (!row_pitch(output, dtype, kGroup)) {
      channel += copy_seconds(output, as_rows(output, nullptr, dtype, kGroup, width));
    }
    const double task = real(c.out_channels()) * channel + window.seconds();
    const double memory = memory_seconds(bytes_of(c.input) + bytes_of(c.output));
    return real(ceil_div(tasks(), workers)) * task +
           (0.7 * memory + real(c.weight.elements()) * 0.5 * kCycle) / workers +
           (workers > 1 ? 3e-6 : 1e-6);
  }
};

template <class T>
void run_as(const Correlation& c) {
  const Plan plan(c);
  const int64_t depth = c.in_channels() * c.taps();
  std::vector<int64_t> depths;
  list_offsets(plan.window.taps(c.in_channels()), depths);

  parallel(plan.tasks(), plan.workers, [&](Tasks& tasks) {
    Window window(plan.window);
    const Workspace<T> weights(c.out_channels() * (depth + 1) * plan.width);
    T* const bias = weights.data() + c.out_channels() * depth * plan.width;
    const Workspace<T> scratch(plan.blocks[0].positions() * plan.width);
    std::vector<int64_t> rows;
    Range packed;

    for (int64_t task = 0; tasks.next(task);) {
      const Block block = plan.blocks.take(task);
      const Range groups = plan.groups[task];
      if (std::exchange(packed, groups) != groups) {
        const auto mine = [&](const View& v) {
          return v.sliced(kGroup, groups.first, groups.count);
        };
        pack_panels(weights.data(),
                    permuted(mine(c.weight), {kOut, kIn, kDepth, kHeight, kWidth, kGroup}),
                    plan.width);
        if (c.bias.present()) pack_panels(bias, permuted(mine(c.bias), {kOut, kGroup}), plan.width);
      }
      window.fill(block, groups, {0, c.in_channels()});
      list_offsets(plan.window.outputs(block), rows);

      for (int64_t out = 0; out < c.out_channels(); ++out) {
        const View output = block_of(c.output, block, groups, {out, 1});
        const std::optional<int64_t> pitch = row_pitch(output, kDTypeOf<T>, kGroup);
        Product<T> product{block.positions(), groups.count};
        product.sums = {pitch ? output.as<T>() : scratch.data(), pitch.value_or(plan.width)};
        if (c.bias.present()) product.addend = {bias + out * plan.width, 0, 1};
        for (int64_t k = 0; k < depth; k += kProductDepth) {
          product.depth = std::min(kProductDepth, depth - k);
          product.a = {window.data<T>(), rows.data(), depths.data() + k};
          product.b = {weights.data() + (out * depth + k) * plan.width, plan.width};
          multiply_columns(product);
          product.accumulate();
        }
        if (!pitch) copy(output, as_rows(output, scratch.data(), kDTypeOf<T>, kGroup, plan.width));
      }
    }
  });
}

}  // namespace

Method depthwise() {
  return {"depthwise", &refuse_unless_depthwise,
          [](const Correlation& c) { return Plan(c).seconds(c); },
          [](const Correlation& c) {
            c.input.dtype == DType::kFloat64 ? run_as<double>(c) : run_as<float>(c);
          }};
}

}  // namespace cliffless::convolution
