// gather, index_select, and indexing with one tensor. embedding and repeat_interleave are written
// in index_select.
#include "hooks/gather.h"

#include "engines/move/indices.h"
#include "ops/gather/problem.h"
#include "simple_hook.h"

namespace cliffless::adapter {
namespace {

// Stock copies slices whole where they lie in runs of memory.
StockWork gathering_work(const GatherProblem& p, bool copies_slices) {
  const bool runs = copies_slices && name_slices(p.indices, p.dim) && is_contiguous(p.input) &&
                    p.dim < p.input.rank - 1;
  const double count = real(p.output.elements());
  return {runs ? 12 * count / real(p.output.stride[p.dim]) : 4 * count, 2 * bytes_of(p.output)};
}

at::Tensor gather(const at::Tensor& input, int64_t dim, const at::Tensor& index, bool sparse_grad) {
  const auto stock = [&] { return at::cpu::gather(input, dim, index, sparse_grad); };
  if (is_small(index) || index.dim() == 0 ||
      (index.size(-1) < kLongRow && index.stride(-1) != 0 && gather_op().forced <= kStock))
    return stock();
  const auto describe = [&](GatherProblem& p, Borrower& borrow) -> Refusal {
    p = {.input = borrow(input), .indices = borrow(index), .dim = wrapped_dim(dim, input)};
    if (p.indices.rank != p.input.rank || p.indices.dtype != DType::kInt64)
      return "the indices' dimensions or dtype are not the op's";
    for (int d = 0; d < p.input.rank; ++d) {
      if (d != p.dim) p.input.size[d] = std::min(p.input.size[d], p.indices.size[d]);
    }
    p.output = contiguous_like(p.indices, nullptr, p.input.dtype);
    return nullptr;
  };
  return serve(gather_op(), index, stock, describe, kItsOutput,
               [](const GatherProblem& p) { return gathering_work(p, p.dim == 0); });
}

// The result has the dimensions of `index` in place of `dim`.
at::Tensor select_slices(const at::Tensor& input, int dim, const at::Tensor& index, bool indexing,
                         FunctionRef<at::Tensor()> stock) {
  if (dim < 0 || input.numel() == 0 || !serving() ||
      input.numel() / input.size(dim) * index.numel() <
          least_elements.load(std::memory_order_relaxed))
    return stock();
  const auto describe = [&](GatherProblem& p, Borrower& borrow) -> Refusal {
    p = {.input = borrow(input), .dim = dim, .from_end = indexing};
    p.indices = along_dim(borrow(index), p.input, dim);
    if (!p.input.present() || !p.indices.present()) return "the indices are not one list";
    p.output = contiguous_like(p.indices, nullptr, p.input.dtype);
    return nullptr;
  };
  const auto result = [&](GatherProblem& p) {
    c10::DimVector sizes(input.sizes());
    sizes.insert(sizes.erase(sizes.begin() + dim), index.sizes().begin(), index.sizes().end());
    return allocate_as(p.output, sizes);
  };
  const auto work = [](const GatherProblem& p) { return gathering_work(p, true); };
  return serve(SimpleHook<GatherProblem, at::Tensor>{gather_op(), stock, describe, result, work});
}

at::Tensor index_select(const at::Tensor& input, int64_t dim, const at::Tensor& index) {
  const auto stock = [&] { return at::cpu::index_select(input, dim, index); };
  return index.dim() != 1 ? stock()
                          : select_slices(input, wrapped_dim(dim, input), index, false, stock);
}

const Hooks gather_hooks([](torch::Library& aten) {
  aten.impl("gather", TORCH_FN(gather));
  aten.impl("index_select", TORCH_FN(index_select));
});

}  // namespace

// In other layouts, stock orders the result's dimensions by the operands' strides.
at::Tensor index_by_positions(const at::Tensor& input, int dim, const at::Tensor& index,
                              FunctionRef<at::Tensor()> stock) {
  if (!input.is_contiguous() || !index.is_contiguous()) return stock();
  return select_slices(input, dim, index, true, stock);
}

}  // namespace cliffless::adapter
