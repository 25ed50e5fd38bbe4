#include "core/element.h"
#include "core/layout.h"
#include "ops/gather/problem.h"

namespace cliffless::gathering {

void reference(const GatherProblem& p) {
  const View origins = origins_of(p);
  const int64_t size = p.input.size[p.dim];
  with_word(p.input.dtype, [&]<class Word>(Word) {
    for (int64_t i = 0; i < p.output.elements(); ++i) {
      int64_t index = read_integer(p.indices, offset_of(p.indices, i));
      if (p.from_end && index < 0) index += size;
      if (index < 0 || index >= size) throw_out_of_range();
      p.output.as<Word>()[offset_of(p.output, i)] =
          p.input.as<Word>()[offset_of(origins, i) + index * p.input.stride[p.dim]];
    }
  });
}

}  // namespace cliffless::gathering
