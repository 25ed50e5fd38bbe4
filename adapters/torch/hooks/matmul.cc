// `mm`, `bmm`, `addmm` and `baddbmm`, and their `.out` forms, which compiled programs call.
#include <ATen/MemoryOverlap.h>
#include <ATen/ops/gelu.h>

#include "core/layout.h"
#include "precision.h"
#include "serve.h"

namespace cliffless::adapter {
namespace {

struct Addend {
  const at::Tensor& values;
  const at::Scalar& beta;
  const at::Scalar& alpha;
};

struct MatmulHook {
  int rank;
  const at::Tensor& a;
  const at::Tensor& b;
  const Addend* addend;
  at::Tensor* out;

  static Op<MatmulProblem>& op() { return matmul_op(); }
  Fingerprint fingerprint() const {
    return Fingerprint(rank, a, b, addend != nullptr ? &addend->values : nullptr,
                       addend != nullptr && addend->beta.equal(0), out);
  }

  at::Tensor stock(Purpose purpose) const {
    if (out != nullptr) {
      at::Tensor to = purpose == Purpose::kResult ? *out : scratch();
      if (addend == nullptr)
        return rank == 2 ? at::cpu::mm_out(to, a, b) : at::cpu::bmm_out(to, a, b);
      const auto& [values, beta, alpha] = *addend;
      return rank == 2 ? at::cpu::addmm_out(to, values, a, b, beta, alpha)
                       : at::cpu::baddbmm_out(to, values, a, b, beta, alpha);
    }
    if (addend == nullptr) return rank == 2 ? at::cpu::mm(a, b) : at::cpu::bmm(a, b);
    const auto& [values, beta, alpha] = *addend;
    return rank == 2 ? at::cpu::addmm(values, a, b, beta, alpha)
                     : at::cpu::baddbmm(values, a, b, beta, alpha);
  }

  at::Tensor scratch() const {
    return at::detail::empty_strided_cpu(out->sizes(), out->strides(), out->scalar_type());
  }

  bool overlaps_out(const at::Tensor& input) const {
    return out->is_alias_of(input) &&
           at::get_overlap_status(*out, input) != at::MemOverlapStatus::No;
  }

  Refusal describe(MatmulProblem& p) const {
    Borrower borrow;
    if (out != nullptr) p.output = borrow.writable(*out);
    p.a = borrow(a);
    p.b = borrow(b);
    if (addend != nullptr) p.addend = borrow(addend->values);
    if (borrow.refusal() != nullptr) return borrow.refusal();
    if (p.a.rank != rank || p.b.rank != rank) return "a factor has the wrong number of dimensions";

    if (out == nullptr) {
      Extents sizes = p.a.size;
      sizes[rank - 1] = p.b.size[rank - 1];
      p.output = planned({sizes.data(), static_cast<size_t>(rank)}, p.a.dtype);
    } else if (!out->is_non_overlapping_and_dense() || overlaps_out(a) || overlaps_out(b) ||
               (addend != nullptr && overlaps_out(addend->values))) {
      return "the output has gaps, or shares memory with an input";
    }
    if (addend == nullptr) return nullptr;
    if (!broadcast_to(p.addend, p.output)) return "the addend does not broadcast to the output";
    for (const at::Scalar* factor : {&addend->alpha, &addend->beta}) {
      const bool plain = factor->isFloatingPoint() || factor->isIntegral(/*includeBool=*/false);
      if (!plain || !(std::abs(factor->toDouble()) < 1e4)) return "alpha or beta is unusual";
    }
    p.alpha = addend->alpha.toDouble();
    p.beta = addend->beta.toDouble();
    return p.alpha == 0 ? "alpha is zero" : nullptr;
  }

  at::Tensor allocate(MatmulProblem& p, Purpose purpose) const {
    return out != nullptr && purpose == Purpose::kResult ? *out : adapter::allocate(p.output);
  }

