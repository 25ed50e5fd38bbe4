// Implicit GEMM: lanes run over output channels, and the input is broadcast from a window through
// offset tables, so it is never unfolded. Any stride, dilation and size of map fills the lanes.
#include <algorithm>
#include <vector>

#include "core/element.h"
#include "core/parallel.h"
#include "engines/move/copy.h"
#include "engines/move/dense.h"
#include "engines/multiply/product.h"
#include "ops/conv/problem.h"
#include "ops/conv/window.h"
#include "simd/machine.h"

namespace cliffless::convolution {
namespace {

// A task is one block of one group, for a range of output channels. A window holds a slab of the
// input channels, and a product takes a chunk of those.
struct Plan {
  Blocks blocks;
  Split outs, slabs;
  int64_t chunk;
  int64_t width;        // of a panel
  bool shares_weights;  // packed once for all tasks, rather than by each
  int workers;
  WindowLayout window;

  explicit Plan(const Correlation& c);

  int64_t tasks(const Correlation& c) const { return c.groups() * blocks.count() * outs.pieces(); }
  double seconds(const Correlation& c) const;
};

Plan::Plan(const Correlation& c) {
  const DType dtype = compute_dtype(c.input.dtype);
  const int64_t budget = machine().l2_bytes / 4 / size_of(dtype);
  workers = workers_for(c.arithmetic_seconds() +
                        memory_seconds(c.activation_bytes() + bytes_of(c.weight)));
  width = panel_width(c.out_channels(), dtype);
  const int64_t panels = ceil_div(c.out_channels(), width);

  // Each worker reads all of one operand, and a share of the other. Where the weights are the
  // larger one, and a panel's sums for all positions fit in L2, the workers share out the panels.
  int64_t positions = std::max<int64_t>(256, 4096 / c.in_channels());
  if (c.positions() <= std::max(positions, std::min(c.out_channels() * c.taps(), budget / width)) &&
      panels * c.groups() >= workers) {
    positions = c.positions();
  } else if (workers > 1) {
    const int64_t pieces = ceil_div(8 * int64_t{workers}, c.groups());
    positions = std::clamp<int64_t>(ceil_div(c.positions(), pieces), 48, positions);
  }
  blocks = Blocks::of(c, positions, std::min<int64_t>(c.axes[1].taps, 4));
  shares_weights = blocks.count() > 1;

  int64_t pieces = ceil_div(panels, std::max<int64_t>(budget / (blocks[0].positions() * width), 1));
  const int64_t others = c.groups() * blocks.count();
  while (others < 8 * int64_t{workers} && pieces < panels && others * pieces % workers != 0)
    ++pieces;
  outs = Split::into(c.out_channels(), pieces, width);

  const WindowOrder order = std::abs(c.input.stride[kChannel]) == 1 && c.in_channels() >= 8
                                ? WindowOrder::kChannelsLast
                                : WindowOrder::kPlanar;
  const int64_t pixels =
      WindowLayout(c.input, c.axes, WindowOrder::kPlanar, blocks[0], 1, 1).elements;
  const int64_t most =
      std::max<int64_t>(std::min(multiplier(dtype).depth / c.taps(), 2 * budget / pixels), 1);
  chunk =
      Split::even(c.in_channels(), most >= 16 ? most / 16 * 16 : most, most >= 16 ? 16 : 1).step;
  slabs = Split::even(c.in_channels(), std::max(budget / pixels, chunk), chunk);
  window = WindowLayout(c.input, c.axes, order, blocks[0], 1, slabs.step);
}

double Plan::seconds(const Correlation& c) const {
  const DType dtype = window.shape.dtype;
  const Block block = blocks[0];
  const View output = block_of(c.output, block, {0, 1}, {0, std::min(width, outs.step)});
  double panel =
      multiply_seconds(block.positions(), output.size[kChannel], c.in_channels() * c.taps(), dtype);
  if (!row_pitch(output, dtype, kChannel)) {
    panel += copy_seconds(output, as_rows(output, nullptr, dtype, kChannel, width));
  }
  const double panels = real(outs.step) / real(output.size[kChannel]);
  const double task =
      panels * panel + real(slabs.pieces()) * window.seconds() + real(block.positions()) * kCycle;
  const double packing = real(c.groups() * ceil_div(c.out_channels(), width)) *
                         pack_seconds(weights_of(c, 0, {0, c.in_channels()}, {0, width}));
  const double memory =
      memory_seconds(c.activation_bytes() + bytes_of(c.weight) * (shares_weights ? 3 : 1));
  return real(ceil_div(tasks(c), workers)) * task + (packing + 0.7 * memory) / workers +
         (workers > 1 ? 4e-6 : 1e-6);
}

template <class T>
class Worker {
 public:
  Worker(const Correlation& c, const Plan& plan, const T* shared, const T* bias)
      : c_(c),
        plan_(plan),
        shared_(shared),
        bias_(bias),
        window_(plan.window),
        panel_sums_(plan.blocks[0].positions() * plan.width),
        sums_(panel_sums_ * (plan.slabs.pieces() > 1 ? ceil_div(plan.outs.step, plan.width) : 1)),
        weights_(plan.shares_weights ? 0 : plan.chunk * c.taps() * plan.width) {
    list_offsets(plan.window.taps(plan.chunk), depths_);
  }

