#include "ops/ops.h"
#include "ops/recurrent/problem.h"

namespace cliffless {

Op<RecurrentProblem>& recurrent_op() {
  using namespace recurring;
  static auto* const op = new Op<RecurrentProblem>(
      {.name = "recurrent",
       .serves_in_part = "gru rnn_tanh rnn_relu",
       .functions = {std::begin(RecurrentProblem::kNames), std::end(RecurrentProblem::kNames)}},
      &invalid, &describe, {steps(), reference_algorithm(&reference)});
  return *op;
}

}  // namespace cliffless
