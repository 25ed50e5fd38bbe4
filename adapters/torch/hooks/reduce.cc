// The hook of every reduction, and their rows.
#include <ATen/ops/logsumexp_compositeexplicitautograd_dispatch.h>

#include "core/layout.h"
#include "forms.h"
#include "ops/reduce/problem.h"
#include "serve.h"
#include "small.h"

namespace cliffless::adapter {
namespace {

struct ReduceRow {
  const char* function;  // see ops/reduce
  double stock_cycles;   // for each value
  // For each value, where stock's vectors apply: one dtype of floats, and long rows.
  double vector_cycles = stock_cycles;
  bool has_correction = false;  // an optional number is that, and not the order of a norm
};

struct ReduceHook {
  // Stock's kernel: its plain form for a trial. A single result comes first.
  FunctionRef<Pair(Purpose)> kernel;
  const ReduceRow& row;
  const Reduction& function;
  Op<ReduceProblem>& its_op;
  const at::Tensor& input;
  c10::DimVector dims{};  // none means all
  bool keep_dim = false;
  bool names_none = false;
  std::optional<at::Scalar> parameter{};
  std::optional<at::ScalarType> type{};
  c10::SmallVector<const at::Tensor*, 2> outs{};

  // An argument's type tells what it is.
  void take(int64_t dim) { dims.push_back(dim); }
  void take(std::optional<int64_t> dim) {
    if (dim) take(*dim);
  }
  void take(at::OptionalIntArrayRef list) {
    if (list) take(*list);
  }
  void take(bool keep) { keep_dim = keep; }
  void take(at::IntArrayRef list) {
    dims.assign(list.begin(), list.end());
    names_none = list.empty();
  }
  void take(const at::Scalar& number) { parameter = number; }
  void take(const std::optional<at::Scalar>& number) {
    parameter = number.value_or(row.has_correction ? 1 : 2);
  }
  void take(std::optional<at::ScalarType> given) { type = given; }
  void take(const at::Tensor& out) { outs.push_back(&out); }

  Op<ReduceProblem>& op() const { return its_op; }
  Pair stock(Purpose purpose) const { return kernel(purpose); }

  c10::DimVector result_sizes(const ReduceProblem& p) const {
    c10::DimVector sizes;
    for (int dim = 0; dim < p.input.rank; ++dim) {
      if (keep_dim || (p.dims >> dim & 1) == 0) sizes.push_back(p.outputs[0].size[dim]);
    }
    return sizes;
  }

  Refusal describe(ReduceProblem& p) const {
    Borrower borrow;
    p = {&function, borrow(input),
         dims.empty() ? (1U << std::min<int64_t>(input.dim(), kMaxRank)) - 1 : 0};
    if (borrow.refusal() != nullptr) return borrow.refusal();
    if (names_none && (function.gives == Reduction::Gives::kTruth ||
                       function.name == std::string_view("logsumexp")))
      return "the list of dimensions is empty";
    if (p.input.dtype == DType::kBool && function.returns[0] == 1)
      return "bools have no argmax or argmin";
    if (type) p.dtype = dtype_of(*type);
    if (type && !p.dtype) return "the dtype is not a plain real one";
    if (type && parameter && size_of(*p.dtype) < size_of(p.input.dtype))
      return "a norm's dtype is narrower than the input's";
    if (!is_float(p.input.dtype) && function.name == std::string_view("logsumexp"))
      p.dtype = dtype_of(c10::get_default_dtype_as_scalartype());
    for (const int64_t dim : dims) {
      if (dim < -input.dim() || dim >= input.dim()) return "the input has no such dimension";
      const uint32_t bit = 1U << (dim < 0 ? dim + input.dim() : dim);
      if ((std::exchange(p.dims, p.dims | bit) & bit) != 0) return "a dimension is named twice";
    }
    const View kept = reduce::first_of(p.input, p.dims);
    if (parameter) {
      p.parameter = parameter->isComplex() ? NAN : parameter->toDouble();
      const int64_t count = input.numel() / kept.elements();
      if (row.has_correction && !(std::fabs(p.parameter) < real(count)))
        return "the correction is not less than the count";
      // Stock's norm of one value is its size, however large.
      if (std::isnan(p.parameter) || (!row.has_correction && count == 1))
        return "the norm has no order, or one value";
    }
    for (int i = 0; i < 2 && function.returns[i] != Reduction::kNone; ++i)
      p.outputs[i] = contiguous_like(kept, nullptr, reduction::dtype_of_output(p, i));
    for (size_t i = 0; i < outs.size(); ++i) {
      const at::Tensor& out = *outs[i];
      if (!out.is_cpu() || dtype_of(out.scalar_type()) != p.outputs[i].dtype ||
          out.sizes() != at::IntArrayRef(result_sizes(p)) || !out.is_contiguous() ||
          out.is_alias_of(input) || (i > 0 && out.is_alias_of(*outs[0])) || is_named(out)) {
        return "an output is not like the result, or shares memory";
      }
    }
    return nullptr;
  }

