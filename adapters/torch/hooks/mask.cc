// nonzero, masked_select, and indexing with one boolean mask.
#include <ATen/core/List.h>

#include "core/integer.h"
#include "core/layout.h"
#include "device.h"
#include "hooks/gather.h"

namespace cliffless::adapter {
namespace {

struct NonzeroHook {
  const at::Tensor& input;

  static Op<NonzeroProblem>& op() { return nonzero_op(); }
  Fingerprint fingerprint() const { return Fingerprint(input); }

  at::Tensor stock(Purpose /*purpose*/) const { return at::cpu::nonzero(input); }

  Refusal describe(NonzeroProblem& p) const {
    Borrower borrow;
    p.input = borrow(input);
    return borrow.refusal();
  }

  // Two scalar passes.
  StockWork stock_work(const NonzeroProblem& p) const { return {4 * real(p.input.elements())}; }
};

StockWork stock_selection_work(const MaskedSelectProblem& p) {
  const double rows = p.dim + p.mask.rank == p.input.rank ? 3 : 0.3;
  return {12 * real(p.mask.elements()) + rows * real(p.input.elements()), bytes_of(p.input)};
}

struct MaskedSelectHook {
  const at::Tensor& input;
  const at::Tensor& mask;

  static Op<MaskedSelectProblem>& op() { return masked_select_op(); }
  Fingerprint fingerprint() const { return Fingerprint(input, mask); }

  at::Tensor stock(Purpose /*purpose*/) const { return at::cpu::masked_select(input, mask); }

  Refusal describe(MaskedSelectProblem& p) const {
    Borrower borrow;
    p.input = borrow(input);
    p.mask = borrow(mask);
    if (borrow.refusal() != nullptr) return borrow.refusal();
    return broadcast_together(p.input, p.mask) ? nullptr : "the shapes do not broadcast";
  }

  StockWork stock_work(const MaskedSelectProblem& p) const { return stock_selection_work(p); }
};

struct MaskIndexHook {
  const at::Tensor& input;
  const c10::List<OptionalTensor>& indices;
  const at::Tensor& mask;
  int dim;

  static Op<MaskedSelectProblem>& op() { return masked_select_op(); }
  Fingerprint fingerprint() const { return Fingerprint(input, mask, dim); }

  at::Tensor stock(Purpose /*purpose*/) const { return at::cpu::index(input, indices); }

  Refusal describe(MaskedSelectProblem& p) const {
    Borrower borrow;
    p.input = borrow(input);
    p.mask = borrow(mask);
    p.dim = dim;
    // Stock orders the result's dimensions by the input's strides.
    int64_t outer = INT64_MAX;
    for (int i = 0; i < p.input.rank; ++i) {
      const bool masked = i >= dim && i < dim + p.mask.rank;
      if (masked) continue;
      // Those of size 1 count too: they decide whether the result looks channels-last.
      if (p.input.stride[i] == 0 || p.input.stride[i] > outer ||
          (p.input.stride[i] == outer && p.input.size[i] > 1))
        return "the result would not be contiguous";
      outer = p.input.stride[i];
    }
    return borrow.refusal();
  }

  StockWork stock_work(const MaskedSelectProblem& p) const { return stock_selection_work(p); }
  void flags(Key& key) const { key.flag(" indexing", true); }
};

// Other kinds of index are not counted, and stock's `nonzero` is served.
at::Tensor index_by_one(const at::Tensor& input, const c10::List<OptionalTensor>& indices) {
  const auto stock = [&] { return at::cpu::index(input, indices); };
  if (!serving()) return stock();
  const SoleIndex sole(input, indices);
  const auto& [index, dim] = sole;
  if (sole.has_positions()) return index_by_positions(input, dim, index, stock);
  if (!index.defined()) return stock();
  if (index.scalar_type() != at::kBool || std::ssize(indices) - 1 + index.dim() > input.dim())
    return stock();
  return serve(MaskIndexHook{input, indices, index, dim});
}

const Hooks mask_hooks([](torch::Library& aten) {
  hook_everywhere<at::_ops::nonzero, NonzeroHook>(aten);
  hook_cpu<at::_ops::masked_select, MaskedSelectHook>(aten);
  aten.impl("index.Tensor", TORCH_FN(index_by_one));
});

}  // namespace
}  // namespace cliffless::adapter
