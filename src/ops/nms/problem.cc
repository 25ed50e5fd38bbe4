#include "ops/nms/problem.h"

#include <bit>
#include <cmath>

#include "core/element.h"
#include "ops/checks.h"

namespace cliffless::suppression {
namespace {

// An integer that falls as the score rises.
uint64_t rank_key(double score) {
  if (std::isnan(score)) return 0;
  const auto bits = std::bit_cast<uint64_t>(score == 0 ? 0.0 : score);
  return score < 0 ? bits : ~bits & INT64_MAX;
}

}  // namespace

Refusal invalid(const NmsProblem& p) {
  if (p.boxes.rank != 2 || p.boxes.size[1] != 4) return "the boxes must be N x 4";
  if (!has_shape(p.scores, {p.boxes.size[0]})) return "each box needs one score";
  if (const Refusal reason = check_operands({&p.boxes, &p.scores})) return reason;
  return size_of(p.boxes.dtype) == 2 ? "the dtype is not float32 or float64" : nullptr;
}

void describe(const NmsProblem& p, Key& key) {
  key.word(" ", name_of(p.boxes.dtype)).numbers(" boxes=", {p.boxes.size.data(), 1}, Key::kAll);
}

std::vector<int64_t> ranking(const View& scores) {
  std::vector<std::pair<uint64_t, int64_t>> keyed(scores.size[0]);
  for (int64_t i = 0; i < scores.size[0]; ++i) keyed[i] = {rank_key(read_or(scores, i, 0)), i};
  if (!std::is_sorted(keyed.begin(), keyed.end())) std::sort(keyed.begin(), keyed.end());
  std::vector<int64_t> order(keyed.size());
  std::transform(keyed.begin(), keyed.end(), order.begin(),
                 [](const auto& entry) { return entry.second; });
  return order;
}

void write_result(const NmsProblem& p, std::span<const int64_t> kept) {
  void* result = p.allocate(View::contiguous(nullptr, DType::kInt64, {std::ssize(kept)}));
  std::copy(kept.begin(), kept.end(), static_cast<int64_t*>(result));
}

}  // namespace cliffless::suppression
