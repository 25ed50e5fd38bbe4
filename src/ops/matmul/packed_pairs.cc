// bfloat16 by the CPU's dot product of pairs, with float32 sums. To the packed product, a pair is
// one float.
#include "core/layout.h"
#include "core/workspace.h"
#include "engines/move/copy.h"
#include "engines/multiply/product.h"
#include "ops/matmul/problem.h"
#include "simd/machine.h"

namespace cliffless::matrices {
namespace {

// A factor in bfloat16, as floats that each hold two steps of dimension `depth`.
class Pairs {
 public:
  Pairs(const View& factor, int depth) : factor_(factor), depth_(depth), view_(factor) {
    is_copy_ = factor.stride[depth] != 1 || reinterpret_cast<uintptr_t>(factor.data) % 4 != 0 ||
               (factor.size[depth] | factor.stride[3 - depth] |
                (factor.size[0] > 1 ? factor.stride[0] : 0)) %
                       2 !=
                   0;
    view_.dtype = DType::kFloat32;
    view_.size[depth] = ceil_div(factor.size[depth], 2);
    for (int64_t& stride : view_.stride) stride /= 2;
    view_.stride[depth] = 1;
    if (is_copy_) view_ = contiguous_like(view_, nullptr, DType::kFloat32);
  }

  const View& view() const { return view_; }
  double seconds() const {
    return is_copy_ ? threaded(memory_seconds(2 * bytes_of(factor_)) +
                               0.3 * real(factor_.elements()) * kCycle)
                    : 0;
  }

  const View& filled() {
    if (!is_copy_) return view_;
    view_.data = (copy_ = Workspace<float>(view_.elements())).data();
    const int64_t whole = factor_.size[depth_] / 2;
    View to{view_.data, factor_.dtype, 4, view_.size, view_.stride}, from = factor_;
    for (int64_t& stride : to.stride) stride *= 2;
    from.rank = 4, from.size[3] = to.size[3] = 2;
    to.stride[3] = 1, from.stride[3] = factor_.stride[depth_];
    if (whole > 0) parallel_copy(to.sliced(depth_, 0, whole), from.sliced(depth_, 0, whole, 2));
    if (whole == view_.size[depth_]) return view_;
    fill_zero(view_.sliced(depth_, whole, 1));
    copy(to.sliced(depth_, whole, 1).sliced(3, 0, 1),
         from.sliced(depth_, 2 * whole, 1).sliced(3, 0, 1));
    return view_;
  }

 private:
  View factor_;
  int depth_;
  View view_;
  bool is_copy_;
  Workspace<float> copy_;
};

}  // namespace

Algorithm<MatmulProblem> packed_pairs() {
  return {"packed_pairs",
          [](const MatmulProblem& p) -> Refusal {
            return p.a.dtype == DType::kBFloat16 ? nullptr : "it is for bfloat16";
          },
          [](const MatmulProblem& problem) {
            MatmulProblem p = batched(problem);
            const Pairs a(p.a, 2), b(p.b, 1);
            p.a = a.view(), p.b = b.view();
            // The instruction is taken to be half again as fast as two multiply-adds.
            return a.seconds() + b.seconds() +
                   packed().estimate(p) * (pair_multiplier().is_emulated ? 8 : 1.3);
          },
          [](const MatmulProblem& problem) {
            MatmulProblem p = batched(problem);
            Pairs a(p.a, 2), b(p.b, 1);
            p.a = a.filled(), p.b = b.filled();
            packed().run(p);
          }};
}

}  // namespace cliffless::matrices
