// A convolution with one tap is a matrix product, of the tensors as they lie.
#include <optional>

#include "core/layout.h"
#include "ops/conv/problem.h"
#include "ops/ops.h"

namespace cliffless::convolution {
namespace {

// The weight times a batch of matrices that have a row per channel and a column per position.
std::optional<MatmulProblem> as_product(const Correlation& c) {
  View input = c.input;
  for (int i = 0; i < 3; ++i) {
    const Axis& axis = c.axes[i];
    if (axis.inside({0, axis.out}, 0).count < axis.out) return std::nullopt;
    input = input.sliced(kDepth + i, -axis.pad, axis.out, axis.stride);
  }
  // Groups make the batch if there are several. The positions may take two loops otherwise.
  const LoopNest<2> nest = [&] {
    const View y = c.output.sliced(kGroup, 0, 1);
    const View x = input.sliced(kGroup, 0, 1);
    return LoopNest<2>({&y, &x}, /*skip=*/kChannel);
  }();
  const bool grouped = c.groups() > 1;
  if (nest.depth > (grouped ? 1 : 2)) return std::nullopt;
  const int64_t batch = grouped ? c.groups() : nest.loops[1].size;
  const auto matrices = [&](const View& view, int v) {
    return View{view.data,
                view.dtype,
                3,
                {batch, view.size[kChannel], nest.loops[0].size},
                {grouped ? view.stride[kGroup] : nest.loops[1].stride[v], view.stride[kChannel],
                 nest.loops[0].stride[v]}};
  };
  const auto repeated = [&](View view) {
    view.size[0] = batch;
    if (!grouped) view.stride[0] = 0;
    return view;
  };
  MatmulProblem p{repeated(permuted(c.weight, {kGroup, kOut, kIn})),
                  matrices(input, 1),
                  {},
                  matrices(c.output, 0)};
  if (c.bias.present()) {
    p.addend = repeated(permuted(c.bias, {kGroup, kOut, -1}));
    p.addend.size[2] = p.output.size[2];
  }
  return p;
}

// Without a product, the empty problem raises an error.
MatmulProblem product_of(const Correlation& c) { return as_product(c).value_or(MatmulProblem{}); }

}  // namespace

Method pointwise() {
  return {"pointwise",
          [](const Correlation& c) -> Refusal {
            if (c.taps() > 1) return "the kernel has more than one tap";
            return as_product(c) ? nullptr : "the padding or the strides leave no plain matrices";
          },
          [](const Correlation& c) { return matmul_op().best(product_of(c)).seconds; },
          [](const Correlation& c) { matmul(product_of(c)); }};
}

}  // namespace cliffless::convolution
