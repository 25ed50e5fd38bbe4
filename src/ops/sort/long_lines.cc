// The algorithms that take one line at a time.
#include "core/element.h"
#include "engines/order/radix.h"
#include "engines/order/select.h"
#include "ops/sort/problem.h"
#include "simd/machine.h"

namespace cliffless::sorting {
namespace {

lines::Job along(const SortProblem& p, double cycles) {
  return job_of(p, p.input.dtype, DType::kInt64, lines::Lanes::kAlong, cycles);
}

lines::Job radix_job(const SortProblem& p) {
  return along(p, 3000 + real(p.length()) * order::radix_cycles(p.input));
}

lines::Job select_job(const SortProblem& p) {
  const double length = real(p.length()), ranks = real(p.ranks().count);
  const double share = real(p.ranks().end()) / length, sample = std::pow(length, 2.0 / 3) / 2;
  const double kept = ranks + length * (6 * std::sqrt(share * (1 - share) / sample) + 3 / sample);
  return along(p, 600 + 1.2 * length + 40 * (sample + kept) + 8 * ranks * std::log2(ranks));
}

// One line of a block.
struct SortedLine {
  View input;
  void* values;
  int64_t* indices;

  SortedLine(const SortProblem& p, const lines::Block& block, int64_t line)
      : input(View::contiguous(start(p, block, 0, line), p.input.dtype, {p.length()})),
        values(start(p, block, 1, line)),
        indices(block.row<int64_t>(2, line)) {}

  static char* start(const SortProblem& p, const lines::Block& block, int operand, int64_t line) {
    return block.row<char>(operand, line * size_of(p.input.dtype));
  }

  template <class IndexAt>
  void write(Range places, const IndexAt& index_at) const {
    with_word(input.dtype, [&]<class Word>(Word) {
      const Word* const from = input.as<Word>();
      Word* const to = static_cast<Word*>(values);
      int64_t* const positions = indices;
      for (int64_t i = places.first, end = places.end(); i < end; ++i) {
        const int64_t index = index_at(i);
        positions[i] = index;
        to[i] = from[index];
      }
    });
  }
};

// A single line is shared among the threads. A whole sort works in its own indices' memory.
void run_radix(const SortProblem& p) {
  const lines::Job job = radix_job(p);
  const int workers = job.lines() == 1 ? workers_for(lines::seconds(job)) : 1;
  const bool whole = p.ranks().count == p.length();
  lines::run(lines::Plan(job), [&](lines::Blocks& blocks) {
    const Workspace<uint64_t> first(p.length()), second(whole ? 0 : p.length());
    while (const lines::Block* block = blocks.next()) {
      for (int64_t i = 0; i < block->lines; ++i) {
        const SortedLine line(p, *block, i);
        const order::Sorted sorted = order::radix_sort(
            line.input, p.descending, first.data(),
            whole ? reinterpret_cast<uint64_t*>(line.indices) : second.data(), workers);
        const Split parts = Split::into(p.ranks().count, workers, 16);
        parallel_each(parts.pieces(), workers, [&](int64_t part) {
          line.write(parts[part],
                     [sorted, rank = p.first_rank](int64_t at) { return sorted.index(rank + at); });
        });
      }
    }
  });
  reorder_ties(p);
}

void run_select(const SortProblem& p) {
  const lines::Job job = select_job(p);
  lines::run(lines::Plan(job), [&](lines::Blocks& blocks) {
    order::Selection selection;
    while (const lines::Block* block = blocks.next()) {
      for (int64_t i = 0; i < block->lines; ++i) {
        const SortedLine line(p, *block, i);
        const auto entries =
            selection.find(line.input, p.descending, p.ranks(), p.function == SortProblem::kMedian);
        line.write({0, p.ranks().count}, [&](int64_t at) { return entries[at].index; });
      }
    }
  });
}

}  // namespace

Algorithm<SortProblem> radix() {
  return {"radix",
          [](const SortProblem& p) -> Refusal {
            if (p.function == SortProblem::kMedian) return "a median needs no sort";
            return p.length() > order::kLongestSorted ? "the lines are too long" : nullptr;
          },
          [](const SortProblem& p) { return 2e-6 + threaded(lines::seconds(radix_job(p))); },
          &run_radix};
}

Algorithm<SortProblem> select() {
  return {"select",
          [](const SortProblem& p) -> Refusal {
            return p.function == SortProblem::kSort ? "a sort needs all ranks" : nullptr;
          },
          [](const SortProblem& p) {
            const lines::Job job = select_job(p);
            const double seconds = lines::seconds(job);
            return 2e-6 + std::max(threaded(seconds), seconds / real(job.lines()));
          },
          &run_select};
}

}  // namespace cliffless::sorting
