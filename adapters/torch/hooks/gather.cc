// gather, and indexing the last dimension of a table with one tensor.
#include "hooks/gather.h"

#include "core/layout.h"
#include "ops/gather/problem.h"
#include "serve.h"
#include "small.h"

namespace cliffless::adapter {
namespace {

struct GatherHook {
  FunctionRef<at::Tensor()> kernel;
  const at::Tensor& input;
  int64_t dim;
  const at::Tensor& index;
  bool indexing;

  static Op<GatherProblem>& op() { return gather_op(); }

  at::Tensor stock(Purpose /*purpose*/) const { return kernel(); }

  Refusal describe(GatherProblem& p) const {
    Borrower borrow;
    p.input = borrow(input);
    p.indices = borrow(index);
    if (borrow.refusal() != nullptr) return borrow.refusal();
    if (indexing) {
      // Both are contiguous: every row of the table meets one list of indices.
      const int64_t size = input.size(dim), rows = input.numel() / size;
      p.input = View::contiguous(p.input.data, p.input.dtype, {rows, size});
      p.indices = {p.indices.data, p.indices.dtype, 2, {rows, index.numel()}, {0, 1}};
    } else if (index.dim() != input.dim() || dim < -input.dim() || dim >= input.dim()) {
      return "the dimensions are not the op's";
    }
    p.from_end = indexing;
    p.dim = static_cast<int>(indexing ? 1 : dim < 0 ? dim + input.dim() : dim);
    for (int d = 0; d < p.input.rank; ++d) {
      if (d != p.dim) p.input.size[d] = std::min(p.input.size[d], p.indices.size[d]);
    }
    p.output = contiguous_like(p.indices, nullptr, p.input.dtype);
    return nullptr;
  }

  at::Tensor allocate(GatherProblem& p, Purpose /*purpose*/) const {
    if (!indexing) return adapter::allocate(p.output);
    c10::DimVector sizes(input.sizes().slice(0, dim));
    sizes.append(index.sizes().begin(), index.sizes().end());
    at::Tensor result = at::detail::empty_cpu(sizes, input.scalar_type());
    p.output.data = result.mutable_data_ptr();
    return result;
  }

  StockWork stock_work(const GatherProblem& p) const {
    return {4 * real(p.output.elements()), bytes_of(p.indices) + 2 * bytes_of(p.output)};
  }
};

// Stock is good where the index repeats along rows, which it then copies whole.
at::Tensor gather(const at::Tensor& input, int64_t dim, const at::Tensor& index, bool sparse_grad) {
  const auto stock = [&] { return at::cpu::gather(input, dim, index, sparse_grad); };
  if (is_small(index) || !serving() || index.stride(-1) == 0 ||
      (index.size(-1) < kLongRow && gather_op().forced <= kStock))
    return stock();
  return serve(GatherHook{stock, input, dim, index, false});
}

const Hooks gather_hooks([](torch::Library& aten) { aten.impl("gather", TORCH_FN(gather)); });

}  // namespace

at::Tensor index_by_positions(const at::Tensor& input, int dim, const at::Tensor& index,
                              FunctionRef<at::Tensor()> stock) {
  if (is_small(index) || dim != input.dim() - 1 || !input.is_contiguous() || !index.is_contiguous())
    return stock();
  return serve(GatherHook{stock, input, dim, index, true});
}

}  // namespace cliffless::adapter
