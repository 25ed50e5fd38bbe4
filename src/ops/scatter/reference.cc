#include <vector>

#include "core/exact.h"
#include "engines/move/indices.h"
#include "ops/checks.h"
#include "ops/scatter/problem.h"

namespace cliffless::scattering {
namespace {

struct Tally {
  Exact value = 0;
  Precise total = 0;
  int64_t count = 0;
  double squares = 0;

  void take(const ScatterProblem& p, Exact x) {
    using enum ScatterProblem::Function;
    const auto real = x.as<Precise>();
    squares += static_cast<double>(real * real);
    if (count++ == 0 || p.function == kAssign) {
      value = x, total = real;
    } else if (p.function == kMax || p.function == kMin) {
      if (x.is_nan() || (p.function == kMax ? x > value : x < value)) value = x;
    } else if (is_float(p.output.dtype)) {
      value = total = p.function == kProduct ? total * real : total + real;
    } else {
      const uint64_t a = value.bits(), b = x.bits();
      value = static_cast<int64_t>(p.function == kProduct ? a * b : a + b);
    }
  }
};

Exact scaled(const ScatterProblem& p, Exact x, double weight) {
  if (is_float(p.output.dtype)) return x.as<Precise>() * p.alpha * weight;
  return static_cast<int64_t>(x.bits() * Exact(p.alpha * weight).bits());
}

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
          p, scaled(p, read_exact(source, pick * source.stride[0]), read_or(p.weights, j, 1)));
  }
  for (int64_t i = 0; i < size; ++i) {
    if (tallies[i].count == 0) tallies[i].take(p, start(i));
    if (p.function != ScatterProblem::kMean) continue;
    Tally& t = tallies[i];
    t.value = is_float(p.output.dtype) ? Exact(t.total / t.count)
                                       : Exact(t.value.as<int64_t>() / t.count);
  }
  return tallies;
}

}  // namespace

Terms exact(const ScatterProblem& p, int /*output*/, int64_t place) {
  const auto [line, position] = line_and_position(p.output, p.dim, place);
  const Tally tally = tallies_of(p, line)[position];
  Terms terms = Terms::of(tally.value.as<double>());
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
