#include "engines/move/panels.h"

#include "engines/lines/lines.h"
#include "simd/machine.h"

namespace cliffless::panels {
namespace {

LoopNest<2> nest_of(const Job& job) { return LoopNest<2>({&job.to, &job.from}, job.dim); }

int64_t elements_of_slice(const Job& job) { return job.to.elements() / job.to.size[job.dim]; }

bool can_stage(const Job& job) {
  const int64_t rows = job.to.size[job.dim] + job.from.size[job.dim];
  return rows <= 8192 && rows <= 8 * job.slices && elements_of_slice(job) >= lines::kPack / 2;
}

bool is_direct(const Job& job) {
  const auto [width, stride] = nest_of(job).loops[0];
  return job.dtype == job.to.dtype && stride[0] == 1 && stride[1] == 1 &&
         (width >= lines::kPack || !can_stage(job));
}

lines::Job staged(const Job& job) {
  const lines::Use use = job.updates ? lines::Use::kUpdate : lines::Use::kWrite;
  return {.outer = job.to.rank - 1,
          .operands = {{{lines::line_last(job.to, job.dim), job.dtype, use},
                        {lines::line_last(job.from, job.dim), job.dtype}}},
          .cycles = 0.3 * real(job.slices),
          .walks_rows = true,
          .is_exact = true};
}

}  // namespace

bool can_run(const Job& job) { return is_direct(job) || can_stage(job); }

double seconds(const Job& job) {
  if (!is_direct(job)) return lines::seconds(staged(job));
  const double rows = real(job.slices + job.items);
  return memory_seconds(rows * real(elements_of_slice(job) * size_of(job.dtype))) +
         rows * real(nest_of(job).iterations(1)) * 8 * kCycle;
}

void run(const Job& job, FunctionRef<void(const Panel&)> kernel) {
  if (!is_direct(job)) {
    const lines::Job each = staged(job);
    return lines::run(lines::Plan(each), [&](lines::Blocks& blocks) {
      while (const lines::Block* b = blocks.next())
        kernel({b->data[0], b->data[1], b->pitch[0], b->pitch[1], b->lines, {0, job.items}});
    });
  }
  constexpr int64_t kTaskBytes = 64 << 10;
  const LoopNest<2> nest = nest_of(job);
  const int64_t size = size_of(job.dtype);
  const Split columns = Split::even(nest.loops[0].size, kTaskBytes / 8 / size, 64);
  const Split items = Split::even(job.items, kTaskBytes / (columns.step * size));
  const Split outer =
      Split::even(nest.iterations(1), kTaskBytes / (items.step * columns.step * size));
  parallel_each(items.pieces() * columns.pieces() * outer.pieces(), workers_for(seconds(job)),
                [&](int64_t task) {
                  const Range some = items.take(task), part = columns.take(task),
                              range = outer.take(task);
                  for (int64_t i = range.first; i < range.end(); ++i) {
                    const auto at = nest.offsets(1, i);
                    kernel({job.to.as<char>() + (at[0] + part.first) * size,
                            job.from.as<char>() + (at[1] + part.first) * size,
                            job.to.stride[job.dim], job.from.stride[job.dim], part.count, some});
                  }
                });
}

}  // namespace cliffless::panels
