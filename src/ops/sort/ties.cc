// A sort that need not be stable is std::sort in PyTorch, and programs come to count on where that
// leaves equal elements. Its steps are replayed here on the elements' ranks, which are known by
// now. Only the stretches in which a tie will end up need that, so few ties cost little.
#include <bit>
#include <cstring>

#include "core/element.h"
#include "engines/order/keys.h"
#include "ops/sort/problem.h"

namespace cliffless::sorting {
namespace {

constexpr int64_t kLeaf = 16;  // the stretches that it leaves to a stable insertion sort

struct Element {
  uint32_t rank;  // of the first of the elements that equal it
  uint32_t index;

  bool operator<(Element other) const { return rank < other.rank; }
};

// Hoare's partition around the median of three, with its exchanges found without branches.
Element* partition(Element* first, Element* last) {
  Element *const a = first + 1, *const b = first + (last - first) / 2, *const c = last - 1;
  std::swap(*first, *(*a < *b ? (*b < *c ? b : *a < *c ? c : a) : (*a < *c ? a : *b < *c ? c : b)));
  const Element pivot = *first;
  constexpr int kBlock = 32;
  // Where each side would stop, and how many of those places are used up.
  Element *lefts[kBlock], *rights[kBlock], *left = first + 1, *right = last;
  int left_count = 0, right_count = 0, left_used = 0, right_used = 0;
  while (right - left >= 2) {
    const auto block = std::min<int64_t>(kBlock, (right - left) / 2);
    if (left_used == left_count) {
      left_used = left_count = 0;
      for (int64_t i = 0; i < block; ++i, ++left)
        lefts[left_count] = left, left_count += *left < pivot ? 0 : 1;
    }
    if (right_used == right_count) {
      right_used = right_count = 0;
      for (int64_t i = 0; i < block; ++i)
        rights[right_count] = --right, right_count += pivot < *right ? 0 : 1;
    }
    for (int pairs = std::min(left_count - left_used, right_count - right_used); pairs > 0; --pairs)
      std::swap(*lefts[left_used++], *rights[right_used++]);
  }
  if (left_used < left_count) left = lefts[left_used];
  if (right_used < right_count) right = rights[right_used] + 1;
  for (;; ++left) {
    while (*left < pivot) ++left;
    --right;
    while (pivot < *right) --right;
    if (left >= right) return left;
    std::swap(*left, *right);
  }
}

class Replay {
 public:
  explicit Replay(int64_t length)
      : length_(length), tied_(length + 1), elements_(length), next_(length) {}

  // Reorders the indices of a stable sort. Returns whether there is a tie.
  bool run(const View& sorted, int64_t* indices) {
    if (!mark_ties(sorted)) return false;
    for (int64_t place = 0, rank = 0; place < length_; ++place) {
      rank = (tied_[place] & kRepeats) != 0 ? rank : place;
      elements_[indices[place]] = {static_cast<uint32_t>(rank),
                                   static_cast<uint32_t>(indices[place])};
      next_[place] = static_cast<uint32_t>(place);
      tied_[place] |= (tied_[place + 1] & kRepeats) != 0 ? kIsRepeated : 0;
    }
    sort(0, length_, 2 * (static_cast<int>(std::bit_width(static_cast<uint64_t>(length_))) - 1));
    // What is left of the sort is stable.
    for (int64_t i = 0; i < length_; ++i) {
      const auto [rank, index] = elements_[i];
      if (tied_[rank] != 0) indices[next_[rank]++] = index;
    }
    return true;
  }

 private:
  static constexpr uint8_t kRepeats = 1, kIsRepeated = 2;

  bool mark_ties(const View& sorted) {
    int64_t keys[512];
    uint8_t* const tied = tied_.data();
    uint8_t any = tied[0] = tied[length_] = 0;
    for (int64_t first = 0; first + 1 < length_; first += std::ssize(keys) - 1) {
      const int64_t count = std::min<int64_t>(std::ssize(keys), length_ - first);
      order::keys_of(keys, sorted.sliced(0, first, count), /*descending=*/false);
      for (int64_t i = 1; i < count; ++i)
        any |= tied[first + i] = keys[i] == keys[i - 1] ? kRepeats : 0;
    }
    return any != 0;
  }

  void sort(int64_t first, int64_t end,
            int depth) {  // NOLINT(misc-no-recursion): `depth` bounds it
    Element* const all = elements_.data();
    while (end - first > kLeaf && std::any_of(&tied_[first], &tied_[end], std::identity())) {
      if (depth-- == 0) return std::partial_sort(all + first, all + end, all + end);
      const int64_t cut = partition(all + first, all + end) - all;
      sort(cut, end, depth);
      end = cut;
    }
  }

  int64_t length_;
  Workspace<uint8_t> tied_;
  Workspace<Element> elements_;
  Workspace<uint32_t> next_;  // for each rank, the place of its next element
};

}  // namespace

void reorder_ties(const SortProblem& p) {
  if (p.is_stable || p.length() <= kLeaf) return;
  lines::Job job =
      job_of(p, p.input.dtype, DType::kInt64, lines::Lanes::kAlong, 10 * real(p.length()));
  job.operands[1].use = job.operands[2].use = lines::Use::kUpdate;
  lines::run(lines::Plan(job), [&](lines::Blocks& blocks) {
    Replay replay(p.length());
    while (const lines::Block* block = blocks.next()) {
      with_word(p.input.dtype, [&]<class Word>(Word) {
        for (int64_t line = 0; line < block->lines; ++line) {
          Word* const values = block->row<Word>(1, line);
          int64_t* const indices = block->row<int64_t>(2, line);
          if (!replay.run(View::contiguous(values, p.input.dtype, {p.length()}), indices)) continue;
          // Equal zeros and NaNs may differ in their bits.
          for (int64_t i = 0; i < p.length() && is_float(p.input.dtype); ++i)
            values[i] = block->row<Word>(0, line)[indices[i]];
        }
      });
    }
  });
}

}  // namespace cliffless::sorting
