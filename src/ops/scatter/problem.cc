#include "ops/scatter/problem.h"

#include "core/parallel.h"
#include "engines/move/indices.h"
#include "engines/move/stage.h"
#include "ops/checks.h"
#include "simd/machine.h"

namespace cliffless::scattering {

Refusal invalid(const ScatterProblem& p) {
  if (p.dim < 0 || p.dim >= p.output.rank) return "the output has no such dimension";
  if (p.indices.dtype < DType::kInt32) return "the indices must be int32 or int64";
  const int64_t count = p.indices.size[p.dim];
  if (!same_lines(p.output, p.indices, p.dim) || !same_lines(p.output, p.source, p.dim) ||
      (!p.picks.present() && p.source.size[p.dim] != count) ||
      (p.initial.present() && !same_shape(p.initial, p.output)) ||
      !absent_or_vector_of(p.picks, count) || !absent_or_vector_of(p.weights, count))
    return "the shapes differ";
  if (p.picks.present() && p.picks.dtype < DType::kInt32)
    return "the indices must be int32 or int64";
  if (!is_plain(p) && (p.function != ScatterProblem::kSum || !name_slices(p.indices, p.dim)))
    return "only sums of whole slices take factors";
  if (!is_float(p.output.dtype) && (!is_plain(p) || p.function == ScatterProblem::kMean))
    return "integers take no factors, and have no mean";
  if (p.output.dtype == DType::kBool && (p.function == ScatterProblem::kSum))
    return "bools have no sum";
  return check_alike({&p.output, &p.source, &p.initial});
}

void describe(const ScatterProblem& p, Key& key) {
  key.word(" ", name_of(p.output.dtype))
      .word(" function=", ScatterProblem::kNames[p.function])
      .shape(" y=", p.output, Key::kAll)
      .number(" dim=", p.dim)
      .numbers(" count=", {&p.indices.size[p.dim], 1}, Key::kAll)
      .word(" layout=", layout_class(p.output))
      .word(" source_layout=", layout_class(p.source))
      .flag(" slices", name_slices(p.indices, p.dim))
      .flag(" bags", p.picks.present())
      .flag(" from_zero", !p.initial.present())
      .flag(" indexing", p.from_end);
}

double starting_seconds(const ScatterProblem& p) {
  return p.initial.present() && p.initial.data == p.output.data
             ? 0
             : memory_seconds(bytes_of(p.initial) + bytes_of(p.output));
}

void start_output(const ScatterProblem& p) {
  if (p.initial.data == p.output.data) return;
  int64_t zero = 0;
  const View zeros{&zero, p.output.dtype, p.output.rank, p.output.size};
  convert(p.output, p.initial.present() ? p.initial : zeros, workers_for(starting_seconds(p)));
}

}  // namespace cliffless::scattering
