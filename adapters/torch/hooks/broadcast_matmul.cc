// `matmul` copies a factor once for each matrix of the other that it is broadcast to. Here those
// matrices become more rows or columns of one product. It is written in differentiable ops.
#include <ATen/CompositeImplicitAutogradFunctions.h>

#include "composite.h"
#include "small.h"

namespace cliffless::adapter {
namespace {

class FoldedProduct {
 public:
  FoldedProduct(const at::Tensor& a, const at::Tensor& b)
      : a_(a), b_(b), rank_(std::max(a.dim(), b.dim())) {
    for (int64_t dim = 0; dim < rank_ - 2; ++dim) {
      const int64_t left = size(a, dim), right = size(b, dim);
      is_valid_ = is_valid_ && (left == right || left == 1 || right == 1);
      (left == right ? shared_ : right == 1 ? rows_ : columns_).push_back(dim);
    }
  }

  // It moves both factors and the result once.
  bool pays() const {
    if (!is_valid_ || a_.size(-1) != b_.size(-2)) return false;
    const double copied =
        real(a_.numel()) * (count(b_, columns_) - 1) + real(b_.numel()) * (count(a_, rows_) - 1);
    const double result = real(a_.numel() / a_.size(-1)) * count(b_, columns_) * real(b_.size(-1));
    return copied > 2 * (real(a_.numel() + b_.numel()) + result) &&
           copied >= real(8 * least_elements.load(std::memory_order_relaxed));
  }

  at::Tensor compute() const {
    const int64_t row = rank_ - 2, column = rank_ - 1, depth = a_.size(-1);
    const auto matrices = static_cast<int64_t>(count(a_, shared_));
    const at::Tensor left = padded(a_)
                                .permute(joined({shared_, columns_, rows_, {row, column}}))
                                .reshape({matrices, -1, depth});
    const at::Tensor right = padded(b_)
                                 .permute(joined({shared_, rows_, columns_, {column, row}}))
                                 .reshape({matrices, -1, depth});
    // The longer side gives the rows, which then need no copy if they lie in order.
    const bool swapped = right.size(1) > left.size(1);
    const c10::DimVector order = swapped ? joined({shared_, columns_, {column}, rows_, {row}})
                                         : joined({shared_, rows_, {row}, columns_, {column}});
    c10::DimVector sizes(rank_), back(rank_);
    for (int64_t i = 0; i < rank_; ++i) {
      const int64_t dim = order[i];
      sizes[i] = dim == row      ? a_.size(-2)
                 : dim == column ? b_.size(-1)
                                 : std::max(size(a_, dim), size(b_, dim));
      back[dim] = i;
    }
    const at::Tensor result =
        (swapped ? right.bmm(left.mT()) : left.bmm(right.mT())).view(sizes).permute(back);
    return result.clone(at::MemoryFormat::Contiguous);
  }

 private:
  int64_t size(const at::Tensor& factor, int64_t dim) const {
    return rank_ - dim > factor.dim() ? 1 : factor.size(dim - rank_);
  }
  double count(const at::Tensor& factor, at::IntArrayRef dims) const {
    double product = 1;
    for (const int64_t dim : dims) product *= real(size(factor, dim));
    return product;
  }
  at::Tensor padded(at::Tensor factor) const {
    while (factor.dim() < rank_) factor = factor.unsqueeze(0);
    return factor;
  }
  static c10::DimVector joined(std::initializer_list<at::IntArrayRef> lists) {
    c10::DimVector all;
    for (const at::IntArrayRef list : lists) all.append(list.begin(), list.end());
    return all;
  }

  const at::Tensor &a_, &b_;
  int64_t rank_;
  bool is_valid_ = true;
  // The batch dimensions that both factors have, that only `a` has, and that only `b` has.
  c10::DimVector shared_, rows_, columns_;
};

at::Tensor broadcast_matmul(const at::Tensor& a, const at::Tensor& b) {
  if (a.dim() > 2 && b.dim() > 2 && serving() && is_plain_cpu(a) && is_plain_cpu(b) &&
      !is_named(a) && !is_named(b) && a.numel() > 0 && b.numel() > 0 &&
      a.scalar_type() == b.scalar_type() && !matmul_op().excluded) {
    const FoldedProduct folded(a, b);
    if (folded.pays()) return folded.compute();
  }
  return at::compositeimplicitautograd::matmul(a, b);
}

const CompositeHooks matmul_hook([](torch::Library& aten) {
  aten.impl("matmul", TORCH_FN(broadcast_matmul));
});

}  // namespace
}  // namespace cliffless::adapter
