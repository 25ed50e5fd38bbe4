#include "ops/reduce/problem.h"

#include "core/layout.h"
#include "ops/checks.h"

namespace cliffless::reduction {

reduce::Job job_of(const ReduceProblem& p) {
  reduce::Job job{{}, p.function->cycles, p.input, p.dims, {}, p.parameter};
  for (int i = 0; i < 2 && p.function->returns[i] != Reduction::kNone; ++i)
    job.results[p.function->returns[i]] = p.outputs[i];
  p.function->prepare(job);
  return job;
}

DType dtype_of_output(const ReduceProblem& p, int output) {
  using enum Reduction::Gives;
  const Reduction::Gives gives = p.function->gives;
  const DType input = p.input.dtype;
  if (gives == kCount || (gives == kPosition && p.function->returns[output] == 1))
    return DType::kInt64;
  if (gives == kTruth) return input == DType::kUInt8 ? input : DType::kBool;
  return p.dtype.value_or(gives == kTotal && !is_float(input) ? DType::kInt64 : input);
}

Refusal invalid(const ReduceProblem& p) {
  if (p.dims == 0 || p.dims >> p.input.rank != 0) return "the input has no such dimension";
  // The host converts the input first.
  const DType from = p.input.dtype, to = p.dtype.value_or(from);
  if (to != from && (is_half(to) || to == DType::kBool || (is_float(from) && !is_float(to))))
    return "converting to the result's dtype would round";
  if (job_of(p).kernels.fields == 0) return "there is no kernel for this dtype";
  for (int i = 0; i < 2; ++i) {
    const View& output = p.outputs[i];
    if (output.present() != (p.function->returns[i] != Reduction::kNone))
      return "the outputs are not the function's";
    if (output.present() && (output.dtype != dtype_of_output(p, i) ||
                             !same_shape(output, reduce::first_of(p.input, p.dims))))
      return "an output has the wrong dtype or shape";
  }
  return check_alike({&p.input});
}

void describe(const ReduceProblem& p, Key& key) {
  Extents dims{};
  size_t count = 0;
  for (int dim = 0; dim < p.input.rank; ++dim) {
    if ((p.dims >> dim & 1) != 0) dims[count++] = dim;
  }
  // A short dimension that is reduced, such as the channels, rarely changes.
  const bool steady = count == 1 && p.input.size[dims[0]] <= 1024;
  key.word(" ", name_of(p.input.dtype))
      .word(" function=", p.function->name)
      .shape(" x=", p.input, steady ? ~p.dims : Key::kAll)
      .numbers(" dim=", {dims.data(), count})
      .word(" layout=", layout_class(p.input));
  if (p.dtype.value_or(p.input.dtype) != p.input.dtype) key.word(" to=", name_of(*p.dtype));
  if (p.function->name == std::string_view("norm"))
    key.word(" order=", p.parameter == 1          ? "1"
                        : p.parameter == 2        ? "2"
                        : std::isinf(p.parameter) ? "inf"
                                                  : "other");
}

}  // namespace cliffless::reduction
