#include <cmath>

#include "core/element.h"
#include "core/layout.h"
#include "ops/extremum/problem.h"

namespace cliffless::extremum {

void reference(const ExtremumProblem& p) {
  const View first = p.input.sliced(p.dim, 0, 1);
  const bool floats = is_float(p.input.dtype);
  for (int64_t i = 0; i < first.elements(); ++i) {
    const auto at = [&](int64_t k) { return offset_of(first, i) + k * p.input.stride[p.dim]; };
    const auto value = [&](int64_t k) -> long double {
      if (floats) return read(p.input, at(k));
      return read_integer(p.input, at(k));
    };
    for (const bool smallest : {false, true}) {
      int64_t best = 0;
      for (int64_t k = 1; k < p.input.size[p.dim] && !std::isnan(value(best)); ++k) {
        if (!(smallest ? value(k) >= value(best) : value(k) <= value(best))) best = k;
      }
      if (p.indices.present() && smallest == p.of_smallest)
        write_integer(p.indices, offset_of(p.indices, i), best);
      if (const View& result = smallest ? p.smallest : p.largest; result.present()) {
        floats ? write(result, offset_of(result, i), read(p.input, at(best)))
               : write_integer(result, offset_of(result, i), read_integer(p.input, at(best)));
      }
    }
  }
}

}  // namespace cliffless::extremum