  void run(int64_t task) {
    const int64_t number = task;
    const Range outs = plan_.outs.take(task);
    const Block block = plan_.blocks.take(task);
    const Range group{task, 1};
    list_offsets(plan_.window.outputs(block), rows_);
    const Split panels{outs.count, plan_.width};
    for (int64_t s = 0; s < plan_.slabs.pieces(); ++s) {
      window_.fill(block, group, plan_.slabs[s]);
      const Ahead input = prefetches_ ? next_input(number, s) : Ahead{};
      for (int64_t i = 0; i < panels.pieces(); ++i) {
        const Range panel{outs.first + panels[i].first, panels[i].count};
        const View output = block_of(c_.output, block, group, panel);
        const std::optional<int64_t> pitch = row_pitch(output, kDTypeOf<T>, kChannel);
        T* const scratch = sums_.data() + (plan_.slabs.pieces() > 1 ? i * panel_sums_ : 0);
        Product<T> product{block.positions(), panel.count};
        product.sums = {pitch ? output.as<T>() : scratch, pitch.value_or(plan_.width)};
        product.ahead[1] = input.share(i, panels.pieces());
        if (prefetches_ && !pitch && s + 1 == plan_.slabs.pieces())
          product.ahead[2] = Ahead::of(output);
        add_slab(product, group.first, plan_.slabs[s], panel);
        if (!pitch && s + 1 == plan_.slabs.pieces()) {
          copy(output, as_rows(output, scratch, kDTypeOf<T>, kChannel, plan_.width));
        }
      }
    }
  }

 private:
  const T* shared(int64_t group, int64_t channel, int64_t out) const {
    const int64_t outs = group * round_up(c_.out_channels(), plan_.width) + out;
    return shared_ + (outs * c_.in_channels() + channel * plan_.width) * c_.taps();
  }

  // What the window takes after slab `slab` of a task.
  Ahead next_input(int64_t task, int64_t slab) const {
    if (++slab == plan_.slabs.pieces()) {
      slab = 0;
      if (++task == plan_.tasks(c_)) return {};
    }
    plan_.outs.take(task);
    const Block block = plan_.blocks.take(task);
    return Ahead::of(input_of(c_, block, {task, 1}, plan_.slabs[slab]));
  }

