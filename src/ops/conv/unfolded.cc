// Lanes run over the positions of a planar output. A block of the input is unfolded into L2, and
// the weights pass it where they lie, so they are never packed. That pays where each weight is used
// only a few hundred times: on small maps at a small batch.
#include <algorithm>
#include <cstring>
#include <vector>

#include "core/element.h"
#include "core/layout.h"
#include "core/parallel.h"
#include "engines/move/dense.h"
#include "engines/multiply/product.h"
#include "ops/conv/block.h"
#include "ops/conv/problem.h"
#include "simd/machine.h"

namespace cliffless::convolution {
namespace {

// A task is one block of one image and group, for a range of output channels. A product takes a
// chunk of the input channels.
struct Plan {
  Blocks blocks;
  Split outs, chunks;
  int64_t pitch;  // of the unfolded rows, of which each channel and tap has one
  bool resident;  // a worker keeps all chunks of its block unfolded
  int workers;

  explicit Plan(const Correlation& c) {
    const DType dtype = c.input.dtype;
    workers = workers_for(c.arithmetic_seconds() +
                          memory_seconds(c.activation_bytes() + bytes_of(c.weight)));
    const Multiplier& tile = multiplier(dtype);
    const int64_t most = tile.depth / c.taps();
    chunks = Split::even(c.in_channels(), most >= 16 ? most / 16 * 16 : most, most >= 16 ? 16 : 1);
    // The unfolded rows share L2 with the sums, which each chunk reads again.
    const int64_t rows = chunks.step * c.taps() + std::min<int64_t>(c.out_channels(), 256);
    const int64_t positions = machine().l2_bytes * 2 / 3 / size_of(dtype) / rows;
    blocks = Blocks::of(c, std::min({positions, c.positions() / c.batch(), int64_t{1024}}));
    pitch = spread_pitch(blocks[0].positions(), dtype);
    const int64_t others = c.groups() * blocks.count();
    int64_t pieces = 1;
    while (others < 8 * int64_t{workers} && others * pieces % workers != 0) ++pieces;
    outs = Split::into(c.out_channels(), pieces, tile.rows);
    // Short tasks then cost nothing, and a core that is ahead can help.
    resident = others < 8 * int64_t{workers} &&
               c.in_channels() * c.taps() * pitch * size_of(dtype) <= machine().l2_bytes * 2 / 3;
    if (resident) outs.step = Split::even(outs.step, tile.strip(), tile.rows).step;
  }

  int64_t tasks(const Correlation& c) const { return c.groups() * blocks.count() * outs.pieces(); }

  double seconds(const Correlation& c) const {
    const DType dtype = c.input.dtype;
    const Block block = blocks[0];
    const int64_t depth = c.in_channels() * c.taps();
    const int64_t cols = block.spatial[2].count;
    const double vectors = real(ceil_div(cols, machine().lanes(dtype)));
    const int64_t step = c.axes[2].stride * c.input.stride[kWidth];
    const double row = 3 + (step == 1 ? 2 * vectors : step == 2 ? 3 * vectors : 1.5 * real(cols));
    const double unfolding = real(depth) * (real(block.positions()) / real(cols) * row + 20) +
                             200 * real(c.taps() * chunks.pieces());
    const double task = multiply_seconds(outs.step, block.positions(), depth, dtype,
                                         /*dense_rows=*/is_contiguous(weights(c, 0, {0, 1})));
    const double rounds = resident ? real(tasks(c)) / workers : real(ceil_div(tasks(c), workers));
    const double unfoldings =
        resident ? real(ceil_div(c.groups() * blocks.count(), workers)) : rounds;
    const double memory = memory_seconds(c.activation_bytes()) +
                          0.3 * memory_seconds(bytes_of(c.weight)) * real(blocks.count());
    return rounds * task + unfoldings * unfolding * kCycle + memory / workers + 3e-6;
  }

  // Out, in, and the three axes of taps.
  static View weights(const Correlation& c, int64_t group, Range outs) {
    return permuted(filters_of(c.weight, {group, 1}, outs), {kOut, kIn, kDepth, kHeight, kWidth});
  }
};

template <class T>
class Worker {
 public:
  Worker(const Correlation& c, const Plan& plan, const T* bias)
      : c_(c),
        plan_(plan),
        bias_(bias),
        elements_((plan.resident ? c.in_channels() : plan.chunks.step) * c.taps() * plan.pitch),
        unfolded_(elements_),
        rows_(multiples(multiplier(kDTypeOf<T>).strip(), c.weight.stride[kOut])) {
    const View row = Plan::weights(c, 0, {0, 1}).sliced(1, 0, plan.chunks.step);
    list_offsets(row, depths_);
    dense_rows_ = is_contiguous(row);
  }

