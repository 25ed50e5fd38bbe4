#include <vector>

#include "engines/move/indices.h"
#include "ops/checks.h"
#include "ops/scatter/problem.h"

namespace cliffless::scattering {
namespace {

struct Tally {
  Exact value = 0;
  int64_t count = 0;
  double squares = 0;

  void take(const ScatterProblem& p, Exact x) {
    using enum ScatterProblem::Function;
    squares += static_cast<double>(x * x);
    if (count++ == 0 || p.function == kAssign) {
      value = x;
    } else if (p.function == kMax || p.function == kMin) {
      if (std::isnan(x) || (p.function == kMax ? x > value : x < value)) value = x;
    } else if (is_float(p.output.dtype)) {
      value = p.function == kProduct ? value * x : value + x;
    } else {
      const auto a = static_cast<uint64_t>(static_cast<int64_t>(value)),
                 b = static_cast<uint64_t>(static_cast<int64_t>(x));
      value = static_cast<int64_t>(p.function == kProduct ? a * b : a + b);
    }
  }
};

// All places of one line of the output.
std::vector<Tally> tallies_of(const ScatterProblem& p, int64_t line) {
  const int64_t size = p.output.size[p.dim];
  const View indices = line_of(p.indices, p.dim, line), source = line_of(p.source, p.dim, line);
  const View initial = p.initial.present() ? line_of(p.initial, p.dim, line) : View{};
  const auto start = [&](int64_t i) {
    return initial.present() ? read_exact(initial, i * initial.stride[0]) : 0;
  };
  std::vector<Tally> tallies(size);
  for (int64_t i = 0; i < size && p.includes_initial; ++i) tallies[i].take(p, start(i));
  for (int64_t j = 0; j < indices.size[0]; ++j) {
    const int64_t index = read_integer(indices, j * indices.stride[0]);
    const int64_t pick = p.picks.present() ? read_integer(p.picks, j * p.picks.stride[0]) : j;
    if (index >= size || index < (p.from_end ? -size : 0)) throw_out_of_range();
    if (p.skipped < 0 || index != p.skipped)
      tallies[(index + size) % size].take(
          p, read_exact(source, pick * source.stride[0]) * p.alpha * read_or(p.weights, j, 1));
  }
  for (int64_t i = 0; i < size; ++i) {
    if (tallies[i].count == 0) tallies[i].take(p, start(i));
    if (p.function == ScatterProblem::kMean) tallies[i].value /= tallies[i].count;
  }
  return tallies;
}

}  // namespace

Terms exact(const ScatterProblem& p, int /*output*/, int64_t place) {
  const auto [line, position] = line_and_position(p.output, p.dim, place);
  const Tally tally = tallies_of(p, line)[position];
  Terms terms = Terms::of(static_cast<double>(tally.value));
  if (p.function == ScatterProblem::kSum) terms.squares = tally.squares;
  if (p.function == ScatterProblem::kMean)
    terms.squares = tally.squares / real(tally.count * tally.count);
  return terms;
}

void reference(const ScatterProblem& p) {
  const int64_t size = p.output.size[p.dim];
  check_indices(p.indices, size, p.from_end);
  if (p.picks.present()) check_indices(p.picks, p.source.size[p.dim], false);
  for (int64_t line = 0; line < p.output.elements() / size; ++line) {
    const std::vector<Tally> tallies = tallies_of(p, line);
    const View output = line_of(p.output, p.dim, line);
    for (int64_t i = 0; i < size; ++i) write_exact(output, i * output.stride[0], tallies[i].value);
  }
}

}  // namespace cliffless::scattering