  // The weights that come after `channels` for `panel`, if they are in the same slab.
  Ahead next_weights(int64_t group, Range slab, Range channels, Range panel) const {
    const bool same_panel = channels.end() < slab.end();
    const int64_t channel = same_panel ? channels.end() : slab.first;
    const int64_t out = same_panel ? panel.first : panel.end();
    if (out == c_.out_channels()) return {};
    const int64_t count = std::min(plan_.chunk, slab.end() - channel);
    if (plan_.shares_weights) {
      return Ahead::range(shared(group, channel, out), count * c_.taps() * plan_.width * sizeof(T));
    }
    return Ahead::of(weights_of(c_, group, {channel, count},
                                {out, std::min(plan_.width, c_.out_channels() - out)}));
  }

  void add_slab(Product<T>& product, int64_t group, Range slab, Range panel) {
    const std::array ahead = product.ahead;
    const int64_t chunks = ceil_div(slab.count, plan_.chunk);
    for (int64_t done = 0; done < slab.count; done += plan_.chunk) {
      const Range channels{slab.first + done, std::min(plan_.chunk, slab.count - done)};
      const T* weights = weights_.data();
      if (plan_.shares_weights) {
        weights = shared(group, channels.first, panel.first);
      } else {
        pack_panels(weights_.data(), weights_of(c_, group, channels, panel), plan_.width);
      }
      product.ahead = {next_weights(group, slab, channels, panel),
                       ahead[1].share(done / plan_.chunk, chunks),
                       ahead[2].share(done / plan_.chunk, chunks)};
      const int64_t depth = channels.count * c_.taps();
      for (int64_t k = 0, most = multiplier(kDTypeOf<T>).depth; k < depth; k += most) {
        product.depth = std::min(most, depth - k);
        product.a = {window_.data<T>() + done * plan_.window.shape.stride[kChannel], rows_.data(),
                     depths_.data() + k};
        product.b = {weights + k * plan_.width, plan_.width, plan_.width, 0};
        if (channels.first > 0 || k > 0) {
          product.accumulate();
        } else if (bias_ != nullptr) {
          product.addend = {bias_ + group * c_.out_channels() + panel.first, 0, 1};
        }
        multiply(product);
      }
    }
  }

  const Correlation& c_;
  const Plan& plan_;
  const T* const shared_;
  const T* const bias_;
  const bool prefetches_ = outgrows_l2(c_, plan_.workers);
  Window window_;
  const int64_t panel_sums_;
  const Workspace<T> sums_, weights_;
  std::vector<int64_t> rows_, depths_;
};

template <class T>
void run_as(const Correlation& c) {
  const Plan plan(c);
  const Dense<T> bias(c.bias);
  const Split panels{c.out_channels(), plan.width};
  const int64_t panel_size = c.in_channels() * c.taps() * plan.width;
  const Workspace<T> shared(plan.shares_weights ? c.groups() * panels.pieces() * panel_size : 0);
  if (plan.shares_weights) {
    const Split chunks{c.in_channels(), plan.chunk};
    const int workers = workers_for(4 * memory_seconds(bytes_of(c.weight)));
    parallel_each(c.groups() * panels.pieces() * chunks.pieces(), workers, [&](int64_t task) {
      const Range channels = chunks.take(task);
      T* const to = shared.data() + task * panel_size + channels.first * c.taps() * plan.width;
      const Range panel = panels.take(task);
      pack_panels(to, weights_of(c, task, channels, panel), plan.width);
    });
  }
  parallel(plan.tasks(c), plan.workers, [&](Tasks& tasks) {
    Worker<T> worker(c, plan, shared.data(), bias.data());
    for (int64_t task = 0; tasks.next(task);) worker.run(task);
  });
}

Refusal refuse(const Correlation& c) {
  if (c.out_channels() < 4) return "a group has fewer than 4 output channels";
  return refuse_huge_kernel(c);
}

}  // namespace

Method gemm() { return planned<Plan, &run_as<float>, &run_as<double>>("gemm", &refuse); }

}  // namespace cliffless::convolution