  void run(int64_t task) {
    const Range outs = plan_.outs.take(task);
    const bool is_unfolded = std::exchange(block_, task) == task && plan_.resident;
    const Block block = plan_.blocks.take(task);
    const int64_t group = task;
    const int64_t width = panel_width(block.positions(), kDTypeOf<T>);
    const Split strips{outs.count, std::ssize(rows_)};
    const int64_t chunks = plan_.chunks.pieces();
    // A strip's, from output channel `out` on.
    const auto weights = [&](int64_t chunk, int64_t out) {
      const auto [first, count] = plan_.chunks[chunk];
      const Range strip{out, std::min({strips.step, outs.count, c_.out_channels() - out})};
      return Plan::weights(c_, group, strip).sliced(1, first, count);
    };
    clear_padding(block);
    for (int64_t i = 0; i < chunks; ++i) {
      T* const unfolded =
          unfolded_.data() + (plan_.resident ? plan_.chunks[i].first * c_.taps() * plan_.pitch : 0);
      if (!is_unfolded) unfold(unfolded, block, group, plan_.chunks[i]);
      const Ahead input = i + 1 < chunks && !is_unfolded
                              ? Ahead::of(input_of(c_, block, {group, 1}, plan_.chunks[i + 1]))
                              : Ahead{};
      for (int64_t s = 0; s < strips.pieces(); ++s) {
        const Range strip{outs.first + strips[s].first, strips[s].count};
        const View output = block_of(c_.output, block, {group, 1}, strip);
        Product<T> product{strip.count, block.positions(), plan_.chunks[i].count * c_.taps()};
        product.a = {weights(i, strip.first).template as<T>(), rows_.data(), depths_.data(),
                     dense_rows_};
        product.b = {unfolded, plan_.pitch, width, width};
        product.sums = {output.as<T>(), output.stride[kChannel]};
        if (i > 0) {
          product.accumulate();
        } else if (bias_ != nullptr) {
          product.addend = {bias_ + group * c_.out_channels() + strip.first, 1, 0};
        }
        // After the last strip come the next chunk, and mostly the task with the next number.
        if (strip.end() == outs.end() && i + 1 < chunks) {
          product.ahead[0] = Ahead::of(weights(i + 1, outs.first));
        } else if (strip.end() < c_.out_channels()) {
          product.ahead[0] = Ahead::of(weights(strip.end() < outs.end() ? i : 0, strip.end()));
        }
        product.ahead[1] = input.share(s, strips.pieces());
        multiply(product);
      }
    }
  }

 private:
  // Unfolding writes only what is inside the input, so zeros last while the padding stays put.
  void clear_padding(const Block& block) {
    const std::array padding = padding_of(c_.axes, block);
    if (std::exchange(padding_, padding) != padding)
      std::memset(unfolded_.data(), 0, elements_ * sizeof(T));
  }

  void unfold(T* to, const Block& block, int64_t group, Range channels) const {
    View rows = contiguous_like(block_of(c_.output, block, {group, 1}, {0, channels.count}), to,
                                kDTypeOf<T>);
    rows.stride[kChannel] = c_.taps() * plan_.pitch;
    std::array<Runs, 3> runs;
    int64_t pitch = plan_.pitch;
    for (int i = 2; i >= 0; pitch *= runs[i--].count)
      runs[i] = {c_.axes[i], block.spatial[i], c_.axes[i].taps, pitch};
    copy_runs(rows, c_.input, block.batch, {group, 1}, channels, runs);
  }

  const Correlation& c_;
  const Plan& plan_;
  const T* const bias_;
  const int64_t elements_;
  const Workspace<T> unfolded_;
  const std::vector<int64_t> rows_;
  std::vector<int64_t> depths_;
  bool dense_rows_;
  int64_t block_ = -1;  // the number of the last task's block and group
  std::array<Padding, 3> padding_{};
};

template <class T>
void run_as(const Correlation& c) {
  const Plan plan(c);
  const Dense<T> bias(c.bias);
  parallel(plan.tasks(c), plan.workers, [&](Tasks& tasks) {
    Worker<T> worker(c, plan, bias.data());
    for (int64_t task = 0; tasks.next(task);) worker.run(task);
  });
}

Refusal refuse(const Correlation& c) {
  if (c.input.dtype != compute_dtype(c.input.dtype)) return "the dtype has 16 bits";
  if (c.out_channels() < 4) return "a group has fewer than 4 output channels";
  if (c.taps() > multiplier(c.input.dtype).depth) return "the kernel has too many taps";
  const View plane = permuted(c.output, {kDepth, kHeight, kWidth});
  return is_contiguous(plane) ? nullptr : "the output's planes are not contiguous";
}

}  // namespace

Method unfolded() { return planned<Plan, &run_as<float>, &run_as<double>>("unfolded", &refuse); }

}  // namespace cliffless::convolution
