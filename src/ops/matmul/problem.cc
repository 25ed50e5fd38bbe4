#include "ops/matmul/problem.h"

#include "core/element.h"
#include "core/layout.h"
#include "ops/checks.h"

namespace cliffless::matrices {
namespace {

// Which of a matrix's rows and columns are contiguous.
const char* order_of(const View& view) {
  if (view.rank < 2) return "strided";
  const int cols = view.rank - 1;
  if (view.stride[cols] == 1 || view.size[cols] == 1) return "rows";
  return view.stride[cols - 1] == 1 ? "columns" : "strided";
}

}  // namespace

Refusal invalid(const MatmulProblem& p) {
  const int rank = p.a.rank;
  if (rank < 2 || rank > 3 || p.b.rank != rank || p.output.rank != rank) {
    return "both factors and the output need 2 dimensions, or 3";
  }
  if (const Refusal reason = check_alike({&p.a, &p.b, &p.addend, &p.output})) return reason;
  if (p.a.dtype == DType::kBool) return "bools have no product";
  if (!is_float(p.a.dtype) && (p.alpha != 1 || (p.beta != 0 && p.beta != 1)))
    return "integers need an alpha of 1, and a beta of 0 or 1";
  const int rows = rank - 2;
  const int cols = rank - 1;
  if (p.a.size[cols] != p.b.size[rows]) return "the columns of a must match the rows of b";
  if (rank == 3 && (p.a.size[0] != p.b.size[0] || p.a.size[0] != p.output.size[0])) {
    return "the batches differ";
  }
  if (p.output.size[rows] != p.a.size[rows] || p.output.size[cols] != p.b.size[cols]) {
    return "the output needs the rows of a and the columns of b";
  }
  if (p.addend.present() && !same_shape(p.addend, p.output)) {
    return "the addend needs the output's shape";
  }
  return nullptr;
}

void describe(const MatmulProblem& p, Key& key) {
  key.word(" ", name_of(p.a.dtype))
      .shape(" a=", p.a, Key::kAll)
      .shape(" b=", p.b, Key::kAll)
      .flag(" addend", p.addend.present())
      .word(" a_layout=", order_of(p.a))
      .word(" b_layout=", order_of(p.b));
}

MatmulProblem batched(const MatmulProblem& problem) {
  MatmulProblem p = problem;
  if (p.beta == 0) p.addend = {};
  for (View* view : {&p.a, &p.b, &p.addend, &p.output}) {
    if (view->rank == 2) *view = permuted(*view, {-1, 0, 1});
    // So that a dimension of one element passes for contiguous.
    for (int dim = 1; dim < view->rank; ++dim) {
      if (view->size[dim] == 1) view->stride[dim] = 1;
    }
  }
  return p;
}

MatmulProblem transposed(const MatmulProblem& problem) {
  MatmulProblem p = batched(problem);
  std::swap(p.a, p.b);
  for (View* view : {&p.a, &p.b, &p.addend, &p.output}) {
    std::swap(view->size[1], view->size[2]);
    std::swap(view->stride[1], view->stride[2]);
  }
  return p;
}

}  // namespace cliffless::matrices
