// Batch norm and its gradient in two passes over tiles. Where there are enough channels, one task
// makes both passes over a block of them, and the second finds the data in cache.
#include <algorithm>
#include <cmath>

#include "core/parallel.h"
#include "core/workspace.h"
#include "ops/batch_norm/problem.h"
#include "ops/batch_norm/sweep.h"
#include "simd/machine.h"

namespace cliffless::normalization {
namespace {

// One pass about a guessed center is as good as two, unless the guess is this many variances off.
constexpr double kWorstCancellation = 16;

double rounded(double value, DType dtype) {
  return dtype == DType::kFloat64 ? value : static_cast<float>(value);
}

// The work of one call. A pass whose `x` is absent is left out.
struct Passes {
  View reduce_x, reduce_g;
  View apply_x, apply_g, apply_y;
  // Sets a channel's center.
  FunctionRef<void(int64_t, Channel&)> start;
  // May move the center, and return true to have the sums taken once more.
  FunctionRef<bool(Sums, Channel&)> recenter;
  // Sets all of the channel for the second pass.
  FunctionRef<void(int64_t, Sums, Channel&)> finish;
};

class Schedule {
 public:
  Schedule(const View& input, const Passes& passes)
      : p_(passes),
        across_(lanes_are_channels(input)),
        reduce_(p_.reduce_x.present() ? p_.reduce_x : input, p_.reduce_g, {}, across_),
        apply_(p_.apply_x.present() ? p_.apply_x : input, p_.apply_g, p_.apply_y, across_),
        workers_(workers_for(memory_seconds(2 * bytes_of(input)) + 5e-9 * real(input.size[1]))) {
    const int64_t channels = input.size[1];
    // Small planes go several to a block, so that memory is still read in long runs.
    const int64_t plane = plane_of(input);
    // With one pass only, nothing needs to stay in cache.
    const int64_t most =
        p_.reduce_x.present()
            ? std::min({8192 / (plane * size_of(input.dtype)), channels / (int64_t{4} * workers_),
                        kMaxBlockChannels})
            : std::min(ceil_div(channels, ceil_div(int64_t{8} * workers_, input.size[0])),
                       kMaxBlockChannels);
    blocks_ = across_ ? Split::even(channels, kMaxBlockChannels, 16) : Split::even(channels, most);
    const int64_t count = blocks_.pieces();
    const bool enough = count >= int64_t{8} * workers_ || count % workers_ == 0;
    parts_ = enough ? 1 : ceil_div(int64_t{8} * workers_, count);
  }

  void run() const { parts_ == 1 ? run_fused() : run_split(); }

 private:
  bool lanes_are_channels(const View& input) const {
    if (input.size[1] == 1) return false;
    const auto operands = {&input, &p_.reduce_g, &p_.apply_x, &p_.apply_y};
    return std::any_of(operands.begin(), operands.end(),
                       [](const View* view) {
                         return view->present() && fastest_dim(*view) == 1 && view->size[1] >= 4;
                       }) ||
           input.elements() == input.size[0] * input.size[1];
  }

  Range tiles_of(const Sweep& sweep, int64_t part) const {
    const int64_t first = sweep.tiles() * part / parts_;
    return {first, sweep.tiles() * (part + 1) / parts_ - first};
  }

  // The first pass, which leaves a block's channels ready for the second. take_sums() fills `sums`.
  template <class TakeSums>
  void prepare(Range block, Channel* channels, Sums* sums, const TakeSums& take_sums) const {
    if (p_.reduce_x.present()) {
      for (int64_t i = 0; i < block.count; ++i) p_.start(block.first + i, channels[i]);
      take_sums();
      bool again = false;
      for (int64_t i = 0; i < block.count; ++i) again |= p_.recenter(sums[i], channels[i]);
      if (again) take_sums();
    } else {
      std::fill_n(sums, block.count, Sums{0, 0});
    }
    for (int64_t i = 0; i < block.count; ++i) p_.finish(block.first + i, sums[i], channels[i]);
  }

  void run_fused() const {
    const Range reduce_tiles = tiles_of(reduce_, 0);
    const Range apply_tiles = tiles_of(apply_, 0);
    parallel_each(blocks_.pieces(), workers_, [&](int64_t task) {
      const Range block = blocks_[task];
      Channel channels[kMaxBlockChannels];
      channels[0] = {};
      Sums sums[kMaxBlockChannels];
      prepare(block, channels, sums, [&] { reduce(reduce_, block, reduce_tiles, channels, sums); });
      if (p_.apply_x.present()) apply(apply_, block, apply_tiles, channels);
    });
  }

