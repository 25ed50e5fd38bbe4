#include "ops/distance/problem.h"

#include "engines/multiply/pairs.h"
#include "ops/checks.h"
#include "simd/machine.h"

namespace cliffless::distances {
namespace {

// Null for an order that needs powers.
const char* name_of_order(double order) {
  return order == 0          ? "0"
         : order == 1        ? "1"
         : order == 2        ? "2"
         : std::isinf(order) ? "inf"
                             : nullptr;
}

pairs::Job job_of(const DistanceProblem& p) {
  if (p.b.size[1] < std::min<int64_t>(p.a.size[1], 32))
    return {p.b, permuted(p.a, {0, 2, 1}), {}, permuted(p.output, {0, 2, 1}), p.order};
  return {p.a, permuted(p.b, {0, 2, 1}), {}, p.output, p.order};
}

}  // namespace

Refusal invalid(const DistanceProblem& p) {
  if (p.a.rank != 3 || !same_lines(p.a, p.b, 1) ||
      !has_shape(p.output, {p.a.size[0], p.a.size[1], p.b.size[1]}))
    return "the shapes differ";
  if (!(p.order >= 0) || is_half(p.a.dtype))
    return "the order is negative, or the dtype has 16 bits";
  return check_operands({&p.a, &p.b, &p.output});
}

void describe(const DistanceProblem& p, Key& key) {
  const char* const order = name_of_order(p.order);
  key.word(" ", name_of(p.a.dtype))
      .shape(" a=", p.a, Key::kAll)
      .shape(" b=", p.b, Key::kAll)
      .word(" order=", order != nullptr ? order : "other");
}

Algorithm<DistanceProblem> tiled() {
  return {"tiled",
          [](const DistanceProblem& p) -> Refusal {
            return name_of_order(p.order) == nullptr && p.a.dtype != DType::kFloat32
                       ? "its powers are for float32"
                       : nullptr;
          },
          [](const DistanceProblem& p) { return 2e-6 + threaded(pairs::seconds(job_of(p))); },
          [](const DistanceProblem& p) { pairs::run(job_of(p)); }};
}

}  // namespace cliffless::distances
