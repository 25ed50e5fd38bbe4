#include "core/exact.h"
#include "ops/checks.h"
#include "ops/scan/problem.h"

namespace cliffless::scanning {
namespace {

// The definition, one element of a line after the other.
class PlainScan {
 public:
  PlainScan(const ScanProblem& problem, int64_t line)
      : p_(problem), input_(line_of(p_.input, p_.dim, line)) {}

  void step(int64_t i) {
    using enum ScanProblem::Function;
    const Exact x = read_exact(input_, i * input_.stride[0]);
    const auto real = x.as<Precise>();
    squares += static_cast<double>(real * real);
    if (i == 0) {
      value = x, total_ = real;
    } else if (p_.has_indices()) {
      if (x.is_nan() || (p_.function == kMax ? x >= value : x <= value)) value = x, index = i;
    } else if (p_.function == kLogSumExp) {
      const Precise gap = real == total_ ? 0 : std::fabs(real - total_);
      value = total_ = std::max(total_, real) + std::log1p(std::exp(-gap));
    } else if (is_float(p_.output.dtype)) {
      value = total_ = p_.function == kSum ? total_ + real : total_ * real;
    } else {
      const uint64_t a = value.bits(), b = x.bits();
      value = static_cast<int64_t>(p_.function == kSum ? a + b : a * b);
    }
  }

  Exact value = 0;
  int64_t index = 0;
  double squares = 0;

 private:
  const ScanProblem& p_;
  View input_;
  Precise total_ = 0;
};

}  // namespace

Terms exact(const ScanProblem& p, int output, int64_t place) {
  const auto [line, position] = line_and_position(p.output, p.dim, place);
  PlainScan scan(p, line);
  for (int64_t i = 0; i <= position; ++i) scan.step(i);
  Terms terms = Terms::of(output == 0 ? scan.value.as<double>() : real(scan.index));
  if (p.function == ScanProblem::kSum) terms.squares += scan.squares;
  return terms;
}

void reference(const ScanProblem& p) {
  const int64_t length = p.input.size[p.dim];
  for (int64_t line = 0; line < p.input.elements() / length; ++line) {
    PlainScan scan(p, line);
    const View output = line_of(p.output, p.dim, line);
    const View indices = p.has_indices() ? line_of(p.indices, p.dim, line) : View{};
    for (int64_t i = 0; i < length; ++i) {
      scan.step(i);
      write_exact(output, i * output.stride[0], scan.value);
      write_if_present(indices, i, real(scan.index));
    }
  }
}

}  // namespace cliffless::scanning