  StockWork stock_work(const MatmulProblem& p) const {
    const double count = real(p.output.elements()) * real(p.a.size[rank - 1]);
    if (!is_float(p.a.dtype)) return {.cycles = 0.6 * count + 4 * real(p.output.elements())};
    const double speed = stock_product_speed(p.a.dtype, /*convolution=*/false);
    // A batch of tiny matrices goes through a scalar loop, and larger ones pay for a call each.
    const double matrices = rank == 3 ? real(p.a.size[0]) : 0;
    double cycles = count < 400 * matrices ? 2 * count : 150 * matrices;
    // A factor that is dense in neither direction is copied first.
    for (const View* factor : {&p.a, &p.b}) {
      if (factor->stride[rank - 1] > 1 && factor->stride[rank - 2] > 1)
        cycles += 1.5 * real(factor->elements());
    }
    // Without instructions for 16 bits, it converts and rounds each result by itself.
    if (speed < 0.2) cycles += 10 * real(p.output.elements());
    // Where its BLAS is not at its best, it also packs factors that are used only once.
    return {.cycles = cycles + multiply_add_seconds(count, p.a.dtype) / speed / kCycle,
            .bytes = bytes_of(p.a) + bytes_of(p.b) + bytes_of(p.output),
            .passes = speed < 0.6 ? 2 : 1.3,
            .start = addend != nullptr ? 3e-6 : 1e-6};
  }

  void flags(Key& key) const {
    key.flag(" no_onednn", !at::globalContext().userEnabledMkldnn())
        .flag(" low_precision", lowers_precision(/*convolution=*/false));
  }
};

template <int kRank>
at::Tensor product(const at::Tensor& a, const at::Tensor& b) {
  return serve(MatmulHook{kRank, a, b, nullptr, nullptr});
}

template <int kRank>
at::Tensor& product_out(const at::Tensor& a, const at::Tensor& b, at::Tensor& out) {
  serve(MatmulHook{kRank, a, b, nullptr, &out});
  return out;
}

template <int kRank>
at::Tensor add_product(const at::Tensor& values, const at::Tensor& a, const at::Tensor& b,
                       const at::Scalar& beta, const at::Scalar& alpha) {
  const Addend addend{values, beta, alpha};
  return serve(MatmulHook{kRank, a, b, &addend, nullptr});
}

template <int kRank>
at::Tensor& add_product_out(const at::Tensor& values, const at::Tensor& a, const at::Tensor& b,
                            const at::Scalar& beta, const at::Scalar& alpha, at::Tensor& out) {
  const Addend addend{values, beta, alpha};
  serve(MatmulHook{kRank, a, b, &addend, &out});
  return out;
}

// The fast path of nn.TransformerEncoderLayer calls it.
at::Tensor activated_product(const at::Tensor& values, const at::Tensor& a, const at::Tensor& b,
                             const at::Scalar& beta, const at::Scalar& alpha, bool use_gelu) {
  if (!serving()) return at::cpu::_addmm_activation(values, a, b, beta, alpha, use_gelu);
  at::Tensor result = add_product<2>(values, a, b, beta, alpha);
  return use_gelu ? at::gelu_(result) : result.relu_();
}

const Hooks matmul_hooks([](torch::Library& aten) {
  aten.impl("mm", TORCH_FN(product<2>));
  aten.impl("bmm", TORCH_FN(product<3>));
  aten.impl("_addmm_activation", TORCH_FN(activated_product));
  aten.impl("mm.out", TORCH_FN(product_out<2>));
  aten.impl("bmm.out", TORCH_FN(product_out<3>));
  aten.impl("addmm", TORCH_FN(add_product<2>));
  aten.impl("baddbmm", TORCH_FN(add_product<3>));
  aten.impl("addmm.out", TORCH_FN(add_product_out<2>));
  aten.impl("baddbmm.out", TORCH_FN(add_product_out<3>));
});

}  // namespace
}  // namespace cliffless::adapter
