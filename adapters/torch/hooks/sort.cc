// Sorts, selections and distinct values.
#include <ATen/CompositeExplicitAutogradFunctions.h>
#include <ATen/Functions.h>

#include "ops/sort/problem.h"
#include "ops/unique/problem.h"
#include "simple_hook.h"

namespace cliffless::adapter {
namespace {

struct Ranks {
  SortProblem::Function function;
  int64_t dim;
  Range range;  // a median's is left empty
  bool descending = false, keeps_dim = true, is_stable = true;
};

Pair serve_ranks(const at::Tensor& input, const Ranks& call, FunctionRef<Pair()> stock) {
  using enum SortProblem::Function;
  const bool is_sort = call.function == kSort, one_answer = is_sort || call.function == kMedian;
  const auto describe = [&](SortProblem& p, Borrower& borrow) -> Refusal {
    p = {.function = call.function,
         .dim = wrapped_dim(call.dim, input),
         .input = borrow(input),
         .descending = call.descending,
         .is_stable = call.is_stable};
    if (p.dim < 0) return "the input has no such dimension";
    const Range ranks = is_sort                    ? Range{0, p.length()}
                        : call.function == kMedian ? Range{(p.length() - 1) / 2, 1}
                                                   : call.range;
    if (ranks.count < 1 || ranks.count > p.length()) return "a rank is out of range";
    p.first_rank = ranks.first;
    p.indices = p.values =
        is_sort ? planned_in_order_of(input, p.input.dtype)
                : contiguous_like(p.input.sliced(p.dim, 0, ranks.count), nullptr, p.input.dtype);
    p.indices.dtype = DType::kInt64;
    return nullptr;
  };
  const auto results = [&](SortProblem& p) {
    if (call.keeps_dim) return Ranked{{allocate(p.values), allocate(p.indices)}, one_answer};
    c10::DimVector sizes(input.sizes());
    sizes.erase(sizes.begin() + p.dim);
    return Ranked{{allocate_as(p.values, sizes), allocate_as(p.indices, sizes)}, one_answer};
  };
  // Its comparisons are mispredicted branches, and one line has one thread.
  const auto work = [&](const SortProblem& p) {
    const double length = real(p.length()), ranks = real(p.ranks().count);
    const bool has_heap = call.function == kTopK && 64 * ranks <= length;
    const double line = (has_heap  ? 5
                         : is_sort ? 0
                                   : 20) *
                            length +
                        10 * ranks * std::log2(ranks) + 100;
    const int64_t lines = p.input.elements() / p.length();
    return StockWork{.cycles = line * real(lines), .bytes = bytes_of(p.input), .pieces = lines};
  };
  return serve(
             sort_op(), input,
             [&] {
               return Ranked{stock(), one_answer};
             },
             describe, results, work)
      .pair;
}

enum class Ties : uint8_t { kStable, kAsStdSort, kUnknown };

// How this build of PyTorch leaves equal elements if it need not be stable.
Ties find_order_of_ties() {
  constexpr int64_t kLength = 200;
  const at::Tensor probe = at::detail::empty_cpu({kLength}, at::kFloat);
  for (int64_t i = 0; i < kLength; ++i)
    probe.mutable_data_ptr<float>()[i] = static_cast<float>(i * i % 11);
  const at::Tensor stock = std::get<1>(at::cpu::sort(probe, false, 0, false));
  float values[kLength];
  int64_t indices[kLength];
  for (const bool is_stable : {true, false}) {
    sorting::network().run({.input = Borrower()(probe),
                            .values = View::contiguous(values, DType::kFloat32, {kLength}),
                            .indices = View::contiguous(indices, DType::kInt64, {kLength}),
                            .is_stable = is_stable});
    if (std::equal(indices, indices + kLength, stock.const_data_ptr<int64_t>()))
      return is_stable ? Ties::kStable : Ties::kAsStdSort;
  }
  return Ties::kUnknown;
}

Pair sort(const at::Tensor& input, std::optional<bool> stable, int64_t dim, bool descending) {
  const auto stock = [&] { return at::cpu::sort(input, stable, dim, descending); };
  if (!stable || !is_worth_serving(input)) return stock();
  if (!*stable) {
    static const Ties ties = find_order_of_ties();
    // Some builds have a radix sort for long vectors of integers.
    if (ties == Ties::kUnknown || (input.dim() == 1 && !input.is_floating_point() && !descending))
      return stock();
    // It does not sort a line whose stride is 0.
    const bool is_stable =
        ties == Ties::kStable || (wrapped_dim(dim, input) >= 0 && input.stride(dim) == 0);
    return serve_ranks(input, {SortProblem::kSort, dim, {}, descending, true, is_stable}, stock);
  }
  return serve_ranks(input, {SortProblem::kSort, dim, {}, descending}, stock);
}

Pair topk(const at::Tensor& input, int64_t k, int64_t dim, bool largest, bool sorted) {
  const auto stock = [&] { return at::cpu::topk(input, k, dim, largest, sorted); };
  return sorted ? serve_ranks(input, {SortProblem::kTopK, dim, {0, k}, largest}, stock) : stock();
}

Pair kthvalue(const at::Tensor& input, int64_t k, int64_t dim, bool keep) {
  return serve_ranks(input,
                     {SortProblem::kKthValue, dim, {std::max<int64_t>(k, 0) - 1, 1}, false, keep},
                     [&] { return at::compositeexplicitautograd::kthvalue(input, k, dim, keep); });
}

Pair median_along(const at::Tensor& input, int64_t dim, bool keep) {
  return serve_ranks(input, {SortProblem::kMedian, dim, {}, false, keep},
                     [&] { return at::compositeexplicitautograd::median(input, dim, keep); });
}

// The elements in any order.
at::Tensor as_vector(const at::Tensor& input) {
  return input.is_non_overlapping_and_dense() ? at::cpu::as_strided(input, {input.numel()}, {1})
                                              : input.contiguous().view(-1);
}

at::Tensor median(const at::Tensor& input) {
  if (!is_worth_serving(input) || is_named(input) || input.scalar_type() == at::kBool ||
      sort_op().excluded)
    return at::cpu::median(input);
  return std::get<0>(median_along(as_vector(input), 0, false));
}

// Without a NaN, the two medians are one.
bool has_plain_median(const at::Tensor& input) {
  return is_worth_serving(input) && !sort_op().excluded && input.scalar_type() != at::kBool &&
         !is_named(input) && !(input.is_floating_point() && input.amax().isnan().item<bool>());
}

using Distinct = std::tuple<at::Tensor, at::Tensor, at::Tensor>;

// `rows` is contiguous, and its first dimension numbers them.
Distinct serve_unique(const at::Tensor& rows, bool inverse, bool counts, double stock_cycles,
                      FunctionRef<Distinct()> stock) {
  const auto describe = [&](UniqueProblem& p, Borrower& borrow) -> Refusal {
    const View view = borrow(rows);
    p.input = View::contiguous(view.data, view.dtype, {rows.size(0), rows.numel() / rows.size(0)});
    if (inverse) p.inverse = planned({rows.size(0)}, DType::kInt64);
    p.counts = counts;
    return nullptr;
  };
  const auto results = [&](UniqueProblem& p) {
    const auto empty = [](at::ScalarType type) {
      return at::Tensor(at::detail::empty_cpu({0}, type));
    };
    Distinct all{empty(rows.scalar_type()), inverse ? allocate(p.inverse) : empty(at::kLong),
                 empty(at::kLong)};
    p.reserve = [&rows, counts, values = std::get<0>(all),
                 totals = std::get<2>(all)](int64_t count) {
      c10::DimVector sizes(rows.sizes());
      sizes[0] = count;
      return std::pair(
          values.resize_(sizes).mutable_data_ptr(),
          counts ? totals.resize_({count}).template mutable_data_ptr<int64_t>() : nullptr);
    };
    return all;
  };
  const auto work = [&](const UniqueProblem& p) {
    return StockWork{
        .cycles = stock_cycles * real(p.input.size[0]), .bytes = bytes_of(p.input), .pieces = 1};
  };
  return serve(unique_op(), rows, stock, describe, results, work);
}

Distinct unique(const at::Tensor& input, bool sorted, bool inverse, bool counts) {
  if (!is_worth_serving(input) || is_named(input))
    return at::cpu::_unique2(input, sorted, inverse, counts);
  const at::Tensor flat = inverse || counts ? input.contiguous().view(-1) : as_vector(input);
  Distinct all = serve_unique(flat, inverse, counts, 100,
                              [&] { return at::cpu::_unique2(flat, sorted, inverse, counts); });
  at::Tensor& places = std::get<1>(all);
  if (places.numel() > 0) places.resize_(input.sizes());
  return all;
}

Distinct unique_along(const at::Tensor& input, int64_t dim, bool sorted, bool inverse,
                      bool counts) {
  if (!is_worth_serving(input) || is_named(input) || wrapped_dim(dim, input) < 0)
    return at::cpu::unique_dim(input, dim, sorted, inverse, counts);
  // Stock's comparison of rows that hold a NaN is no order at all.
  if (input.is_floating_point() && input.amax().isnan().item<bool>())
    return at::cpu::unique_dim(input, dim, sorted, inverse, counts);
  const at::Tensor rows = input.moveaxis(dim, 0).contiguous();
  // Stock makes a tensor of each row, and gives all three results whatever is asked.
  Distinct all = serve_unique(rows, true, true, 5000, [&] {
    return at::cpu::unique_dim(rows, 0, sorted, inverse, counts);
  });
  std::get<0>(all) = std::get<0>(all).moveaxis(0, dim);
  return all;
}

const Hooks sort_hooks([](torch::Library& aten) {
  aten.impl("sort.stable", TORCH_FN(sort));
  aten.impl("topk", TORCH_FN(topk));
  aten.impl("kthvalue", TORCH_FN(kthvalue));
  aten.impl("median", TORCH_FN(median));
  aten.impl("median.dim", TORCH_FN(median_along));
  aten.impl("nanmedian", [](const at::Tensor& input) {
    return has_plain_median(input) ? adapter::median(input) : at::cpu::nanmedian(input);
  });
  aten.impl("nanmedian.dim", [](const at::Tensor& input, int64_t dim, bool keep) {
    return has_plain_median(input) && wrapped_dim(dim, input) >= 0
               ? median_along(input, dim, keep)
               : at::compositeexplicitautograd::nanmedian(input, dim, keep);
  });
  aten.impl("_unique2", TORCH_FN(unique));
  aten.impl("unique_dim", TORCH_FN(unique_along));
  aten.impl("_unique", [](const at::Tensor& input, bool sorted, bool inverse) {
    if (!is_worth_serving(input)) return at::cpu::_unique(input, sorted, inverse);
    const Distinct all = unique(input, sorted, inverse, /*counts=*/false);
    return Pair(std::get<0>(all), std::get<1>(all));
  });
});

}  // namespace
}  // namespace cliffless::adapter
