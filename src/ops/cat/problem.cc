#include "ops/cat/problem.h"

#include "core/element.h"
#include "core/layout.h"
#include "ops/checks.h"

namespace cliffless::joining {

Refusal invalid(const CatProblem& p) {
  if (p.dim < 0 || p.dim >= p.output.rank) return "the output has no such dimension";
  int64_t total = 0;
  for (const View& piece : p.pieces) {
    if (!same_shape(piece, p.output.sliced(p.dim, 0, piece.size[p.dim])))
      return "the shapes differ";
    if (const Refusal reason = check_alike({&p.output, &piece})) return reason;
    total += piece.size[p.dim];
  }
  return total > 0 && total == p.output.size[p.dim] ? nullptr : "the pieces do not fill the output";
}

void describe(const CatProblem& p, Key& key) {
  const int64_t count = std::ssize(p.pieces);
  key.word(" ", name_of(p.output.dtype))
      .shape(" size=", p.output, interleaves(p) ? ~(1U << p.dim) : Key::kAll)
      .number(" dim=", p.dim)
      .numbers(" pieces=", {&count, 1}, Key::kAll)
      .word(" layout=", layout_class(p.pieces[0]));
}

bool interleaves(const CatProblem& p) {
  return fastest_dim(p.output) == p.dim && p.output.size[p.dim] <= 16;
}

}  // namespace cliffless::joining
