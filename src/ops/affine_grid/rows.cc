// Writes the grid row by row, with no base grid and no matrix product.
#include "core/parallel.h"
#include "engines/move/copy.h"
#include "ops/affine_grid/generator-inl.h"
#include "ops/affine_grid/problem.h"
#include "simd/machine.h"

CLIFFLESS_BEGIN_TARGET
namespace {

constexpr int64_t kBlockPoints = 1024;
constexpr int64_t kTaskPoints = 16 * kBlockPoints;

template <class T, int kAxes>
void run(const AffineGridProblem& p) {
  std::array<int64_t, kAxes> sizes{};
  for (int a = 0; a < kAxes; ++a) sizes[a] = p.grid.size[kAxes - a];
  const GridGenerator<T, kAxes> generator(p.theta, sizes, p.align_corners);
  const int64_t images = p.grid.size[0];
  const Split split = Split::even(p.grid.elements() / (images * kAxes), kTaskPoints, 16);
  const Stores stores = stores_for(p.grid);

  const int workers = workers_for(memory_seconds(bytes_of(p.grid)));
  parallel_each(images * split.pieces(), workers, [&](int64_t task) HWY_ATTR {
    const Range points = split.take(task);
    const View image = p.grid.sliced(0, task, 1);
    if (stores == Stores::kCached && image.dtype == kDTypeOf<T>) {
      return generator.generate(task, points, image.as<T>() + points.first * kAxes);
    }
    HWY_ALIGN T stage[kBlockPoints * kAxes];
    for (int64_t first = points.first; first < points.end(); first += kBlockPoints) {
      const int64_t count = std::min(kBlockPoints, points.end() - first);
      generator.generate(task, {first, count}, stage);
      copy(View::contiguous(image.shifted(first * kAxes).data, image.dtype, {count * kAxes}),
           View::contiguous(stage, kDTypeOf<T>, {count * kAxes}), stores);
    }
    finish_streaming();
  });
}

}  // namespace

void affine_grid_rows(const AffineGridProblem& p) {
  if (p.grid.dtype == DType::kFloat64)
    return p.grid.rank == 4 ? run<double, 2>(p) : run<double, 3>(p);
  return p.grid.rank == 4 ? run<float, 2>(p) : run<float, 3>(p);
}

CLIFFLESS_END_TARGET

#if HWY_ONCE
namespace cliffless {

Algorithm<AffineGridProblem> affine::rows() {
  return {
      "rows", &accept_all<AffineGridProblem>,
      [](const AffineGridProblem& p) { return 1e-6 + threaded(memory_seconds(bytes_of(p.grid))); },
      [](const AffineGridProblem& p) { CLIFFLESS_DISPATCH(affine_grid_rows, p); }};
}

}  // namespace cliffless
#endif
