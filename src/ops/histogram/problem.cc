#include "ops/histogram/problem.h"

#include "ops/checks.h"

namespace cliffless::binning {

Refusal invalid(const HistogramProblem& p) {
  if (p.output.rank != 1 || p.output.size[0] < 1 || p.output.size[0] > 1 << 24)
    return "the bins are too few or too many";
  if (is_float(p.input.dtype) &&
      !(static_cast<float>(p.low) < static_cast<float>(p.high) && std::max(-p.low, p.high) < 1e30))
    return "the range is empty or huge";
  return check_alike({&p.input});
}

void describe(const HistogramProblem& p, Key& key) {
  key.word(" ", name_of(p.input.dtype))
      .shape(" x=", p.input, Key::kAll)
      .shape(" bins=", p.output, Key::kAll)
      .word(" layout=", layout_class(p.input));
}

}  // namespace cliffless::binning
