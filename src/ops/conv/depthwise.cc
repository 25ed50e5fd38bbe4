// Lanes run over groups, for convolutions with many groups of few channels. It suits channels-last
// tensors, and planar ones whose rows are too short to fill vectors.
#include <algorithm>
#include <vector>

#include "core/element.h"
#include "core/layout.h"
#include "core/parallel.h"
#include "engines/move/copy.h"
#include "engines/multiply/product.h"
#include "ops/conv/problem.h"
#include "ops/conv/window.h"
#include "simd/machine.h"

namespace cliffless::convolution {
namespace {

// The outputs that read no padding.
Block interior_of(const Correlation& c) {
  Block block{{0, c.batch()}, {}};
  for (int i = 0; i < 3; ++i) {
    const Axis& axis = c.axes[i];
    block.spatial[i] = axis.inside(axis.inside({0, axis.out}, 0), axis.taps - 1);
  }
  return block;
}

bool readable_in_place(const Correlation& c) {
  return size_of(c.input.dtype) > 2 && c.input.stride[kGroup] == 1;
}

// A window would cost a third of the time with 3x3 taps. So a large channels-last problem is taken
// as an interior, read in place, and a border on each side.
void for_each_part(const Correlation& c, FunctionRef<void(const Correlation&)> visit) {
  const Block interior = interior_of(c);
  if (!readable_in_place(c) || 4 * interior.positions() < 3 * c.positions() ||
      c.output.elements() < 1 << 17 || interior.spatial[2].count < 18) {
    return visit(c);
  }
  const auto visit_block = [&](const Block& block) {
    if (block.positions() > 0) visit(part_of(c, block, {0, c.groups()}, {0, c.out_channels()}));
  };
  Block rest{interior.batch, {{{0, c.axes[0].out}, {0, c.axes[1].out}, {0, c.axes[2].out}}}};
  for (int i = 0; i < 3; ++i) {
    const Range inner = interior.spatial[i];
    for (const Range side : {Range{0, inner.first}, {inner.end(), c.axes[i].out - inner.end()}}) {
      rest.spatial[i] = side;
      visit_block(rest);
    }
    rest.spatial[i] = inner;
  }
  visit_block(interior);
}

// A task is one block for a range of groups.
struct Plan {
  bool in_place;
  Blocks blocks;
  Split groups;
  int64_t width;  // the groups of a task, in whole vectors
  int workers;
  WindowLayout window;  // in place, this describes the input itself

  explicit Plan(const Correlation& c)
      : in_place(readable_in_place(c) && interior_of(c).positions() == c.positions()) {
    const DType dtype = compute_dtype(c.input.dtype);
    const int64_t lanes = machine().lanes(dtype);
    workers = workers_for(2 * c.arithmetic_seconds() + memory_seconds(c.activation_bytes()));
    // Runs in memory should be long: along the groups if they are adjacent, else along the rows.
    const bool adjacent = fastest_dim(c.input) <= kChannel;
    groups = Split::even(c.groups(), in_place ? 1024 : adjacent ? 8 * lanes : lanes, lanes);
    width = round_up(groups.step, lanes);
    const int64_t step = c.axes[1].stride * c.axes[2].stride;
    int64_t positions = machine().l2_bytes / 8 / size_of(dtype) / (width * c.in_channels() * step);
    if (workers > 1) {
      positions = std::min(positions, c.positions() / ceil_div(4 * workers, groups.pieces()));
    }
    blocks = in_place && c.axes[2].out >= 18
                 ? Blocks::of(c, std::min<int64_t>(c.axes[2].out, 1024))
                 : Blocks::of(c, std::max<int64_t>(positions, 64), 2 * c.axes[1].taps);
    window = in_place ? WindowLayout(c.input, c.axes)
                      : WindowLayout(c.input, c.axes, WindowOrder::kGroupsLast, blocks[0],
                                     groups.step, c.in_channels());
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
    const double task = real(c.out_channels()) * channel + (in_place ? 0 : window.seconds());
    const double memory =
        memory_seconds(bytes_of(c.output) * (1 + real(c.in_channels()) / real(c.out_channels())));
    return real(ceil_div(tasks(), workers)) * task +
           (0.7 * memory + real(c.weight.elements()) * 0.5 * kCycle) / workers +
           (workers > 1 ? 3e-6 : 1e-6);
  }
};

// The input and the output that the row below a block is the first to touch.
std::array<Ahead, 3> next_row(const Correlation& c, Block block, Range groups) {
  if (++block.spatial[1].first == c.axes[1].out) return {};
  const View input = input_of(c, block, groups, {0, c.in_channels()});
  return {Ahead::of(input.sliced(kHeight, input.size[kHeight] - 1, 1)
                        .sliced(kDepth, input.size[kDepth] - 1, 1)),
          Ahead::of(block_of(c.output, block, groups, {0, c.out_channels()}))};
}

template <class T>
void run_as(const Correlation& c) {
  const Plan plan(c);
  const int64_t depth = c.in_channels() * c.taps();
  const bool prefetches = outgrows_l2(c, 2 * plan.workers);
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
      const T* input = window.data<T>();
      if (plan.in_place) {
        input = input_of(c, block, groups, {0, c.in_channels()}).as<T>();
      } else {
        window.fill(block, groups, {0, c.in_channels()});
      }
      list_offsets(plan.window.outputs(block), rows);

      for (int64_t out = 0; out < c.out_channels(); ++out) {
        const View output = block_of(c.output, block, groups, {out, 1});
        const std::optional<int64_t> pitch = row_pitch(output, kDTypeOf<T>, kGroup);
        Product<T> product{block.positions(), groups.count};
        product.sums = {pitch ? output.as<T>() : scratch.data(), pitch.value_or(plan.width)};
        if (plan.in_place && prefetches && block.positions() == block.spatial[2].count) {
          product.ahead = next_row(c, block, groups);
        }
        if (c.bias.present()) product.addend = {bias + out * plan.width, 0, 1};
        for (int64_t k = 0, most = multiplier(kDTypeOf<T>).depth; k < depth; k += most) {
          product.depth = std::min(most, depth - k);
          product.a = {input, rows.data(), depths.data() + k};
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
          [](const Correlation& c) {
            double seconds = 0;
            for_each_part(c, [&](const Correlation& part) { seconds += Plan(part).seconds(part); });
            return seconds;
          },
          [](const Correlation& c) {
            for_each_part(c, [](const Correlation& part) {
              part.input.dtype == DType::kFloat64 ? run_as<double>(part) : run_as<float>(part);
            });
          }};
}

}  // namespace cliffless::convolution
