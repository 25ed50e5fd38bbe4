// Inverses, determinants and systems of tiny matrices, and cdist.
#include "core/layout.h"
#include "ops/distance/problem.h"
#include "ops/solve/problem.h"
#include "simple_hook.h"

namespace cliffless::adapter {
namespace {

// LAPACK's results are column-major.
View planned_columns(const View& like) {
  View view = contiguous_like(like, nullptr, like.dtype);
  view.stride[view.rank - 2] = 1;
  view.stride[view.rank - 1] = view.size[view.rank - 2];
  return view;
}

at::Tensor no_errors(const at::Tensor& matrices) {
  at::Tensor codes = at::detail::empty_cpu(matrices.sizes().slice(0, matrices.dim() - 2), at::kInt);
  std::fill_n(codes.mutable_data_ptr<int32_t>(), codes.numel(), 0);
  return codes;
}

// Some releases factor the transposes of contiguous matrices, and their gradients count on that.
bool factors_transposes(FunctionRef<at::Tensor(const at::Tensor&)> factors_of) {
  at::Tensor probe = at::detail::empty_cpu({1, 2, 2}, at::kFloat);
  std::ranges::copy(std::array{4.0F, 2.0F, 1.0F, 3.0F}, probe.mutable_data_ptr<float>());
  const at::Tensor factors = factors_of(probe);
  return factors.const_data_ptr<float>()[factors.stride(2)] == 1;
}

// `finish` completes the problem, which has its matrices.
template <class Stock>
auto serve_solve(SolveProblem::Function function, const at::Tensor& matrices, const Stock& stock,
                 const auto& finish, const auto& results) {
  if (matrices.dim() < 3 || matrices.size(-1) > SolveProblem::kLargest) return stock();
  const auto describe = [&](SolveProblem& p, Borrower& borrow) -> Refusal {
    p = {function, borrow(matrices)};
    if (!p.matrices.present()) return nullptr;
    if (function != SolveProblem::kInverse) {
      p.factors = planned_columns(p.matrices);
      p.pivots = planned(matrices.sizes().slice(0, matrices.dim() - 1), DType::kInt32);
    }
    finish(p, borrow);
    return nullptr;
  };
  // Stock has a call of LAPACK for each matrix.
  return serve(
             solve_op(), matrices, [&] { return Leading{stock()}; }, describe,
             [&](SolveProblem& p) { return Leading{results(p)}; },
             [](const SolveProblem& p) {
               return StockWork{300 * real(p.matrices.elements() / (p.order() * p.order()))};
             })
      .all;
}

Pair inverse(const at::Tensor& matrices, bool check_errors) {
  return serve_solve(
      SolveProblem::kInverse, matrices,
      [&] { return at::cpu::linalg_inv_ex(matrices, check_errors); },
      [](SolveProblem& p, Borrower& /*borrow*/) { p.output = planned_columns(p.matrices); },
      [&](SolveProblem& p) {
        return Pair{allocate(p.output), no_errors(matrices)};
      });
}

auto determinant(const at::Tensor& matrices) {
  return serve_solve(
      SolveProblem::kDeterminant, matrices, [&] { return at::cpu::_linalg_det(matrices); },
      [&](SolveProblem& p, Borrower& /*borrow*/) {
        static const bool transposes = factors_transposes(
            [](const at::Tensor& probe) { return std::get<1>(at::cpu::_linalg_det(probe)); });
        p.factors_transposed = transposes && matrices.is_contiguous();
        p.output = planned(matrices.sizes().slice(0, p.batch_rank()), p.matrices.dtype);
      },
      [](SolveProblem& p) {
        return std::tuple{allocate(p.output), allocate(p.factors), allocate(p.pivots)};
      });
}

auto solve_systems(const at::Tensor& matrices, const at::Tensor& sides, bool left,
                   bool check_errors) {
  const auto stock = [&] { return at::cpu::_linalg_solve_ex(matrices, sides, left, check_errors); };
  if (!left) return stock();
  const bool vectors =
      sides.dim() == matrices.dim() - 1 && sides.sizes() == matrices.sizes().slice(0, sides.dim());
  View result;
  return serve_solve(
      SolveProblem::kSolve, matrices, stock,
      [&](SolveProblem& p, Borrower& borrow) {
        static const bool transposes = factors_transposes([](const at::Tensor& probe) {
          return std::get<1>(at::cpu::_linalg_solve_ex(probe, probe));
        });
        p.factors_transposed = transposes && matrices.is_contiguous();
        p.sides = borrow(sides);
        if (p.sides.rank < 2) return;
        p.output = result = planned_columns(p.sides);
        if (vectors) p.sides.size[p.sides.rank++] = p.output.size[p.output.rank++] = 1;
      },
      [&](SolveProblem& p) {
        const at::Tensor solution = allocate(result);
        p.output.data = result.data;
        return std::tuple{solution, allocate(p.factors), allocate(p.pivots), no_errors(matrices)};
      });
}

// Absent if the batch dimensions do not merge.
View as_batch_of_points(const View& view) {
  if (view.rank < 2) return {};
  const int last = view.rank - 1;
  const View batch = merged(view.sliced(last, 0, 1).sliced(last - 1, 0, 1));
  return {view.data,
          view.dtype,
          batch.rank == 1 ? 3 : 0,
          {batch.size[0], view.size[last - 1], view.size[last]},
          {batch.stride[0], view.stride[last - 1], view.stride[last]}};
}

at::Tensor distances_between(const at::Tensor& a, const at::Tensor& b, double order,
                             std::optional<int64_t> mode) {
  const auto stock = [&] { return at::cpu::_cdist_forward(a, b, order, mode); };
  if (a.dim() < 2 || b.dim() != a.dim() || !serving() ||
      a.numel() * b.size(-2) < least_elements.load(std::memory_order_relaxed))
    return stock();
  // These go through a matrix product.
  const int64_t way = mode.value_or(0);
  if (way < 0 || way > 2 ||
      (order == 2 && (way == 1 || (way == 0 && std::max(a.size(-2), b.size(-2)) > 25))))
    return stock();
  c10::DimVector sizes(a.sizes());
  sizes.back() = b.size(-2);
  const auto describe = [&](DistanceProblem& p, Borrower& borrow) -> Refusal {
    p = {as_batch_of_points(borrow(a)), as_batch_of_points(borrow(b)), {}, order};
    p.output = planned({p.a.size[0], p.a.size[1], p.b.size[1]}, p.a.dtype);
    return a.sizes().slice(0, a.dim() - 2) == b.sizes().slice(0, a.dim() - 2)
               ? nullptr
               : "the batches differ";
  };
  const auto result = [&](DistanceProblem& p) { return allocate_as(p.output, sizes); };
  const auto work = [](const DistanceProblem& p) {
    const bool has_powers = p.order != 0 && p.order != 1 && p.order != 2 && !std::isinf(p.order);
    return StockWork{real(p.output.elements()) * (5 + (has_powers ? 40 : 2) * real(p.a.size[2]))};
  };
  return serve(
      SimpleHook<DistanceProblem, at::Tensor>{distance_op(), stock, describe, result, work});
}

const Hooks linear_algebra_hooks([](torch::Library& aten) {
  aten.impl("linalg_inv_ex", TORCH_FN(inverse));
  aten.impl("_linalg_det", TORCH_FN(determinant));
  aten.impl("_linalg_solve_ex", TORCH_FN(solve_systems));
  aten.impl("_cdist_forward", TORCH_FN(distances_between));
});

}  // namespace
}  // namespace cliffless::adapter
