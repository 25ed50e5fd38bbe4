// Each thread skips ahead to its own stretch of the generator's one stream.
#include <cmath>
#include <cstring>

#include "core/element.h"
#include "core/parallel.h"
#include "engines/move/cast.h"
#include "engines/move/stage.h"
#include "ops/random/transform.h"
#include "simd/machine.h"

namespace cliffless::drawing {
namespace {

constexpr int64_t kChunk = 1024;
// Cycles for a vector of words.
constexpr double kSkipping = 3, kDrawing = 8;

double core_seconds(const RandomProblem& p) {
  const bool has_maths =
      p.function == RandomProblem::kNormal || p.function == RandomProblem::kExponential;
  const bool is_scalar = has_maths
                             ? p.output.dtype == DType::kFloat64 ||
                                   (p.has_blocks() && p.normals == RandomProblem::kLibraryBlocks)
                             : p.function == RandomProblem::kInteger && p.words() == 2;
  const double vectors =
      p.words() * (kDrawing + (has_maths ? 18 : 3)) / real(machine().lanes(DType::kFloat32));
  return real(p.output.elements()) * (vectors + (is_scalar ? 20 : 0)) * kCycle +
         memory_seconds(bytes_of(p.output));
}

void fill(const RandomProblem& p, Twister& twister, Range elements) {
  const DType dtype = dtype_of_values(p), given = p.chances.dtype;
  const Workspace<uint32_t> words(2 * kChunk);
  const Workspace<double> values(kChunk), raw(kChunk);
  std::memset(words.data(), 0, 2 * kChunk * sizeof(uint32_t));
  Stage chances(dtype, kChunk);
  const bool in_order = is_contiguous(p.chances);
  for (int64_t first = elements.first; first < elements.end(); first += kChunk) {
    const int64_t count = std::min(kChunk, elements.end() - first);
    const void* chance = nullptr;
    if (p.chances.present() && in_order) {
      chance = chances.fetch(View::contiguous(p.chances.shifted(first).data, given, {count}));
    } else if (p.chances.present()) {
      copy_flat(raw.data(), dtype, p.chances, {first, count});
      chance = raw.data();
    }
    twister.draw(words.data(), count * p.words());
    const View to = View::contiguous(p.output.shifted(first).data, p.output.dtype, {count});
    const bool direct = to.dtype == dtype && count % kRounding == 0;
    transform(p, direct ? to.data : values.data(), words.data(), chance, count);
    const View made = View::contiguous(values.data(), dtype, {count});
    if (!direct) to.dtype == dtype ? copy(to, made) : cast(to, made);
  }
}

void fill_on_threads(const RandomProblem& p, Twister& twister, Range elements) {
  const int workers = workers_for(core_seconds(p));
  const Split split = Split::into(elements.count, workers, kChunk);
  const Twister start = twister;
  parallel_each(split.pieces(), workers, [&](int64_t piece) {
    const auto [first, count] = split[piece];
    Twister own = start;
    own.skip(first * p.words());
    fill(p, own, {elements.first + first, count});
    if (piece + 1 == split.pieces()) twister = own;
  });
}

void fill_pairs(const RandomProblem& p, RandomState& state) {
  const int64_t first = state.spare ? 1 : 0, count = p.output.elements() - first;
  if (state.spare) write(p.output, 0, std::fma(*state.spare, p.second, p.first));
  state.spare.reset();
  fill_on_threads(p, state.twister, {first, count / 2 * 2});
  if (count % 2 == 0) return;
  double last[2];
  fill({.function = p.function,
        .normals = p.normals,
        .output = View::contiguous(last, DType::kFloat64, {2})},
       state.twister, {0, 2});
  write(p.output, first + count - 1, std::fma(last[0], p.second, p.first));
  state.spare = last[1];
}

void run(const RandomProblem& problem) {
  RandomProblem p = problem;
  const int64_t count = p.output.elements();
  // A chunk of chances in another layout would use a few bytes of each cache line.
  if (p.chances.present() && p.chances.dtype == p.output.dtype &&
      fastest_dim(p.chances) != fastest_dim(p.output)) {
    convert(p.output, p.chances, workers_for(core_seconds(p)));
    p.chances = p.output;
  }
  p.source->advance([&](RandomState& state) {
    if (p.function == RandomProblem::kNormal && !p.has_blocks()) return fill_pairs(p, state);
    const int64_t rest = p.has_blocks() ? count % kBlock : 0;
    fill_on_threads(p, state.twister, {0, count - rest});
    if (rest == 0) return;
    state.twister.skip(words_before_last_block(p));
    fill(p, state.twister, {count - kBlock, kBlock});
  });
}

double estimate(const RandomProblem& p) {
  const double skipping = real(p.output.elements() * p.words()) * kSkipping /
                          real(machine().lanes(DType::kFloat32)) * kCycle;
  return 2e-6 + skipping + threaded(core_seconds(p) - skipping);
}

}  // namespace

Algorithm<RandomProblem> stream() {
  return {"stream", &accept_all<RandomProblem>, &estimate, &run};
}

}  // namespace cliffless::drawing
