#include "ops/conv/direct_plan.h"

#include <algorithm>

#include "core/element.h"
#include "core/layout.h"
#include "core/parallel.h"
#include "select/op.h"
#include "simd/machine.h"

namespace cliffless::convolution {
namespace {

constexpr int64_t kMaxPatchBytes = 256 << 20;
constexpr double kCopyCallCycles = 200;

double estimate(const Correlation& c, const DirectPlan& plan, int64_t lanes) {
  const PatchLayout& layout = plan.layout;
  // A vector load, which straddles two cache lines, takes as long as two multiply-adds.
  const double outs = real(plan.outs.step);
  const double per_tap = std::max(outs * 0.55, 1.1 + outs * 0.1);
  const double multiply = layout.vectors(lanes) * (real(c.in_channels() * c.taps()) * per_tap +
                                                   real(plan.chunks.pieces()) * outs);
  const double move =
      real(c.in_channels()) * layout.pack_cycles(c, lanes) + outs * layout.unpack_cycles(c, lanes);
  const double calls = real(plan.chunks.pieces() * layout.planes() + 2) * kCopyCallCycles;
  const double task = real(plan.groups.step) * (multiply + move) + calls;

  const bool repack = !is_contiguous(c.weight) || size_of(c.weight.dtype) == 2;
  const double traffic =
      memory_seconds(c.activation_bytes() + bytes_of(c.weight) * (repack ? 4 : 1));
  // Copies that transpose wait for memory, where others overlap with it.
  const double exposed = c.input.stride[kWidth] == 1 && c.output.stride[kWidth] == 1 ? 0.6 : 1.5;
  return real(ceil_div(plan.tasks(), plan.workers)) * task * kCycle +
         exposed * traffic / plan.workers + (plan.workers > 1 ? 3e-6 : 1e-6);
}

DirectPlan plan_with(const Correlation& c, PatchOrder order) {
  const Machine& cpu = machine();
  const int64_t lanes = cpu.lanes(c.input.dtype);
  const int64_t element = size_of(compute_dtype(c.input.dtype));
  const int workers = workers_for(c.arithmetic_seconds() + memory_seconds(c.activation_bytes()));

  // With few channels, patch and sums fit L1. With many, a block is long enough to pay for
  // streaming the weights past it, and its sums fit L2.
  const int64_t budget = cpu.l1_bytes * 3 / 4 / element;
  int64_t positions = std::max(budget / (c.in_channels() + c.out_channels()), 32 * lanes);
  // Threads share out output channels only where each then still has many, as each packs the input.
  const bool wide = c.out_channels() >= int64_t{64} * workers;
  if (workers > 1 && !wide) {
    const int64_t blocks = ceil_div(int64_t{2} * workers, c.groups());
    positions = std::min(positions, std::max(ceil_div(c.positions(), blocks), 4 * lanes));
  }
  DirectPlan plan{PatchLayout(c, order, positions, lanes)};
  const PatchLayout& layout = plan.layout;
  plan.workers = workers;
  plan.sum_pitch = (ceil_div(layout.positions(), lanes) + 1) * lanes;

  int64_t out_pieces = ceil_div(c.out_channels() * plan.sum_pitch * element, cpu.l2_bytes / 2);
  const int64_t others = layout.count() * c.groups();
  if (others < int64_t{8} * workers) {
    const int64_t most = std::max(out_pieces, c.out_channels() / 12);
    while (out_pieces < most && others * out_pieces % workers != 0) ++out_pieces;
  }
  plan.outs = Split::into(c.out_channels(), out_pieces, 6);

  // The part of a chunk that one register tile reads stays in L1 for all output channels.
  const int64_t lines = layout.packing[0].planes * c.axes[1].taps * layout.packing[2].planes;
  const int64_t tile = lines * (5 * lanes + layout.packing[2].halo * layout.col_pitch);
  plan.chunks = Split::even(
      c.in_channels(), std::min(budget / tile, cpu.l2_bytes / 4 / element / layout.channel_pitch));

  const int64_t group = c.in_channels() * layout.channel_pitch + c.out_channels() * plan.sum_pitch;
  const bool whole_groups = plan.chunks.pieces() == 1 && plan.outs.pieces() == 1;
  // Groups that are adjacent in memory are transposed a vector's worth at a time.
  const int64_t least =
      c.input.stride[kGroup] < c.input.stride[kWidth] ? lanes / c.in_channels() : 1;
  const int64_t share = ceil_div(c.groups() * layout.count(), workers > 1 ? 4 * workers : 1);
  plan.groups =
      Split::even(c.groups(), whole_groups ? std::max(std::min(budget / group, share), least) : 1);

  // Not for data that is in L2 anyway, nor where a stride or dilation skips most of it.
  const int64_t reached = input_of(c, plan.task(0).block, {0, 1}, {0, 1}).elements();
  plan.prefetches = outgrows_l2(c, workers) && reached <= 2 * layout.channel_pitch;

  const bool fits = layout.channel_pitch * plan.groups.step < kMaxPatchBytes / element;
  plan.seconds = fits ? estimate(c, plan, lanes) : kNever;
  return plan;
}

}  // namespace

DirectPlan DirectPlan::best(const Correlation& c) {
  DirectPlan best = plan_with(c, PatchOrder::kRows);
  const auto consider = [&](PatchOrder order) {
    if (const DirectPlan plan = plan_with(c, order); plan.seconds < best.seconds) best = plan;
  };
  // The other orders pay only where the halo is a sizeable part of each row.
  if (best.layout.packing[2].halo * 16 > best.layout.padded_width()) {
    consider(PatchOrder::kUnfoldedRows);
    if (c.batch() >= machine().lanes(c.input.dtype)) consider(PatchOrder::kImages);
  }
  return best;
}

}  // namespace cliffless::convolution
