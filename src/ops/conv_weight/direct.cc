// For few channels: lanes run along the rows of outputs, and are added up at the end.
#include <algorithm>
#include <numeric>
#include <vector>

#include "core/element.h"
#include "core/parallel.h"
#include "engines/multiply/product.h"
#include "ops/conv/problem.h"
#include "ops/conv/window.h"
#include "ops/conv_weight/partition.h"
#include "simd/machine.h"

namespace cliffless::convolution::weight {
namespace {

struct Plan : Partition {
  int64_t lanes;
  WindowLayout inputs, gradients;

  explicit Plan(const Correlation& c) : lanes(machine().lanes(c.input.dtype)) {
    workers = workers_for(3 * c.arithmetic_seconds() + memory_seconds(c.activation_bytes()));
    const int64_t positions = machine().l1_bytes / 3 / size_of(compute_dtype(c.input.dtype));
    blocks = Blocks::of(c, positions, std::min<int64_t>(2 * c.axes[1].taps - 1, 8));
    groups = {c.groups(), 1};
    outs = Split::even(c.out_channels(), 8);
    channels = Split::even(c.in_channels(), std::clamp<int64_t>(256 / c.taps(), 1, 8));
    balance(1);
    inputs = {c.input, c.axes, WindowOrder::kAdjacentOutputs, blocks[0], 1, channels.step};
    // In whole vectors, which are then aligned.
    Block padded = blocks[0];
    padded.spatial[2].count = round_up(padded.spatial[2].count, lanes);
    gradients = {c.output, output_axes(c), WindowOrder::kPlanar, padded, 1, outs.step};
  }

  double seconds(const Correlation& c) const {
    const Block block = blocks[0];
    const int64_t width = block.spatial[2].count;
    const int64_t vectors = block.positions() / width * ceil_div(width, lanes);
    const int64_t rows = channels.step * c.taps();
    // Most of the loads straddle two cache lines.
    const double products =
        1.5 * real(outs.step) * multiply_columns_seconds(rows, lanes, vectors, c.input.dtype);
    return Partition::seconds(c, products + inputs.seconds() + gradients.seconds() + 0.3e-6,
                              real(rows * outs.step * lanes) * kCycle + 0.2e-6);
  }
};

template <class T>
class Worker {
 public:
  Worker(const Correlation& c, const Plan& plan)
      : c_(c),
        plan_(plan),
        inputs_(plan.inputs),
        gradients_(plan.gradients),
        matrix_(plan.channels.step * c.taps()),
        sums_(plan.outs.step * matrix_ * plan.lanes),
        totals_(plan.outs.step * matrix_),
        steps_(multiples(plan.gradients.shape.size[kWidth] / plan.lanes, plan.lanes)) {
    list_offsets(plan.inputs.taps(plan.channels.step), terms_);
  }

  void run(const Partition::Task& task, const Totals<T>& totals) {
    const int64_t count = plan_.outs.step * matrix_;
    std::fill_n(sums_.data(), count * plan_.lanes, T{0});
    const Range slice = plan_.slices[task.slice];
    for (int64_t i = slice.first; i < slice.end(); ++i) add_block(task, plan_.blocks[i]);
    for (int64_t i = 0; i < count; ++i) {
      const T* lanes = &sums_[i * plan_.lanes];
      totals_[i] = std::reduce(lanes, lanes + plan_.lanes);
    }
    totals.put(task, totals_.data(), matrix_, 1);
  }

 private:
  // A block that is cut short in height or depth has one depth or one image, so the rows of its
  // gradients are still evenly spaced.
  void add_block(const Partition::Task& task, const Block& block) {
    inputs_.fill(block, task.groups, task.channels);
    gradients_.fill(block, task.groups, task.outs);
    const int64_t lanes = plan_.lanes;
    const int64_t width = block.spatial[2].count;
    const int64_t pitch = plan_.gradients.shape.size[kWidth];
    list_offsets(plan_.inputs.outputs(block).sliced(3, 0, 1), rows_);
    const int64_t rows = std::ssize(rows_);
    // Sums run along the rows if those are long, and else down columns of vectors.
    const int64_t along = width / lanes > rows ? width / lanes : 0;
    for (int64_t i = 0; i < rows && along > 0; ++i) {
      add(task, {rows_[i], steps_.data(), i * pitch, lanes}, along, lanes);
    }
    for (int64_t col = along * lanes; col < width; col += lanes) {
      add(task, {col, rows_.data(), col, pitch}, rows, std::min(lanes, width - col));
    }
  }

  // Where a sequence of vectors lies in the two windows.
  struct Walk {
    int64_t input;
    const int64_t* offsets;
    int64_t gradient;
    int64_t pitch;
  };

  void add(const Partition::Task& task, const Walk& walk, int64_t vectors, int64_t cols) {
    Product<T> product{task.channels.count * c_.taps(), cols, vectors};
    product.a = {inputs_.data<T>() + walk.input, terms_.data(), walk.offsets};
    const int64_t channel_pitch = plan_.gradients.shape.stride[kChannel];
    for (int64_t out = 0; out < task.outs.count; ++out) {
      product.b = {gradients_.data<T>() + out * channel_pitch + walk.gradient, walk.pitch};
      product.sums = {sums_.data() + out * matrix_ * plan_.lanes, plan_.lanes};
      product.accumulate();
      multiply_columns(product);
    }
  }

  const Correlation& c_;
  const Plan& plan_;
  Window inputs_, gradients_;
  const int64_t matrix_;  // the weights of one output channel in a task
  const Workspace<T> sums_, totals_;
  const std::vector<int64_t> steps_;
  std::vector<int64_t> terms_, rows_;
};

template <class T>
void run_as(const Correlation& c) {
  const Plan plan(c);
  const Totals<T> totals(c, plan);
  parallel(plan.tasks(), plan.workers, [&](Tasks& tasks) {
    Worker<T> worker(c, plan);
    for (int64_t number = 0; tasks.next(number);) worker.run(plan.task(number), totals);
  });
  totals.finish();
}

}  // namespace

Method direct() {
  return planned<Plan, &run_as<float>, &run_as<double>>("direct", &refuse_huge_kernel);
}

}  // namespace cliffless::convolution::weight
