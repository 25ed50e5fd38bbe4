// For filters: one output channel at a time, or a few. With no other channels to share a load of
// the input, the outputs of a tile share it, each with another tap.
#include <algorithm>
#include <span>
#include <vector>

#include "core/element.h"
#include "core/layout.h"
#include "core/parallel.h"
#include "engines/move/copy.h"
#include "engines/move/dense.h"
#include "engines/multiply/tile-inl.h"
#include "ops/conv/problem.h"
#include "ops/conv/sliding_plan.h"
#include "simd/ahead.h"

CLIFFLESS_BEGIN_TARGET
namespace {

using namespace convolution;
using Chain = SlidingPlan::Chain;

// Longer sums are added up in pieces, which bounds their rounding error.
constexpr int64_t kMostChains = 256;

// A part of the sum for one output channel.
template <class T>
struct Terms {
  std::span<const Chain> chains;
  const T* weights;
  int64_t pitch;
  bool first;
  T bias;
};

// Where a tile's vectors go. Those from `whole` on have `rest` lanes, or are beyond `count`.
template <class T>
struct Target {
  T* data;
  int64_t pitch;
  int64_t whole;
  int64_t rest;
  int64_t count;
};

template <class T, int kHeight, int kLength>
HWY_INLINE void add_chain(const T* from, int64_t pitch, const T* weights,
                          Vec<T> (&sums)[kHeight][1]) {
  Vec<T> taps[kLength];
  CLIFFLESS_UNROLL
  for (int k = 0; k < kLength; ++k) taps[k] = splat(weights[k]);
  CLIFFLESS_UNROLL
  for (int i = 0; i < kHeight + kLength - 1; ++i, from = opaque(from + pitch)) {
    const Vec<T> value = in_register<T>(load(from));
    CLIFFLESS_UNROLL
    for (int k = 0; k < kLength; ++k) {
      if (i >= k && i - k < kHeight) sums[i - k][0] = hn::MulAdd(value, taps[k], sums[i - k][0]);
    }
  }
}

template <class T, int kHeight>
HWY_NOINLINE void slide(const Terms<T>& terms, const T* window, const Target<T>& target,
                        std::array<Ahead, 2>& ahead) {
  static_assert(kLongestChain == 5);
  Vec<T> sums[kHeight][1];
  clear<T>(sums);
  const T* weights = terms.weights;
  const int64_t pitch = terms.pitch;
  for (const auto [offset, length] : terms.chains) {
    ahead[0].step();
    ahead[1].step();
    if (length == 3) {
      add_chain<T, kHeight, 3>(window + offset, pitch, weights, sums);
    } else if (length > 3) {
      length == 4 ? add_chain<T, kHeight, 4>(window + offset, pitch, weights, sums)
                  : add_chain<T, kHeight, 5>(window + offset, pitch, weights, sums);
    } else {
      length == 1 ? add_chain<T, kHeight, 1>(window + offset, pitch, weights, sums)
                  : add_chain<T, kHeight, 2>(window + offset, pitch, weights, sums);
    }
    weights += length;
  }

  auto [to, step, whole, rest, count] = target;
  const bool first = terms.first;
  const Vec<T> bias = splat(terms.bias);
  const Partial<T> tail(rest);
  CLIFFLESS_UNROLL
  for (int r = 0; r < kHeight; ++r, to += step) {
    if (r < whole) {
      store(hn::Add(sums[r][0], first ? bias : load(to)), to);
    } else if (r < count) {
      tail.store(hn::Add(sums[r][0], first ? bias : tail.load(to)), to);
    }
  }
}

template <class T>
class Worker {
 public:
  Worker(const Correlation& c, const SlidingPlan& plan, std::span<const Chain> chains,
         const T* weights)
      : c_(c),
        plan_(plan),
        chains_(chains),
        weights_(weights),
        window_(plan.window),
        in_place_(c.output.dtype == kDTypeOf<T> && c.output.stride[kWidth] == 1),
        scratch_(in_place_ ? 0 : plan.groups.step * c.out_channels() * plan.blocks[0].positions()),
        prefetches_(outgrows_l2(c, plan.workers)) {}

  void run(int64_t task) {
    const auto [block, groups] = decode(task);
    const View output = block_of(c_.output, block, groups, {0, c_.out_channels()});
    const View sums = in_place_ ? output : contiguous_like(output, scratch_.data(), kDTypeOf<T>);
    for (int64_t i = 0; i < plan_.slabs.pieces(); ++i) {
      const Range slab = plan_.slabs[i];
      window_.fill(block, groups, slab);
      const bool last = i + 1 == plan_.slabs.pieces();
      if (prefetches_ && (!last || task + 1 < plan_.tasks())) {
        const auto [next_block, next_groups] = decode(last ? task + 1 : task);
        const int64_t steps = groups.count * c_.out_channels() * std::ssize(chains_) *
                              plan_.padded(block).positions() / (plan_.height * kLanes<T>);
        const View input = input_of(c_, next_block, next_groups, plan_.slabs[last ? 0 : i + 1]);
        const View next_output =
            block_of(c_.output, next_block, next_groups, {0, c_.out_channels()});
        ahead_ = {Ahead::of(input).over(steps),
                  last ? Ahead::of(next_output).over(steps) : Ahead{}};
      }
      for (int64_t g = 0; g < groups.count; ++g) {
        for (int64_t out = 0; out < c_.out_channels(); ++out) {
          add_slab(window_.data<T>() + g * plan_.window.shape.stride[kGroup], slab,
                   groups.first + g, out,
                   sums.shifted(g * sums.stride[kGroup] + out * sums.stride[kChannel]));
        }
      }
    }
    if (!in_place_) copy(output, sums);
  }

