// index_add, the scatters, index_put with accumulation, and the gradients of embeddings.
#include <ATen/CompositeExplicitAutogradFunctions.h>

#include "engines/move/indices.h"
#include "hooks/gather.h"
#include "ops/scatter/problem.h"
#include "simple_hook.h"

namespace cliffless::adapter {
namespace {

// Stock has a call for each slice, or a scalar loop.
StockWork scattering_work(const ScatterProblem& p) {
  const double count = real(p.indices.elements());
  const bool runs = name_slices(p.indices, p.dim) && fastest_dim(p.source) != p.dim &&
                    p.dim < p.source.rank - 1 && !p.from_end && is_float(p.source.dtype) &&
                    p.function != ScatterProblem::kAssign;
  return {runs ? 100 * real(p.indices.size[p.dim]) + count : 8 * count,
          bytes_of(p.source) + bytes_of(p.output), 1.5};
}

struct ScatterHook {
  // Stock's plain form, or the one that works in place, on this tensor.
  FunctionRef<at::Tensor(const at::Tensor&)> kernel;
  // It finds `initial` filled in.
  FunctionRef<Refusal(ScatterProblem&, Borrower&)> describer;
  const at::Tensor* initial;
  const at::Tensor* target;  // the same, if the call works in place

  struct Part;
  std::unique_ptr<Part> part() const;

  static Op<ScatterProblem>& op() { return scatter_op(); }
  at::Tensor stock(Purpose /*purpose*/) const { return kernel(*initial); }

  Refusal describe(ScatterProblem& p) const {
    Borrower borrow;
    p.initial = target != nullptr ? borrow.writable(*target) : borrow(*initial);
    if (borrow.refusal() != nullptr) return borrow.refusal();
    const Refusal reason = describer(p, borrow);
    if (borrow.refusal() != nullptr || reason != nullptr)
      return borrow.refusal() != nullptr ? borrow.refusal() : reason;
    p.output = target != nullptr ? p.initial : contiguous_like(p.initial, nullptr, p.initial.dtype);
    if (target == nullptr) return nullptr;
    // A trial works on a copy of the whole target.
    if (bytes_of(p.output) > std::max(4 * bytes_of(p.source), 8e6))
      return "the target is far larger than the source";
    return may_overlap_itself(p.output) || may_overlap(p.output, p.source) ||
                   may_overlap(p.output, p.indices)
               ? "the target shares memory"
               : nullptr;
  }

