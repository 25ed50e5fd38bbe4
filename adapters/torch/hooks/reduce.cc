// The hook of every reduction, and their rows.
#include "core/layout.h"
#include "forms.h"
#include "ops/reduce/problem.h"
#include "serve.h"
#include "small.h"

namespace cliffless::adapter {
namespace {

struct ReduceHook;

struct ReduceRow {
  const char* function;                         // see ops/reduce
  double stock_cycles;                          // for each value
  bool (*leaves)(const ReduceHook&) = nullptr;  // calls that stock is known to serve well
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
  std::optional<at::Scalar> correction{};
  c10::SmallVector<const at::Tensor*, 2> outs{};

  // An argument's type tells what it is.
  void take(int64_t dim) { dims.push_back(dim); }
  void take(std::optional<int64_t> dim) {
    if (dim) take(*dim);
  }
  void take(at::OptionalIntArrayRef list) {
    if (list) dims.assign(list->begin(), list->end());
  }
  void take(bool keep) { keep_dim = keep; }
  void take(const std::optional<at::Scalar>& number) { correction = number.value_or(1); }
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
    for (const int64_t dim : dims) {
      if (dim < -input.dim() || dim >= input.dim()) return "the input has no such dimension";
      const uint32_t bit = 1U << (dim < 0 ? dim + input.dim() : dim);
      if ((std::exchange(p.dims, p.dims | bit) & bit) != 0) return "a dimension is named twice";
    }
    const View kept = reduce::first_of(p.input, p.dims);
    if (correction) {
      p.parameter = correction->isComplex() ? kNever : correction->toDouble();
      if (!(std::fabs(p.parameter) < real(input.numel() / kept.elements())))
        return "the correction is not less than the count";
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

  StockWork stock_work(const ReduceProblem& p) const {
    return {real(p.input.elements()) * row.stock_cycles, bytes_of(p.input)};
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
    if (row.leaves != nullptr && row.leaves(hook)) return stock(input, rest..., outs...);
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

// Lanes need results to run over, and a long innermost dimension would have to be transposed.
bool stock_searches(const ReduceHook& call) {
  const at::Tensor& input = call.input;
  if (call.dims.empty() || call.dims[0] < -input.dim() || call.dims[0] >= input.dim()) return true;
  const int64_t size = input.size(call.dims[0]);
  return (input.numel() < kLongRow * size && call.op().forced <= kStock) ||
         (input.stride(call.dims[0]) == 1 && size > 1024);
}

const Hooks reduce_hooks([](torch::Library& aten) {
  const auto hook = [&]<class F>(const F& forms, const ReduceRow& row) {
    hook_form(aten, F::name(), row, forms.plain, forms.plain, std::type_identity<std::tuple<>>());
    hook_form(aten, F::name_with_out(), row, forms.plain, forms.out,
              std::type_identity<typename F::Outs>());
  };
  hook(CLIFFLESS_FORMS(max, dim), {"max", 5, &stock_searches});
  hook(CLIFFLESS_FORMS(min, dim), {"min", 5, &stock_searches});
  hook(CLIFFLESS_FORMS(argmax), {"argmax", 5, &stock_searches});
  hook(CLIFFLESS_FORMS(argmin), {"argmin", 5, &stock_searches});
  hook(CLIFFLESS_FORMS(aminmax), {"aminmax", 5, &stock_searches});
  hook(CLIFFLESS_FORMS(var, correction), {"var", 10});
});

}  // namespace
}  // namespace cliffless::adapter
