// Softmax, layer norm and RMS norm, and their gradients.
#include <ATen/CompositeImplicitAutogradFunctions.h>

#include <cfloat>

#include "composite.h"
#include "core/layout.h"
#include "ops/normalize/problem.h"
#include "simple_hook.h"

namespace cliffless::adapter {
namespace {

// Stock first makes its input contiguous, and then has vectors only for long rows.
StockWork normalizing_work(const NormalizeProblem& p, double cycles) {
  const double length = real(p.input.size[p.dim]);
  const double each =
      cycles + (is_contiguous(p.input) ? 0 : 3) + (p.dim == p.input.rank - 1 ? 120 / length : 2);
  return {each * real(p.input.elements()), bytes_of(p.input), p.is_backward() ? 3.0 : 2.0};
}

at::Tensor serve_softmax(NormalizeProblem::Function function, const at::Tensor& input,
                         const at::Tensor& gradient, int64_t dim, FunctionRef<at::Tensor()> stock) {
  const auto describe = [&](NormalizeProblem& p, Borrower& borrow) -> Refusal {
    p = {function, wrapped_dim(dim, input), borrow(input), borrow(gradient)};
    p.output = planned(input.sizes(), p.input.dtype);
    return nullptr;
  };
  return serve(normalize_op(), input, stock, describe, kItsOutput, [](const NormalizeProblem& p) {
    return normalizing_work(p, p.is_backward() ? 0.8 : 2);
  });
}

// The view with its last `count` dimensions as one. It is absent if they do not merge.
View with_last_merged(View view, int64_t count) {
  if (!view.present() || count < 1 || count > view.rank) return {};
  const int first = view.rank - static_cast<int>(count);
  View tail = view;
  std::fill_n(tail.size.begin(), first, 1);
  tail = merged(tail);
  view.rank = tail.rank == 1 ? first + 1 : 0;
  view.size[first] = tail.size[0];
  view.stride[first] = tail.stride[0];
  return view;
}

// The arguments that the norms and their gradient share.
struct NormCall {
  const at::Tensor& input;
  at::IntArrayRef shape;
  const OptionalTensor &weight, &bias;

  // Of the parameters and the statistics. It is float32 where 16-bit inputs have such parameters.
  at::ScalarType parameter_type() const {
    return weight && weight->defined() ? weight->scalar_type()
           : bias && bias->defined()   ? bias->scalar_type()
                                       : input.scalar_type();
  }

  Refusal describe(NormalizeProblem& p, Borrower& borrow) const {
    const int64_t count = std::ssize(shape);
    if (count < 1 || count > input.dim() || input.sizes().slice(input.dim() - count) != shape)
      return "the input does not end in the shape to normalise";
    const at::ScalarType type = parameter_type();
    if (type != input.scalar_type() &&
        (type != at::kFloat || !at::isReducedFloatingType(input.scalar_type())))
      return "the dtypes differ";
    for (const auto& [tensor, view] : {std::pair(&weight, &p.weight), {&bias, &p.bias}}) {
      if (!*tensor || !(*tensor)->defined()) continue;
      *view = with_last_merged(borrow(*tensor), count);
      if ((*tensor)->sizes() != shape || (*tensor)->scalar_type() != type || !view->present())
        return "a parameter has the wrong shape or dtype";
    }
    p.input = with_last_merged(borrow(input), count);
    if (!p.input.present()) return "the dimensions to normalise do not merge";
    p.dim = p.input.rank - 1;
    p.output = contiguous_like(p.input, nullptr, p.input.dtype);
    return nullptr;
  }

