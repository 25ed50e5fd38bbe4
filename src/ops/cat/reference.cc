#include "core/element.h"
#include "core/layout.h"
#include "ops/cat/problem.h"

namespace cliffless::joining {

void reference(const CatProblem& p) {
  int64_t first = 0;
  for (const View& piece : p.pieces) {
    const View part = p.output.sliced(p.dim, first, piece.size[p.dim]);
    for (int64_t i = 0; i < part.elements(); ++i)
      copy_element(part, offset_of(part, i), piece, offset_of(piece, i));
    first += piece.size[p.dim];
  }
}

}  // namespace cliffless::joining
