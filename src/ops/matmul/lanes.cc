// Batches of tiny products, and of short dots. Each lane has one matrix of the batch.
#include "engines/lines/lines.h"
#include "ops/matmul/problem.h"
#include "simd/machine.h"
#include "simd/per_target.h"

CLIFFLESS_BEGIN_TARGET
namespace {

template <class T>
HWY_NOINLINE void multiply_block(const MatmulProblem& p, const lines::Block& block) {
  constexpr int kVectors = HWY_MIN(lines::kPack / kLanes<T>, 4);
  const int64_t rows = p.a.size[1], depth = p.a.size[2], columns = p.b.size[2],
                pitch = block.pitch[0];
  const Vec<T> alpha = splat(static_cast<T>(p.alpha)), beta = splat(static_cast<T>(p.beta));
  for (int64_t i = 0; i < rows; ++i) {
    for (int64_t j = 0; j < columns; ++j) {
      for (int64_t line = 0; line < block.lines; line += kVectors * kLanes<T>) {
        const T *a = block.row<T>(1, i * depth) + line, *b = block.row<T>(2, j) + line;
        Vec<T> sums[kVectors];
        CLIFFLESS_UNROLL
        for (Vec<T>& sum : sums) sum = zeros<T>();
        for (int64_t k = 0; k < depth; ++k, a += pitch, b += columns * pitch) {
          CLIFFLESS_UNROLL
          for (int v = 0; v < kVectors; ++v)
            sums[v] = sums[v] + times<T>(load(a + v * kLanes<T>), load(b + v * kLanes<T>));
        }
        CLIFFLESS_UNROLL
        for (int v = 0; v < kVectors; ++v) {
          const int64_t at = (i * columns + j) * pitch + line + v * kLanes<T>;
          Vec<T> sum = times<T>(sums[v], alpha);
          if (block.data[3] != nullptr) sum = sum + times<T>(load(block.row<T>(3, 0) + at), beta);
          store(sum, block.row<T>(0, 0) + at);
        }
      }
    }
  }
}

}  // namespace

void multiply_lanes(const MatmulProblem& p, const lines::Job& job) {
  void (*kernel)(const MatmulProblem&, const lines::Block&) = nullptr;
  with_widened(p.a.dtype, [&]<class T>(T) { kernel = &multiply_block<T>; });
  lines::run(lines::Plan(job), [&](lines::Blocks& blocks) {
    while (const lines::Block* block = blocks.next()) kernel(p, *block);
  });
}

CLIFFLESS_END_TARGET

#if HWY_ONCE
namespace cliffless::matrices {
namespace {

lines::Job job_of(const MatmulProblem& p) {
  const DType dtype = widened_dtype(p.a.dtype);
  return {.outer = 1,
          .operands = {{{p.output, dtype, lines::Use::kWrite},
                        {p.a, dtype},
                        {p.b, dtype},
                        {p.addend, dtype}}},
          .cycles = real(p.a.size[1] * p.b.size[2] * (p.a.size[2] + 3)) * 1.2 /
                    real(machine().lanes(dtype))};
}

Refusal refuse(const MatmulProblem& p) {
  if (p.a.rank < 3) return "there is no batch";
  return std::max({p.a.elements(), p.b.elements(), p.output.elements()}) > 256 * p.a.size[0]
             ? "the matrices are not tiny"
             : nullptr;
}

}  // namespace

Algorithm<MatmulProblem> lanes() {
  return {
      "lanes", &refuse,
      [](const MatmulProblem& p) { return 3e-6 + threaded(lines::seconds(job_of(batched(p)))); },
      [](const MatmulProblem& p) { CLIFFLESS_DISPATCH(multiply_lanes, p, job_of(batched(p))); }};
}

}  // namespace cliffless::matrices
#endif