  Pair allocate(ReduceProblem& p, Purpose purpose) const {
    const auto result = [&](size_t i) -> at::Tensor {
      View& view = p.outputs[i];
      if (!view.present()) return {};
      at::Tensor tensor = i < outs.size() && purpose == Purpose::kResult
                              ? *outs[i]
                              : at::Tensor(at::detail::empty_cpu(
                                    result_sizes(p), kScalarTypes[static_cast<int>(view.dtype)]));
      view.data = tensor.mutable_data_ptr();
      return tensor;
    };
    return {result(0), result(1)};
  }

  Fingerprint fingerprint() const {
    const double number = !parameter || parameter->isComplex() ? 0 : parameter->toDouble();
    return Fingerprint(reinterpret_cast<uintptr_t>(&function), input, dims, type, number);
  }

  StockWork stock_work(const ReduceProblem& p) const {
    const View kept = reduce::first_of(p.input, p.dims);
    const auto row_of_input = LoopNest<1>({&p.input}).loops[0];
    const int fastest = std::max(fastest_dim(p.input), 0);
    const bool is_power = parameter && p.parameter != 1 && p.parameter != 2;
    // Its result is contiguous, whatever the layout of the input.
    const bool in_order = (p.dims >> fastest & 1) != 0 || fastest == fastest_dim(p.outputs[0]);
    const bool has_vectors = is_float(p.input.dtype) && p.input.dtype == p.outputs[0].dtype &&
                             row_of_input.stride[0] == 1 && !is_power && in_order &&
                             (p.input.size[fastest] >= kLongRow || kept.elements() == 1);
    return {real(p.input.elements()) * (has_vectors ? row.vector_cycles : row.stock_cycles),
            bytes_of(p.input)};
  }
};

Pair as_pair(at::Tensor result) { return {std::move(result), at::Tensor()}; }
Pair as_pair(Pair results) { return results; }

// Hooks the plain form, or the one whose last arguments are `Outs`.
template <class Plain, class... Rest, class... Outs>
void hook_form(torch::Library& aten, const std::string& name, const ReduceRow& row,
               Plain (*plain)(const at::Tensor&, Rest...), auto* stock,
               std::type_identity<std::tuple<Outs...>> /*outs*/) {
  const auto found = find_reduction(row.function);
  using Result = std::invoke_result_t<decltype(stock), const at::Tensor&, Rest..., Outs...>;
  aten.impl(name.c_str(), [=](const at::Tensor& input, Rest... rest, Outs... outs) -> Result {
    if (is_small(input) || !serving()) return stock(input, rest..., outs...);
    const auto kernel = [&](Purpose purpose) {
      return as_pair(purpose == Purpose::kTrial ? plain(input, rest...)
                                                : Plain(stock(input, rest..., outs...)));
    };
    ReduceHook hook{kernel, row, *found.first, *found.second, input};
    (hook.take(rest), ...);
    (hook.take(outs), ...);
    Pair results = serve(hook);
    if constexpr (sizeof...(Outs) > 0) {
      return Result(outs...);
    } else if constexpr (std::is_same_v<Result, Pair>) {
      return results;
    } else {
      return std::get<0>(std::move(results));
    }
  });
}

template <class AtenOp>
void hook_plain(torch::Library& aten, typename AtenOp::schema* stock, const ReduceRow& row) {
  hook_form(aten, Forms<AtenOp>::name(), row, stock, stock, std::type_identity<std::tuple<>>());
}

const Hooks reduce_hooks([](torch::Library& aten) {
  const auto hook = [&]<class F>(const F& forms, const ReduceRow& row, const char* out = nullptr) {
    hook_form(aten, F::name(), row, forms.plain, forms.plain, std::type_identity<std::tuple<>>());
    hook_form(aten, out != nullptr ? out : F::name_with_out(), row, forms.plain, forms.out,
              std::type_identity<typename F::Outs>());
  };
  namespace ops = at::_ops;
  hook(CLIFFLESS_FORMS(max, dim), {"max", 5});
  hook(CLIFFLESS_FORMS(min, dim), {"min", 5});
  hook(CLIFFLESS_FORMS(argmax), {"argmax", 5});
  hook(CLIFFLESS_FORMS(argmin), {"argmin", 5});
  hook(CLIFFLESS_FORMS(aminmax), {"aminmax", 5, 1});
  hook(CLIFFLESS_FORMS(amax), {"amax", 2, 0.3});
  hook(CLIFFLESS_FORMS(amin), {"amin", 2, 0.3});
  hook_plain<ops::max>(aten, &at::cpu::max, {"amax", 1, 0.3});
  hook_plain<ops::min>(aten, &at::cpu::min, {"amin", 1, 0.3});

  hook(CLIFFLESS_FORMS(sum, dim_IntList), {"sum", 2, 0.1}, "sum.IntList_out");
  hook(CLIFFLESS_FORMS(mean, dim), {"mean", 2, 0.1});
  hook(CLIFFLESS_FORMS(prod, dim_int), {"prod", 2, 0.2}, "prod.int_out");
  hook_plain<ops::prod>(aten, &at::cpu::prod, {"prod", 2, 0.2});
  hook_plain<ops::nansum>(aten, &at::cpu::nansum, {"nansum", 2, 0.2});
  hook_plain<ops::count_nonzero_dim_IntList>(aten, &at::cpu::count_nonzero, {"count_nonzero", 1.5});
  hook_plain<ops::any>(aten, &at::cpu::any, {"any", 1});
  hook_plain<ops::any_dim>(aten, &at::cpu::any, {"any", 1});
  hook_plain<ops::any_dims>(aten, &at::cpu::any, {"any", 1});
  hook_plain<ops::all>(aten, &at::cpu::all, {"all", 1});
  hook_plain<ops::all_dim>(aten, &at::cpu::all, {"all", 1});
  hook_plain<ops::all_dims>(aten, &at::cpu::all, {"all", 1});

  hook(CLIFFLESS_FORMS(var, correction), {"var", 10, 10, /*has_correction=*/true});
  hook(CLIFFLESS_FORMS(std, correction), {"std", 10, 10, /*has_correction=*/true});
  hook_plain<ops::var_mean_correction>(aten, &at::cpu::var_mean, {"var_mean", 10, 10, true});
  hook_plain<ops::std_mean_correction>(aten, &at::cpu::std_mean, {"std_mean", 10, 10, true});

  hook(CLIFFLESS_FORMS(linalg_vector_norm), {"norm", 8, 0.7});
  hook_plain<ops::norm_ScalarOpt_dim>(aten, &at::cpu::norm, {"norm", 8, 0.7});
  hook_plain<ops::logsumexp>(aten, &at::compositeexplicitautograd::logsumexp, {"logsumexp", 5, 3});
});

}  // namespace
}  // namespace cliffless::adapter
