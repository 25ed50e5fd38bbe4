// Quantiles with linear interpolation, written in the selections and sorts that are served.
#include <ATen/CompositeImplicitAutogradFunctions.h>
#include <ATen/Functions.h>

#include "composite.h"
#include "simple_hook.h"

namespace cliffless::adapter {
namespace {

bool serves_quantile(const at::Tensor& input, std::optional<int64_t> dim,
                     std::string_view interpolation) {
  return interpolation == "linear" && may_serve_whole(input) && is_worth_serving(input) &&
         !is_named(input) &&
         (input.scalar_type() == at::kFloat || input.scalar_type() == at::kDouble) &&
         !sort_op().excluded && (!dim || wrapped_dim(*dim, input) >= 0) &&
         (dim ? input.size(*dim) : input.numel()) <= 1 << 24;
}

// The result has the dimensions of `shares` in front.
at::Tensor quantiles_of(const at::Tensor& input, const at::Tensor& shares,
                        std::optional<int64_t> dim, bool keep) {
  const at::Tensor lines = dim ? input.movedim(*dim, -1) : input.flatten();
  const at::Tensor ranks = shares.reshape(-1).to(at::kDouble).mul(lines.size(-1) - 1),
                   below = ranks.floor();
  const at::Tensor wanted = at::cat({below, ranks.ceil()}).to(at::kLong);
  at::Tensor found;
  // A sort of a long line costs as much as several selections.
  if (lines.size(-1) > 1024 && ranks.numel() <= 2) {
    std::vector<at::Tensor> each;
    for (int64_t i = 0; i < wanted.numel(); ++i)
      each.push_back(std::get<0>(lines.kthvalue(wanted[i].item<int64_t>() + 1)));
    found = at::stack(each, -1);
  } else {
    found =
        std::get<0>(lines.sort(/*stable=*/true, -1, /*descending=*/false)).index_select(-1, wanted);
  }
  const std::vector<at::Tensor> ends = found.chunk(2, -1);
  const at::Tensor values = ends[0]
                                .lerp(ends[1], ranks.sub(below).to(input.scalar_type()))
                                .masked_fill(lines.amax(-1, true).isnan(), NAN);
  c10::DimVector sizes;
  for (int d = 0; d < input.dim(); ++d) {
    const bool reduced = !dim || d == wrapped_dim(*dim, input);
    if (keep || !reduced) sizes.push_back(reduced ? 1 : input.size(d));
  }
  if (shares.dim() == 0) return values.reshape(sizes);
  sizes.push_back(shares.numel());
  return values.reshape(sizes).movedim(-1, 0);
}

const CompositeHooks quantile_hooks([](torch::Library& aten) {
  using at::Tensor;
  aten.impl("quantile", [](const Tensor& input, const Tensor& shares, std::optional<int64_t> dim,
                           bool keep, std::string_view interpolation) {
    if (serves_quantile(input, dim, interpolation) && may_serve_whole(shares) &&
        shares.scalar_type() == input.scalar_type() && shares.dim() <= 1 && shares.numel() > 0 &&
        shares.ge(0).logical_and(shares.le(1)).all().item<bool>())
      return quantiles_of(input, shares, dim, keep);
    return at::compositeimplicitautograd::quantile(input, shares, dim, keep, interpolation);
  });
  aten.impl("quantile.scalar", [](const Tensor& input, double share, std::optional<int64_t> dim,
                                  bool keep, std::string_view interpolation) {
    if (share >= 0 && share <= 1 && serves_quantile(input, dim, interpolation))
      return quantiles_of(input, at::scalar_tensor(share, input.options()), dim, keep);
    return at::compositeimplicitautograd::quantile(input, share, dim, keep, interpolation);
  });
});

}  // namespace
}  // namespace cliffless::adapter