 private:
  // In the order of planar memory: within an image, then by group, then by image.
  std::pair<Block, Range> decode(int64_t task) const {
    Block block;
    for (int axis = 2; axis >= 0; --axis)
      block.spatial[axis] = plan_.blocks.spatial[axis].take(task);
    const Range groups = plan_.groups.take(task);
    block.batch = plan_.blocks.batch.take(task);
    return {block, groups};
  }

  void add_slab(const T* window, Range slab, int64_t group, int64_t out, const View& sums) {
    const int64_t filter = (group * c_.out_channels() + out) * c_.in_channels() + slab.first;
    const double bias =
        c_.bias.present() ? read(c_.bias, group * c_.bias.stride[0] + out * c_.bias.stride[1]) : 0;
    Terms<T> terms{
        {}, weights_ + filter * c_.taps(), plan_.pitch, slab.first == 0, static_cast<T>(bias)};
    const int64_t count = std::ssize(chains_) / plan_.slabs.step * slab.count;
    for (int64_t first = 0; first < count; first += kMostChains) {
      for (const Chain& chain : terms.chains) terms.weights += chain.length;
      terms.chains = chains_.subspan(first, std::min(kMostChains, count - first));
      for (int64_t image = 0; image < sums.size[kBatch]; ++image) {
        for (int64_t depth = 0; depth < sums.size[kDepth]; ++depth) {
          add_plane(terms, window + image * steps_[0] + depth * steps_[1],
                    sums.as<T>() + image * sums.stride[kBatch] + depth * sums.stride[kDepth], sums);
        }
      }
      terms.first = false;
    }
  }

  void add_plane(const Terms<T>& terms, const T* window, T* to, const View& sums) {
    constexpr int64_t kN = kLanes<T>;
    const int64_t rows = sums.size[kHeight];
    const int64_t cols = sums.size[kWidth];
    const int64_t pitch = sums.stride[kHeight];
    const int64_t height = plan_.height;
    static constexpr auto kKernels = kernel_table<(kRegisters / 2 - kLowestTile) / 2 + 1>(
        [](auto i) { return &slide<T, kLowestTile + 2 * i>; });
    const auto kernel = kKernels[(height - kLowestTile) / 2];
    for (int64_t row = 0; row < rows; row += plan_.upright ? height : 1) {
      for (int64_t col = 0; col < cols; col += plan_.upright ? kN : height * kN) {
        const int64_t left = cols - col;
        T* const corner = to + row * pitch + col;
        kernel(terms, window + row * steps_[2] + col,
               plan_.upright
                   ? Target<T>{corner, pitch, left >= kN ? rows - row : 0, left, rows - row}
                   : Target<T>{corner, kN, left / kN, left % kN, left / kN + 1},
               ahead_);
      }
    }
  }

  const Correlation& c_;
  const SlidingPlan& plan_;
  const std::span<const Chain> chains_;
  const T* const weights_;
  const Extents steps_ = plan_.window.outputs({}).stride;
  Window window_;
  const bool in_place_;
  const Workspace<T> scratch_;
  const bool prefetches_;
  std::array<Ahead, 2> ahead_;
};

template <class T>
void run(const Correlation& c, const SlidingPlan& plan) {
  std::vector<int64_t> order;
  std::vector<Chain> chains = plan.chains(order);
  const size_t per_channel = chains.size();
  for (size_t i = 0; i < per_channel * (plan.slabs.step - 1); ++i) {
    chains.push_back({chains[i].offset + plan.window.shape.stride[kChannel], chains[i].length});
  }
  const Dense<T> given(c.weight);
  const Workspace<T> weights(c.weight.elements());
  for (int64_t first = 0, end = c.weight.elements(), taps = c.taps(); first < end; first += taps) {
    for (int64_t k = 0; k < taps; ++k) weights[first + k] = given.data()[first + order[k]];
  }
  parallel(plan.tasks(), plan.workers, [&](Tasks& tasks) HWY_ATTR {
    Worker<T> worker(c, plan, chains, weights.data());
    for (int64_t task = 0; tasks.next(task);) worker.run(task);
  });
}

}  // namespace

void conv_sliding(const Correlation& c, const SlidingPlan& plan) {
  c.input.dtype == DType::kFloat64 ? run<double>(c, plan) : run<float>(c, plan);
}

CLIFFLESS_END_TARGET

#if HWY_ONCE
namespace cliffless {

convolution::Method convolution::sliding() {
  return {"sliding",
          [](const Correlation& c) -> Refusal {
            if (c.out_channels() > 8) return "a group has more than 8 output channels";
            return refuse_huge_kernel(c);
          },
          [](const Correlation& c) { return SlidingPlan(c).seconds(c); },
          [](const Correlation& c) { CLIFFLESS_DISPATCH(conv_sliding, c, SlidingPlan(c)); }};
}

}  // namespace cliffless
#endif
