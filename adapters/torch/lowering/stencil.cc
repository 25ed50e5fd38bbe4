#include "lowering/stencil.h"

namespace cliffless::adapter::lowering {
namespace {

// The weights of a term, with a slope in place of the weight of `sloped`; undefined for 1.
at::Tensor product_of(const std::vector<const Tap*>& term, const Tap* sloped = nullptr) {
  at::Tensor product;
  for (const Tap* tap : term) {
    const at::Tensor& factor = tap == sloped ? tap->slope : tap->weight;
    if (factor.defined()) product = product.defined() ? product.mul(factor) : factor;
  }
  return product;
}

at::Tensor weighted(const at::Tensor& values, const at::Tensor& weight) {
  return weight.defined() ? values.mul(weight) : values;
}

}  // namespace

Stencil::Stencil(const View& images) : images_(images), rows_(images.elements() / images.size[1]) {}

void Stencil::add(int dim, const std::vector<Tap>& taps) {
  int64_t stride = 1;
  for (int inner = std::max(dim, 1) + 1; inner < images_.rank; ++inner)
    stride *= images_.size[inner];
  // A tap that is outside takes a whole table off the sum of the offsets, and four taps may be.
  const auto type = rows_ <= INT32_MAX / 4 ? at::kInt : at::kLong;
  axes_.push_back(taps);
  for (Tap& tap : axes_.back()) {
    const at::Tensor outside = tap.position.clamp(0, images_.size[dim] - 1).ne(tap.position);
    tap.position =
        tap.position.masked_fill(outside, 0).to(type).mul(stride).masked_fill(outside, -rows_);
  }
}

void Stencil::for_each_term(Visit visit, const at::Tensor& row, Term term) const {
  if (term.size() == axes_.size()) return visit(row, term);
  term.push_back(nullptr);
  for (const Tap& tap : axes_[term.size() - 1]) {
    term.back() = &tap;
    for_each_term(visit, row.defined() ? row.add(tap.position) : tap.position, term);
  }
}

at::Tensor Stencil::table_of(const at::Tensor& images) const {
  return reshaped(moved(images, 1, images.dim() - 1), {rows_, images_.size[1]});
}

at::Tensor Stencil::fetch(const at::Tensor& table, const at::Tensor& row) const {
  Sizes sizes = row.sizes().vec();
  sizes.back() = images_.size[1];
  const at::Tensor values = table.index_select(0, reshaped(row.clamp_min(0), row.numel()));
  return widened(reshaped(values, sizes)).masked_fill(row.lt(0), 0);
}

at::Tensor Stencil::blend(const at::Tensor& images) const {
  const at::Tensor table = table_of(images);
  at::Tensor sum;
  for_each_term([&](const at::Tensor& row, const Term& term) {
    accumulate(sum, weighted(fetch(table, row), product_of(term)));
  });
  return sum;
}

at::Tensor Stencil::spread(const at::Tensor& gradient) const {
  const int64_t channels = images_.size[1];
  at::Tensor table = zeros({rows_, channels}, gradient);
  for_each_term([&](const at::Tensor& row, const Term& term) {
    const int64_t points = row.numel();
    const at::Tensor shares = reshaped(
        weighted(gradient, product_of(term)).masked_fill(row.lt(0), 0), {points, channels});
    const at::Tensor index = row.clamp_min(0);
    // The lazy device has no index_add, and XLA may turn scatter_add into a dense product.
    table = table.is_lazy()
                ? table.scatter_add(
                      0, expanded(reshaped(index.to(at::kLong), {points, 1}), {points, channels}),
                      shares)
                : table.index_add(0, reshaped(index, points), shares);
  });
  Sizes sizes = sizes_of(images_);
  std::rotate(sizes.begin() + 1, sizes.begin() + 2, sizes.end());
  return moved(reshaped(table, sizes), images_.rank - 1, 1);
}

std::vector<at::Tensor> Stencil::derivatives(const at::Tensor& images,
                                             const at::Tensor& gradient) const {
  const at::Tensor table = table_of(images);
  std::vector<at::Tensor> sums(axes_.size());
  for_each_term([&](const at::Tensor& row, const Term& term) {
    const at::Tensor dot = fetch(table, row).mul(gradient).sum(gradient.dim() - 1, true);
    for (size_t axis = 0; axis < term.size(); ++axis) {
      if (term[axis]->slope.defined())
        accumulate(sums[axis], dot.mul(product_of(term, term[axis])));
    }
  });
  std::erase_if(sums, [](const at::Tensor& sum) { return !sum.defined(); });
  return sums;
}

}  // namespace cliffless::adapter::lowering
