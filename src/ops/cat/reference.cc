#include "ops/cat/problem.h"
#include "ops/elementwise/problem.h"

namespace cliffless::joining {

void reference(const CatProblem& p) {
  int64_t first = 0;
  for (const View& piece : p.pieces) {
    const View part = p.output.sliced(p.dim, first, piece.size[p.dim]);
    elementwise::reference({.common = part.dtype, .a = piece, .output = part});
    first += piece.size[p.dim];
  }
}

}  // namespace cliffless::joining