  void run_split() const {
    const int64_t count = blocks_.total;
    const Workspace<Channel> channels(count);
    const Workspace<Sums> sums(count * parts_);
    const auto each_part = [&](FunctionRef<void(Range, int64_t)> body) {
      parallel_each(blocks_.pieces() * parts_, workers_, [&](int64_t task) {
        const Range block = blocks_.take(task);
        body(block, task);
      });
    };
    prepare({0, count}, channels.data(), sums.data(), [&] {
      each_part([&](Range block, int64_t part) {
        reduce(reduce_, block, tiles_of(reduce_, part), &channels[block.first],
               &sums[part * count + block.first]);
      });
      for (int64_t part = 1; part < parts_; ++part) {
        for (int64_t c = 0; c < count; ++c) {
          sums[c].first += sums[part * count + c].first;
          sums[c].second += sums[part * count + c].second;
        }
      }
    });
    if (!p_.apply_x.present()) return;
    each_part([&](Range block, int64_t part) {
      apply(apply_, block, tiles_of(apply_, part), &channels[block.first]);
    });
  }

  const Passes& p_;
  bool across_;
  Sweep reduce_;
  Sweep apply_;
  int workers_;
  Split blocks_;
  int64_t parts_ = 1;  // into which the tiles of a block are cut
};

void run(const BatchNormProblem& p) {
  const DType dtype = p.input.dtype;
  const double count = values_per_channel(p.input);
  // The guess is an element from the middle, as borders are often unlike the rest.
  int64_t middle = 0;
  for (int dim = 0; dim < p.input.rank; ++dim) {
    if (dim != 1) middle += p.input.size[dim] / 2 * p.input.stride[dim];
  }
  const auto start = [&](int64_t c, Channel& channel) {
    const double guess = read(p.input, middle + c * p.input.stride[1]);
    channel.center = std::isfinite(guess) ? guess : 0;
  };
  const auto recenter = [&](Sums sums, Channel& channel) {
    const double shift = sums.first / count;
    const bool poor = sums.second > kWorstCancellation * (sums.second - sums.first * shift);
    if (poor) channel.center = rounded(channel.center + shift, dtype);
    return poor;
  };
  const auto finish = [&](int64_t c, Sums sums, Channel& channel) {
    Moments moments{read_or(p.running_mean, c, 0)};
    if (p.training) {
      const double shift = sums.first / count;
      const double squares = sums.second - sums.first * shift;
      moments = {channel.center + shift, squares < 0 ? 0 : squares};
      if (std::isinf(sums.second)) moments = exact_moments(p.input, c);  // float32 overflowed
    }
    const double invstd =
        p.training ? record_moments(p, c, moments) : running_invstd(p.running_var, c, p.eps);
    channel = {rounded(moments.mean, dtype), invstd * read_or(p.weight, c, 1),
               read_or(p.bias, c, 0), 0};
    // What rounding took from a large mean goes into the offset.
    const double lost = (moments.mean - channel.center) * channel.scale;
    if (std::isfinite(lost)) channel.offset -= lost;
  };
  const Passes passes{
      p.training ? p.input : View{}, {}, p.input, {}, p.output, start, recenter, finish};
  Schedule(p.input, passes).run();
}

void run_backward(const BatchNormBackwardProblem& p) {
  const double count = values_per_channel(p.input);
  const auto start = [&](int64_t c, Channel& channel) { channel.center = read_or(p.mean, c, 0); };
  const auto recenter = [](Sums /*sums*/, Channel& /*channel*/) { return false; };
  const auto finish = [&](int64_t c, Sums sums, Channel& channel) {
    const double invstd = invstd_of(p, c);
    const double gain = invstd * read_or(p.weight, c, 1);
    write_if_present(p.grad_bias, c, sums.first);
    write_if_present(p.grad_weight, c, sums.second * invstd);
    channel = p.training ? Channel{channel.center, -gain * invstd * invstd * sums.second / count,
                                   -gain * sums.first / count, gain}
                         : Channel{0, gain, 0, 0};
  };
  Passes passes{{}, {}, {}, {}, p.grad_input, start, recenter, finish};
  if (p.training || p.grad_weight.present() || p.grad_bias.present()) {
    passes.reduce_x = p.input;
    passes.reduce_g = p.grad_output;
  }
  if (p.grad_input.present()) {
    // In evaluation the input plays no part, and its NaNs must stay out of the gradient.
    passes.apply_x = p.training ? p.input : p.grad_output;
    passes.apply_g = p.training ? p.grad_output : View{};
  }
  Schedule(p.input, passes).run();
}

double estimate(const View& input, double passes) {
  // Short rows leave lanes empty.
  const int fastest = fastest_dim(input);
  const int64_t row = fastest == 1 ? input.size[1] : plane_of(input);
  const double rows = real(input.elements()) / real(row);
  return 0.5e-6 + threaded(memory_seconds(passes * bytes_of(input)) + passes * rows * 3 * kCycle +
                           8e-9 * real(input.size[1]));
}

}  // namespace

Algorithm<BatchNormProblem> tiled() {
  return {"tiled", &accept_all<BatchNormProblem>,
          [](const BatchNormProblem& p) { return estimate(p.input, p.training ? 2.5 : 2); }, &run};
}

Algorithm<BatchNormBackwardProblem> tiled_backward() {
  return {"tiled", &accept_all<BatchNormBackwardProblem>,
          [](const BatchNormBackwardProblem& p) { return estimate(p.input, 4); }, &run_backward};
}

}  // namespace cliffless::normalization