  View planned_statistic(const NormalizeProblem& p) const {
    return contiguous_like(p.output.sliced(p.dim, 0, 1), nullptr, *dtype_of(parameter_type()));
  }
};

Triple layer_norm(const at::Tensor& input, at::IntArrayRef shape, const OptionalTensor& weight,
                  const OptionalTensor& bias, double epsilon) {
  const NormCall call{input, shape, weight, bias};
  return serve(
      normalize_op(), input,
      [&] { return at::cpu::native_layer_norm(input, shape, weight, bias, epsilon); },
      [&](NormalizeProblem& p, Borrower& borrow) {
        p = {.function = NormalizeProblem::kLayerNorm, .epsilon = epsilon};
        const Refusal reason = call.describe(p, borrow);
        if (reason == nullptr) p.mean = p.scale = call.planned_statistic(p);
        return reason;
      },
      [&](NormalizeProblem& p) {
        c10::DimVector sizes(input.sizes());
        std::fill(sizes.begin() + p.dim, sizes.end(), 1);
        return Triple{allocate_as(p.output, input.sizes()), allocate_as(p.mean, sizes),
                      allocate_as(p.scale, sizes)};
      },
      [](const NormalizeProblem& p) { return normalizing_work(p, 0.8); });
}

Triple layer_norm_backward(const at::Tensor& gradient, const at::Tensor& input,
                           at::IntArrayRef shape, const at::Tensor& mean, const at::Tensor& scale,
                           const OptionalTensor& weight, const OptionalTensor& bias,
                           std::array<bool, 3> wanted) {
  const NormCall call{input, shape, weight, bias};
  const auto describe = [&](NormalizeProblem& p, Borrower& borrow) -> Refusal {
    p.function = NormalizeProblem::kLayerNormBackward;
    if (const Refusal reason = call.describe(p, borrow)) return reason;
    if (!wanted[0] || (wanted[1] && !p.weight.present()) || (wanted[2] && !p.bias.present()))
      return "the input's gradient is not wanted, or that of an absent parameter is";
    p.gradient = with_last_merged(borrow(gradient), std::ssize(shape));
    for (const auto& [tensor, view] : {std::pair(&mean, &p.mean), {&scale, &p.scale}}) {
      *view = call.planned_statistic(p);
      view->data = borrow(*tensor).data;
      if (tensor->numel() != view->elements() || !tensor->is_contiguous() ||
          tensor->scalar_type() != call.parameter_type())
        return "a statistic has the wrong shape or dtype";
    }
    const View vector = View::contiguous(nullptr, p.mean.dtype, {p.input.size[p.dim]});
    p.weight_gradient = wanted[1] ? vector : View{};
    p.bias_gradient = wanted[2] ? vector : View{};
    p.bias = {};
    return nullptr;
  };
  return serve(
      normalize_op(), input,
      [&] {
        return at::cpu::native_layer_norm_backward(gradient, input, shape, mean, scale, weight,
                                                   bias, wanted);
      },
      describe,
      [&](NormalizeProblem& p) {
        return Triple{allocate_as(p.output, input.sizes()), allocate_as(p.weight_gradient, shape),
                      allocate_as(p.bias_gradient, shape)};
      },
      [](const NormalizeProblem& p) { return normalizing_work(p, 0.8); });
}

// With gradients, and in layouts that decide the result's, the inner ops serve it.
at::Tensor rms_norm(const at::Tensor& input, c10::SymIntArrayRef symbols,
                    const OptionalTensor& weight, std::optional<double> epsilon) {
  const auto stock = [&] {
    return at::compositeimplicitautograd::rms_norm_symint(input, symbols, weight, epsilon);
  };
  const std::optional<at::IntArrayRef> shape = c10::asIntArrayRefSlowOpt(symbols);
  if (!shape || !may_serve_whole(input, weight.value_or(at::Tensor())) || !input.is_contiguous())
    return stock();
  const OptionalTensor no_bias;
  const NormCall call{input, *shape, weight, no_bias};
  return serve(
      normalize_op(), input, stock,
      [&](NormalizeProblem& p, Borrower& borrow) {
        p = {.function = NormalizeProblem::kRmsNorm,
             .epsilon =
                 epsilon.value_or(input.scalar_type() == at::kDouble ? DBL_EPSILON : FLT_EPSILON)};
        return call.parameter_type() != input.scalar_type() ? "the dtypes differ"
                                                            : call.describe(p, borrow);
      },
      [&](NormalizeProblem& p) { return allocate_as(p.output, input.sizes()); }, per_element(2));
}

const Hooks normalize_hooks([](torch::Library& aten) {
  using at::Tensor;
  const auto forward = [&](const char* name, NormalizeProblem::Function function, auto* stock) {
    aten.impl(name, [=](const Tensor& input, int64_t dim, bool widens) {
      const auto kernel = [&] { return stock(input, dim, widens); };
      return widens ? kernel() : serve_softmax(function, input, {}, dim, kernel);
    });
  };
  const auto backward = [&](const char* name, NormalizeProblem::Function function, auto* stock) {
    aten.impl(name, [=](const Tensor& gradient, const Tensor& output, int64_t dim,
                        at::ScalarType type) {
      const auto kernel = [&] { return stock(gradient, output, dim, type); };
      return type != output.scalar_type() ? kernel()
                                          : serve_softmax(function, output, gradient, dim, kernel);
    });
  };
  forward("_softmax", NormalizeProblem::kSoftmax, &at::cpu::_softmax);
  forward("_log_softmax", NormalizeProblem::kLogSoftmax, &at::cpu::_log_softmax);
  backward("_softmax_backward_data", NormalizeProblem::kSoftmaxBackward,
           &at::cpu::_softmax_backward_data);
  backward("_log_softmax_backward_data", NormalizeProblem::kLogSoftmaxBackward,
           &at::cpu::_log_softmax_backward_data);
  aten.impl("native_layer_norm", TORCH_FN(layer_norm));
  aten.impl("native_layer_norm_backward", TORCH_FN(layer_norm_backward));
});

const CompositeHooks rms_norm_hook([](torch::Library& aten) {
  aten.impl("rms_norm", TORCH_FN(rms_norm));
});

}  // namespace
}  // namespace cliffless::adapter
