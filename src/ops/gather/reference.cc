#include "core/element.h"
#include "core/layout.h"
#include "engines/move/indices.h"
#include "ops/gather/problem.h"

namespace cliffless::gathering {

void reference(const GatherProblem& p) {
  const View origins = origins_of(p);
  const int64_t size = p.input.size[p.dim];
  for (int64_t i = 0; i < p.output.elements(); ++i) {
    int64_t index = read_integer(p.indices, offset_of(p.indices, i));
    if (p.from_end && index < 0) index += size;
    if (index < 0 || index >= size) throw_out_of_range();
    const int64_t from = offset_of(origins, i) + index * p.input.stride[p.dim];
    copy_element(p.output, offset_of(p.output, i), p.input, from);
  }
}

}  // namespace cliffless::gathering
