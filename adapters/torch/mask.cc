// nonzero, masked_select, and indexing with one boolean mask.
#include <ATen/core/List.h>
#include <ATen/core/Tensor.h>
#include <ATen/ops/index_cpu_dispatch.h>
#include <ATen/ops/masked_select_cpu_dispatch.h>
#include <ATen/ops/nonzero_cpu_dispatch.h>
#include <ATen/ops/nonzero_ops.h>

#include "core/integer.h"
#include "device.h"

namespace cliffless::adapter {
namespace {

struct NonzeroHook {
  const at::Tensor& input;

  static Op<NonzeroProblem>& op() { return nonzero_op(); }

  at::Tensor stock(Purpose /*purpose*/) const { return at::cpu::nonzero(input); }

  Refusal describe(NonzeroProblem& p) const {
    Borrower borrow;
    p.input = borrow(input);
    return borrow.refusal();
  }

  // Two scalar passes.
  double stock_seconds(const NonzeroProblem& p) const {
    return 1.5e-6 + threaded(real(p.input.elements()) * 4 * kCycle);
  }
};

double stock_selection_seconds(const MaskedSelectProblem& p) {
  const double rows = p.dim + p.mask.rank == p.input.rank ? 3 : 0.3;
  return 3e-6 + threaded((real(p.mask.elements()) * 12 + real(p.input.elements()) * rows) * kCycle +
                         memory_seconds(bytes_of(p.input)));
}

// Gives two views their common shape, if they have one.
bool broadcast(View& a, View& b) {
  const int rank = std::max(a.rank, b.rank);
  for (View* view : {&a, &b}) {
    for (; view->rank < rank; ++view->rank) {
      std::shift_right(view->size.begin(), view->size.end(), 1);
      std::shift_right(view->stride.begin(), view->stride.end(), 1);
      view->size[0] = 1;
    }
  }
  for (int dim = 0; dim < rank; ++dim) {
    if (a.size[dim] == b.size[dim]) continue;
    View& smaller = a.size[dim] < b.size[dim] ? a : b;
    if (smaller.size[dim] != 1) return false;
    smaller.size[dim] = std::max(a.size[dim], b.size[dim]);
    smaller.stride[dim] = 0;
  }
  return true;
}

struct MaskedSelectHook {
  const at::Tensor& input;
  const at::Tensor& mask;

  static Op<MaskedSelectProblem>& op() { return masked_select_op(); }

  at::Tensor stock(Purpose /*purpose*/) const { return at::cpu::masked_select(input, mask); }

  Refusal describe(MaskedSelectProblem& p) const {
    Borrower borrow;
    p.input = borrow(input);
    p.mask = borrow(mask);
    if (borrow.refusal() != nullptr) return borrow.refusal();
    return broadcast(p.input, p.mask) ? nullptr : "the shapes do not broadcast";
  }

  double stock_seconds(const MaskedSelectProblem& p) const { return stock_selection_seconds(p); }
};

struct MaskIndexHook {
  const at::Tensor& input;
  const c10::List<OptionalTensor>& indices;
  const at::Tensor& mask;
  int dim;

  static Op<MaskedSelectProblem>& op() { return masked_select_op(); }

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

  double stock_seconds(const MaskedSelectProblem& p) const { return stock_selection_seconds(p); }
  void flags(Key& key) const { key.flag(" indexing", true); }
};

at::Tensor find_nonzero(const at::Tensor& input) { return serve(NonzeroHook{input}); }

at::Tensor select_masked(const at::Tensor& input, const at::Tensor& mask) {
  return serve(MaskedSelectHook{input, mask});
}

// Other kinds of index are not this op, so they are not counted, and stock's `nonzero` is served.
at::Tensor index_by_mask(const at::Tensor& input, const c10::List<OptionalTensor>& indices) {
  at::Tensor mask;
  int dim = 0, given = 0;
  for (size_t i = 0; serving() && i < indices.size() && given < 2; ++i) {
    const OptionalTensor index = indices[i];
    if (!index || !index->defined()) continue;
    ++given;
    if (index->scalar_type() == at::kBool) mask = *index, dim = static_cast<int>(i);
  }
  if (given != 1 || !mask.defined() || std::ssize(indices) - 1 + mask.dim() > input.dim())
    return at::cpu::index(input, indices);
  return serve(MaskIndexHook{input, indices, mask, dim});
}

const Hooks mask_hooks([](torch::Library& aten) {
  aten.impl("nonzero", TORCH_FN(find_nonzero));
  hook_devices<at::_ops::nonzero, SameArguments<NonzeroHook>>();
  aten.impl("masked_select", TORCH_FN(select_masked));
  aten.impl("index.Tensor", TORCH_FN(index_by_mask));
});

}  // namespace
}  // namespace cliffless::adapter
