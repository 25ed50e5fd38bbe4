#include "core/element.h"
#include "core/layout.h"
#include "ops/rearrange/problem.h"

namespace cliffless::rearranging {

void reference(const RearrangeProblem& p) {
  for (const auto& [box, values] : p.pieces) {
    View part = p.output;
    for (int dim = 0; dim < part.rank; ++dim)
      part = part.sliced(dim, box[dim].first, box[dim].count);
    for (int64_t i = 0; i < part.elements(); ++i)
      copy_element(part, offset_of(part, i), values, offset_of(values, i));
  }
  if (!p.is_triangle()) return;
  const int64_t rows = p.output.size[p.output.rank - 2], columns = p.output.size[p.output.rank - 1];
  for (int64_t i = 0; i < p.output.elements(); ++i) {
    const int64_t diagonal = i % columns - i / columns % rows;
    if (p.function == RearrangeProblem::kLower ? diagonal > p.diagonal : diagonal < p.diagonal)
      write(p.output, i, 0);
  }
}

}  // namespace cliffless::rearranging
