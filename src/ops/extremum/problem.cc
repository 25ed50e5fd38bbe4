#include "ops/extremum/problem.h"

#include "core/element.h"
#include "core/layout.h"
#include "ops/checks.h"

namespace cliffless::extremum {

Refusal invalid(const ExtremumProblem& p) {
  if (p.dim < 0 || p.dim >= p.input.rank) return "the input has no such dimension";
  const bool fits = p.indices.present() ? p.indices.dtype == DType::kInt64 &&
                                              !(p.of_smallest ? p.largest : p.smallest).present()
                                        : p.largest.present() && p.smallest.present();
  if (!fits) return "the results must be indices, with or without their values, or both values";
  for (const View* result : {&p.largest, &p.smallest, &p.indices}) {
    if (result->present() && !same_shape(*result, p.input.sliced(p.dim, 0, 1)))
      return "a result needs the input's shape, with size 1 along the dimension";
  }
  return check_alike({&p.input, &p.largest, &p.smallest});
}

void describe(const ExtremumProblem& p, Key& key) {
  const bool values = p.largest.present() || p.smallest.present();
  key.word(" ", name_of(p.input.dtype))
      .word(" function=", !p.indices.present() ? "aminmax"
                          : p.of_smallest      ? (values ? "min" : "argmin")
                                               : (values ? "max" : "argmax"))
      .shape(" x=", p.input, ~(1U << p.dim))
      .number(" dim=", p.dim)
      .word(" layout=", layout_class(p.input));
}

}  // namespace cliffless::extremum
