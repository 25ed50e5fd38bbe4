#include <vector>

#include "core/exact.h"
#include "ops/checks.h"
#include "ops/histogram/problem.h"

namespace cliffless::binning {
namespace {

std::vector<int64_t> plain_counts(const HistogramProblem& p) {
  const auto bins = static_cast<int32_t>(p.output.size[0]);
  std::vector<int64_t> counts(bins + 1);
  const View input = merged(p.input);
  with_widened(input.dtype, [&]<class T>(T) {
    for (int64_t i = 0; i < input.elements(); ++i)
      ++counts[bin_of(read_exact(input, offset_of(input, i)).as<T>(), static_cast<T>(p.low),
                      static_cast<T>(p.high), bins)];
  });
  return counts;
}

}  // namespace

Terms exact(const HistogramProblem& p, int /*output*/, int64_t place) {
  return Terms::of(real(plain_counts(p)[place]));
}

void reference(const HistogramProblem& p) {
  const std::vector<int64_t> counts = plain_counts(p);
  for (int64_t bin = 0; bin < p.output.size[0]; ++bin)
    write_if_present(p.output, bin, real(counts[bin]));
}

}  // namespace cliffless::binning
