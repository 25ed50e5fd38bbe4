// An operand of 8 or 16 bits has so few values that each result is computed once and looked up.
#include <numeric>

#include "core/parallel.h"
#include "engines/move/stage.h"
#include "ops/elementwise/problem.h"
#include "simd/machine.h"

namespace cliffless::elementwise {
namespace {

int64_t values_of(DType dtype) { return int64_t{1} << (8 * size_of(dtype)); }

// The same function, of every value of the first operand.
map::Job job_of_table(const ElementwiseProblem& p, void* arguments, void* table) {
  map::Job job = job_of(p);
  const int64_t count = values_of(p.operands[0].dtype);
  job.output.view = View::contiguous(table, p.output.dtype, {count});
  for (auto& [view, dtype] : job.operands) {
    if (view.present()) view = {view.data, view.dtype, 1, {count}};
  }
  job.operands[0].view = View::contiguous(arguments, p.operands[0].dtype, {count});
  return job;
}

Refusal refuse_lookup(const ElementwiseProblem& p) {
  if (size_of(p.operands[0].dtype) > 2) return "the first operand has more than 16 bits";
  for (int i = 1; i < p.function->operands; ++i) {
    if (fastest_dim(p.operands[i]) >= 0) return "a second operand varies";
  }
  return nullptr;
}

double estimate_lookup(const ElementwiseProblem& p) {
  const View& input = p.operands[0];
  return 2e-6 + threaded(map::seconds(job_of_table(p, nullptr, nullptr))) +
         threaded(1.4 * real(p.output.elements()) * kCycle + memory_seconds(bytes_of(p.output)) +
                  staging_seconds(p.output, input, input.dtype));
}

// Scalar loads keep up with a vector gather.
template <class From, class To>
void look_up(To* to, const From* from, const To* table, int64_t count) {
  constexpr int kGroup = 8;
  int64_t i = 0;
  for (; i + kGroup <= count; i += kGroup) {
#pragma GCC unroll 8
    for (int j = 0; j < kGroup; ++j) to[i + j] = table[from[i + j]];
  }
  for (; i < count; ++i) to[i] = table[from[i]];
}

template <class From>
void run_lookup(const ElementwiseProblem& p) {
  constexpr int64_t kTile = 4096;
  const View& input = p.operands[0];
  const int64_t count = values_of(input.dtype);
  const Workspace<From> arguments(count);
  const Workspace<char> table(count * size_of(p.output.dtype));
  std::iota(arguments.data(), arguments.data() + count, From{0});
  map::run(job_of_table(p, arguments.data(), table.data()));

  const Tiles tiles({&p.output, &input}, kTile);
  parallel(tiles.count(), workers_for(real(input.elements()) * kCycle), [&](Tasks& tasks) {
    Stage source(input.dtype, kTile), result(p.output.dtype, kTile);
    for (int64_t task = 0; tasks.next(task);) {
      const Tiles::Tile tile = tiles[task];
      const View output = tile.of(0);
      with_word(output.dtype, [&]<class To>(To) {
        look_up(static_cast<To*>(result.target(output)),
                static_cast<const From*>(source.fetch(tile.of(1))),
                reinterpret_cast<const To*>(table.data()), tile.elements());
      });
      result.put(output);
    }
  });
}

}  // namespace

Algorithm<ElementwiseProblem> lookup() {
  return {"lookup", &refuse_lookup, &estimate_lookup, [](const ElementwiseProblem& p) {
            size_of(p.operands[0].dtype) == 1 ? run_lookup<uint8_t>(p) : run_lookup<uint16_t>(p);
          }};
}

}  // namespace cliffless::elementwise
