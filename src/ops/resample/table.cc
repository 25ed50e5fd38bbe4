#include "core/layout.h"
#include "gpu/rows.h"
#include "ops/ops.h"
#include "ops/resample/problem.h"
#include "ops/resample/tiles.h"

namespace cliffless {
namespace {

using namespace resampling;

template <class Problem>
Shape forward_shape(const Problem& p) {
  Shape shape{as_volumes(p.input), as_volumes(p.output)};
  if (std::is_same_v<Problem, AvgPoolProblem>) shape.division = Division::kOfOutputs;
  for (int axis = 0; axis < p.input.rank - 2; ++axis)
    shape.taps[axis + 5 - p.input.rank] = taps_along(p, axis);
  return shape;
}

template <class Problem, bool kBackward>
Shape shape_of(const Problem& p) {
  return kBackward ? transposed(forward_shape(p)) : forward_shape(p);
}

template <class Problem, bool kBackward>
Resampling resampling_of(const Problem& p) {
  Resampling r{forward_shape(p)};
  for (int i = 0; i < 3; ++i) {
    r.filters[i] = r.taps[i] > 0 ? filter_along(p, i + p.input.rank - 5)
                                 : Filter::identity(r.input.size[i + 2]);
  }
  if constexpr (std::is_same_v<Problem, AvgPoolProblem>) {
    for (int axis = 0; axis < p.input.rank - 2; ++axis)
      r.divisors[axis + 5 - p.input.rank] = divisors_along(p, axis);
  }
  if (kBackward) return transposed(r);
  return r;
}

template <class Problem, bool kBackward, Lanes kLanes>
Algorithm<Problem> row(const char* name) {
  return {name,
          [](const Problem& p) { return refuse_tiles(shape_of<Problem, kBackward>(p), kLanes); },
          [](const Problem& p) { return tiles_seconds(shape_of<Problem, kBackward>(p), kLanes); },
          [](const Problem& p) { run_tiles(resampling_of<Problem, kBackward>(p), kLanes); }};
}

template <class Problem, bool kBackward>
Op<Problem>* make_op(Coverage coverage) {
  for (std::string* names : {&coverage.serves, &coverage.lowers}) {
    for (size_t end = names->size(); kBackward && end > 0 && end != names->npos;
         end = names->rfind(' ', end - 1))
      names->insert(end, "_backward");
  }
  std::vector table{row<Problem, kBackward, Lanes::kRows>("rows"),
                    row<Problem, kBackward, Lanes::kChannels>("channels")};
  if (std::is_same_v<Problem, ResizeProblem>) table.push_back(lowering_algorithm<Problem>());
  table.push_back(reference_algorithm(&Reference<Problem, kBackward>::run));
  if constexpr (std::is_same_v<Problem, ResizeProblem> && !kBackward)
    table = gpu::with_rows<&resize_on_gpu>(table);
  return new Op<Problem>(
      coverage,
      [](const Problem& p) {
        return kBackward && !is_float(p.input.dtype) ? "a gradient needs a floating-point dtype"
                                                     : invalid(p);
      },
      [](const Problem& p, Key& key) {
        describe(p, key);
        key.word(" layout=", layout_class(p.input));
        if (kBackward) key.word(" grad_layout=", layout_class(p.output));
      },
      table, &Reference<Problem, kBackward>::exact);
}

Coverage resizing(const char* name) {
  const std::string lowered = "upsample_bicubic2d _upsample_bilinear2d_aa _upsample_bicubic2d_aa";
  return {.name = name,
          .serves =
              "upsample_nearest1d upsample_nearest2d upsample_nearest3d _upsample_nearest_exact1d "
              "_upsample_nearest_exact2d _upsample_nearest_exact3d upsample_linear1d "
              "upsample_bilinear2d upsample_trilinear3d " +
              lowered,
          .lowers = lowered};
}

constexpr const char* kAverages = "avg_pool2d avg_pool3d _adaptive_avg_pool2d _adaptive_avg_pool3d";

}  // namespace

Op<ResizeProblem>& resize_op() {
  static auto* const op = make_op<ResizeProblem, false>(resizing("resize"));
  return *op;
}

Op<ResizeProblem>& resize_backward_op() {
  static auto* const op = make_op<ResizeProblem, true>(resizing("resize_backward"));
  return *op;
}

Op<AvgPoolProblem>& avg_pool_op() {
  static auto* const op = make_op<AvgPoolProblem, false>({"avg_pool", kAverages});
  return *op;
}

Op<AvgPoolProblem>& avg_pool_backward_op() {
  static auto* const op = make_op<AvgPoolProblem, true>({"avg_pool_backward", kAverages});
  return *op;
}

void resize(const ResizeProblem& problem) { resize_op().run(problem); }
void resize_backward(const ResizeProblem& problem) { resize_backward_op().run(problem); }
void avg_pool(const AvgPoolProblem& problem) { avg_pool_op().run(problem); }
void avg_pool_backward(const AvgPoolProblem& problem) { avg_pool_backward_op().run(problem); }

}  // namespace cliffless
