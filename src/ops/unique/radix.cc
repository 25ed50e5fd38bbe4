// Sorts the rows by their first column, settles ties by the others, and then counts the runs.
#include "engines/order/radix.h"

#include <cstring>
#include <numeric>
#include <vector>

#include "core/element.h"
#include "core/exact.h"
#include "core/parallel.h"
#include "engines/move/stage.h"
#include "ops/unique/problem.h"
#include "simd/machine.h"

namespace cliffless::distinct {
namespace {

double core_seconds(const UniqueProblem& p) {
  const double rows = real(p.input.size[0]);
  const double ties = p.input.size[1] > 1 ? 60 * rows + 2 * real(p.input.elements()) : 0;
  return (rows * (order::radix_cycles(p.input) + 6) + ties) * kCycle;
}

// Sets a byte for each rank at which a new row starts.
void mark_starts(const UniqueProblem& p, const order::Sorted& sorted, const Split& parts,
                 uint8_t* starts) {
  const int64_t rows = p.input.size[0], width = p.input.size[1];
  const Workspace<int64_t> keys(width > 1 ? rows * width : 0);
  const auto row = [&](int64_t index) { return std::span(&keys[index * width], width); };
  if (width > 1) {
    order::keys_of(keys.data(), p.input, /*descending=*/false);
    order::settle_runs(sorted.words, rows, sorted.bits, [&](uint64_t a, uint64_t b) {
      return std::ranges::lexicographical_compare(row(static_cast<int64_t>(a)),
                                                  row(static_cast<int64_t>(b)));
    });
  }
  const auto value = [&](int64_t rank) { return read_exact(p.input, sorted.index(rank)); };
  parallel_each(parts.pieces(), static_cast<int>(parts.pieces()), [&](int64_t part) {
    const Range ranks = parts[part];
    for (int64_t rank = std::max<int64_t>(ranks.first, 1); rank < ranks.end(); ++rank)
      starts[rank] = sorted.repeats_key(rank) ? 0 : 1;
    for (int64_t rank = std::max<int64_t>(ranks.first, 1);
         (width > 1 || !sorted.is_exact) && rank < ranks.end(); ++rank) {
      if (starts[rank] != 0) continue;
      starts[rank] = width > 1
                         ? !std::ranges::equal(row(sorted.index(rank)), row(sorted.index(rank - 1)))
                         : value(rank) != value(rank - 1);
    }
  });
  starts[0] = 1;
  for (int64_t rank = rows - 1; width == 1 && rank >= 0 && value(rank).is_nan(); --rank)
    starts[rank] = 1;
}

void run(const UniqueProblem& p) {
  const int64_t rows = p.input.size[0], width = p.input.size[1];
  const int workers = workers_for(core_seconds(p));
  const Workspace<uint64_t> first(rows), second(rows);
  Stage stage(p.input.dtype, rows);
  const View column = p.input.sliced(1, 0, 1);
  const order::Sorted sorted = order::radix_sort(
      contiguous_like(column, const_cast<void*>(stage.fetch(column)), column.dtype),
      /*descending=*/false, first.data(), second.data(), workers);

  const Split parts = Split::into(rows, workers, 64);
  auto* const starts =
      reinterpret_cast<uint8_t*>(sorted.words == first.data() ? second.data() : first.data());
  mark_starts(p, sorted, parts, starts);
  std::vector<int64_t> before(parts.pieces() + 1);
  parallel_each(parts.pieces(), workers, [&](int64_t part) {
    before[part + 1] =
        std::reduce(starts + parts[part].first, starts + parts[part].end(), int64_t{0});
  });
  std::partial_sum(before.begin(), before.end(), before.begin());

  const std::pair<void*, int64_t*> results = p.reserve(before.back());
  parallel_each(parts.pieces(), workers, [&](int64_t part) {
    const Range ranks = parts[part];
    const order::Sorted own = sorted;
    int64_t* const inverse = p.inverse.as<int64_t>();
    for (int64_t rank = ranks.first, place = before[part] - 1;
         inverse != nullptr && rank < ranks.end(); ++rank)
      inverse[own.index(rank)] = place += starts[rank];
    // The ranks at which rows start are gathered first, as a branch on each would be mispredicted.
    with_word(p.input.dtype, [&]<class Word>(Word) {
      int64_t found[256], place = before[part];
      for (int64_t top = ranks.first; top < ranks.end(); top += std::ssize(found)) {
        int64_t count = 0;
        for (int64_t rank = top, end = std::min(top + std::ssize(found), ranks.end()); rank < end;
             ++rank)
          found[count] = rank, count += starts[rank];
        Word* to = static_cast<Word*>(results.first) + place * width;
        for (int64_t i = 0; i < count; ++i, to += width) {
          const Word* const from = p.input.as<Word>() + own.index(found[i]) * width;
          width == 1 ? void(*to = *from) : void(std::copy_n(from, width, to));
        }
        if (p.counts) std::copy_n(found, count, results.second + place);
        place += count;
      }
    });
  });
  for (int64_t i = 0; p.counts && i < before.back(); ++i)
    results.second[i] = (i + 1 < before.back() ? results.second[i + 1] : rows) - results.second[i];
}

}  // namespace

Algorithm<UniqueProblem> radix() {
  return {"radix",
          [](const UniqueProblem& p) -> Refusal {
            return p.input.size[0] > order::kLongestSorted ? "there are too many rows" : nullptr;
          },
          [](const UniqueProblem& p) { return 5e-6 + threaded(core_seconds(p)); }, &run};
}

}  // namespace cliffless::distinct