  at::Tensor allocate(ScatterProblem& p, Purpose /*purpose*/) const {
    return target != nullptr ? *target : adapter::allocate(p.output);
  }
  StockWork stock_work(const ScatterProblem& p) const { return scattering_work(p); }
  void flags(Key& key) const { key.flag(" in_place", target != nullptr); }
};

struct ScatterHook::Part {
  at::Tensor copy;
  ScatterHook hook;
};

std::unique_ptr<ScatterHook::Part> ScatterHook::part() const {
  auto part = std::make_unique<Part>(Part{at::compositeexplicitautograd::clone(*target), *this});
  part->hook.initial = part->hook.target = &part->copy;
  return part;
}

// A function has a plain form, whose first argument is constant, and one that works in place.
template <class Self, class Stock>
decltype(auto) serve_scatter(Self& self, const at::Tensor& source, const Stock& stock,
                             FunctionRef<Refusal(ScatterProblem&, Borrower&)> describe) {
  if (!is_worth_serving(source)) return stock(self);
  const auto kernel = [&](at::Tensor tensor) -> at::Tensor { return stock(tensor); };
  if constexpr (std::is_const_v<Self>) {
    return serve(ScatterHook{kernel, describe, &self, nullptr});
  } else {
    serve(ScatterHook{kernel, describe, &self, &self});
    return (self);
  }
}

template <class Self, auto kStock>
decltype(auto) index_add(Self& self, int64_t dim, const at::Tensor& index, const at::Tensor& source,
                         const at::Scalar& alpha) {
  return serve_scatter(
      self, source,
      [&](Self& to) -> decltype(auto) { return kStock(to, dim, index, source, alpha); },
      [&](ScatterProblem& p, Borrower& borrow) -> Refusal {
        if (index.dim() != 1 || alpha.isComplex() || alpha.isBoolean() ||
            (alpha.isFloatingPoint() && !self.is_floating_point()) ||
            !(std::abs(alpha.toDouble()) < 1e4))
          return "the index is no list, or alpha is unusual";
        p.dim = wrapped_dim(dim, self);
        p.source = borrow(source);
        p.indices = along_dim(borrow(index), p.initial, p.dim);
        p.alpha = alpha.toDouble();
        return nullptr;
      });
}

template <class Self, class Stock>
decltype(auto) scatter_with(ScatterProblem::Function function, bool includes_initial, Self& self,
                            int64_t dim, const at::Tensor& index, const at::Tensor& source,
                            const Stock& stock) {
  return serve_scatter(self, index, stock, [&](ScatterProblem& p, Borrower& borrow) -> Refusal {
    p.function = function;
    p.includes_initial = includes_initial;
    p.dim = wrapped_dim(dim, self);
    p.indices = borrow(index);
    p.source = borrow(source);
    if (!std::is_const_v<Self> && may_overlap(p.initial, p.source))
      return "the target shares memory";
    for (int d = 0; d < p.source.rank; ++d)
      p.source.size[d] = std::min(p.source.size[d], p.indices.size[d]);
    return p.indices.dtype == DType::kInt64 ? nullptr : "the indices are not int64";
  });
}

template <class Self, ScatterProblem::Function kFunction,
          std::conditional_t<std::is_const_v<Self>, at::Tensor, at::Tensor&> (*kStock)(
              Self&, int64_t, const at::Tensor&, const at::Tensor&)>
decltype(auto) scatter(Self& self, int64_t dim, const at::Tensor& index, const at::Tensor& source) {
  return scatter_with(kFunction, true, self, dim, index, source,
                      [&](Self& to) -> decltype(auto) { return kStock(to, dim, index, source); });
}

// The source is one slice that repeats.
template <class Self, std::conditional_t<std::is_const_v<Self>, at::Tensor, at::Tensor&> (*kStock)(
                          Self&, int64_t, const at::Tensor&, const at::Scalar&)>
decltype(auto) scatter_value(Self& self, int64_t dim, const at::Tensor& index,
                             const at::Scalar& value) {
  const auto stock = [&](Self& to) -> decltype(auto) { return kStock(to, dim, index, value); };
  const bool is_usual = !value.isComplex() && value.toDouble() >= 0 && value.toDouble() < 128;
  if (!is_worth_serving(index) || !is_usual || wrapped_dim(dim, index) < 0 ||
      index.size(dim) < kLongRow || !dtype_of(self.scalar_type()))
    return stock(self);
  c10::DimVector sizes(index.sizes());
  sizes[wrapped_dim(dim, index)] = 1;
  at::Tensor slice = at::detail::empty_cpu(sizes, self.scalar_type());
  return scatter_with(ScatterProblem::kAssign, true, self, dim, index,
                      at::cpu::fill_(slice, value).expand(index.sizes()), stock);
}

template <class Self, auto kStock>
decltype(auto) scatter_reduce(Self& self, int64_t dim, const at::Tensor& index,
                              const at::Tensor& source, std::string_view reduction,
                              bool include_self) {
  const auto stock = [&](Self& to) -> decltype(auto) {
    return kStock(to, dim, index, source, reduction, include_self);
  };
  const auto found =
      std::ranges::find(ScatterProblem::kNames, reduction) - std::begin(ScatterProblem::kNames);
  if (found >= ScatterProblem::kAssign) return stock(self);
  return scatter_with(static_cast<ScatterProblem::Function>(found), include_self, self, dim, index,
                      source, stock);
}

// It is the gradient of indexing. Other kinds of index are not counted.
at::Tensor& index_put(at::Tensor& self, const c10::List<OptionalTensor>& indices,
                      const at::Tensor& values, bool accumulate, bool unsafe) {
  const auto stock = [&](at::Tensor& to) -> at::Tensor& {
    return at::cpu::_index_put_impl_(to, indices, values, accumulate, unsafe);
  };
  if (!accumulate || !is_worth_serving(values)) return stock(self);
  const SoleIndex sole(self, indices);
  if (!sole.has_positions()) return stock(self);
  return serve_scatter(self, values, stock, [&](ScatterProblem& p, Borrower& borrow) -> Refusal {
    p.dim = sole.dim;
    p.from_end = true;
    p.indices = along_dim(borrow(sole.index), p.initial, p.dim);
    p.source = borrow(values);
    if (sole.index.dim() == 1)
      return broadcast_to(p.source, p.indices) ? nullptr : "the values do not broadcast";
    c10::DimVector sizes(self.sizes());
    sizes.insert(sizes.erase(sizes.begin() + p.dim), sole.index.sizes().begin(),
                 sole.index.sizes().end());
    p.source = contiguous_like(p.indices, p.source.data, p.source.dtype);
    return values.is_contiguous() && values.sizes() == at::IntArrayRef(sizes)
               ? nullptr
               : "the values' dimensions do not merge";
  });
}

// The gradient of a table with `rows` rows. That of its result has been put into `source`.
Refusal describe_table(ScatterProblem& p, Borrower& borrow, const at::Tensor& indices, int64_t rows,
                       int64_t padding) {
  if (p.source.rank != 2 || !is_float(p.source.dtype) || rows < 1)
    return "the gradient is not a matrix of floats";
  p.output = planned({rows, p.source.size[1]}, p.source.dtype);
  p.indices = along_dim(borrow(indices), p.output, 0);
  p.skipped = padding;
  return nullptr;
}

at::Tensor embedding_backward(const at::Tensor& gradient, const at::Tensor& indices, int64_t rows,
                              int64_t padding, bool by_frequency) {
  const auto stock = [&] {
    return at::cpu::embedding_dense_backward(gradient, indices, rows, padding, by_frequency);
  };
  const auto describe = [&](ScatterProblem& p, Borrower& borrow) -> Refusal {
    const View given = borrow(gradient);
    const int last = std::max(given.rank - 1, 0);
    const View starts = merged(given.sliced(last, 0, 1));
    if (by_frequency || starts.rank != 1)
      return "it scales by frequency, or the gradient's dimensions do not merge";
    p.source = {given.data,
                given.dtype,
                2,
                {starts.size[0], given.size[last]},
                {starts.stride[0], given.stride[last]}};
    return describe_table(p, borrow, indices, rows, padding);
  };
  return serve(scatter_op(), gradient, stock, describe, kItsOutput,
               [](const ScatterProblem& p) { return scattering_work(p); });
}

at::Tensor bag_backward(const at::Tensor& gradient, const at::Tensor& indices,
                        const at::Tensor& bags, const at::Tensor& bag_sizes,
                        const at::Tensor& maxima, int64_t rows, bool by_frequency, int64_t mode,
                        const OptionalTensor& weights, int64_t padding) {
  constexpr int64_t kSum = 0, kMean = 1;
  const auto stock = [&] {
    return at::cpu::_embedding_bag_dense_backward(gradient, indices, bags, bag_sizes, maxima, rows,
                                                  by_frequency, mode, weights, padding);
  };
  if (gradient.dim() != 2 || by_frequency || (mode != kSum && mode != kMean) || !serving() ||
      indices.numel() * gradient.size(1) < least_elements.load(std::memory_order_relaxed))
    return stock();
  at::Tensor shares;
  const auto describe = [&](ScatterProblem& p, Borrower& borrow) -> Refusal {
    p.source = borrow(gradient);
    p.picks = borrow(bags);
    p.weights = borrow(weights);
    if (!p.picks.present() ||
        (p.weights.present() && (mode == kMean || p.weights.dtype != p.source.dtype)))
      return "the weights are not the op's";
    if (mode == kMean)
      p.weights = borrow(
          shares = bag_sizes.to(at::kDouble).clamp_min_(1).reciprocal_().index_select(0, bags));
    return describe_table(p, borrow, indices, rows, padding);
  };
  const auto work = [](const ScatterProblem& p) { return scattering_work(p); };
  return serve(
      SimpleHook<ScatterProblem, at::Tensor>{scatter_op(), stock, describe, kItsOutput, work});
}

const Hooks scatter_hooks([](torch::Library& aten) {
  using T = at::Tensor;
  using enum ScatterProblem::Function;
  aten.impl("index_add", &index_add<const T, &at::cpu::index_add>);
  aten.impl("index_add_", &index_add<T, &at::cpu::index_add_>);
  aten.impl("scatter.src", &scatter<const T, kAssign, &at::cpu::scatter>);
  aten.impl("scatter_.src", &scatter<T, kAssign, &at::cpu::scatter_>);
  aten.impl("scatter.value", &scatter_value<const T, &at::cpu::scatter>);
  aten.impl("scatter_.value", &scatter_value<T, &at::cpu::scatter_>);
  aten.impl("scatter_add", &scatter<const T, kSum, &at::cpu::scatter_add>);
  aten.impl("scatter_add_", &scatter<T, kSum, &at::cpu::scatter_add_>);
  aten.impl("scatter_reduce.two", &scatter_reduce<const T, &at::cpu::scatter_reduce>);
  aten.impl("scatter_reduce_.two", &scatter_reduce<T, &at::cpu::scatter_reduce_>);
  aten.impl("_index_put_impl_", TORCH_FN(index_put));
  aten.impl("embedding_dense_backward", TORCH_FN(embedding_backward));
  aten.impl("_embedding_bag_dense_backward", TORCH_FN(bag_backward));
});

}  // namespace
}  // namespace cliffless::adapter
