// The hook of every elementwise function. The dtype and the strides of its result come from
// PyTorch's own rules, and whatever might be an error goes to stock.
#pragma once

#include "forms.h"
#include "ops/elementwise/problem.h"
#include "serve.h"
#include "small.h"

namespace cliffless::adapter {

struct MapHook;

struct MapRow {
  const char* function;       // see ops/elementwise
  double stock_cycles;        // for each element
  double tail_cycles = 0;     // more for each that stock's vectors do not reach
  bool gives_floats = false;  // for integers too
  // The positions of the arguments that are the function's operands. Other numbers are its
  // parameters, in order.
  const char* operands = "012";
  double parameter_sign = 1;
  // Calls that are not the function's, or that stock is known to serve well.
  bool (*leaves)(const MapHook&) = nullptr;
  // What parameters that are None stand for. Without these, such calls go to stock.
  std::optional<std::array<double, 2>> absent{};
  bool rounds_numbers = false;  // stock rounds a number to the 16 bits of the tensor's dtype
  bool gives_contiguous = false;
  bool has_parameters = true;  // false if the numbers only choose the row
};

struct MapHook {
  struct Argument {
    const at::Tensor* tensor = nullptr;
    std::optional<at::Scalar> number;
    bool is_none = false;
    std::string_view word;
    mutable int64_t bits = 0;  // a number, or a tensor without dimensions, in the common dtype

    Argument() = default;
    explicit Argument(const at::Tensor& value) : tensor(&value) {}
    explicit Argument(const at::Scalar& value) : number(value) {}
    template <class Number>
    explicit Argument(const std::optional<Number>& value) : number(value), is_none(!value) {}
    explicit Argument(std::string_view value) : word(value) {}
    explicit Argument(std::optional<std::string_view> value) : word(value.value_or("")) {}
    explicit Argument(bool /*flag*/) {}
  };
  static constexpr size_t kMostArguments = 5;

  // Stock's kernel. It takes its tensors from the hook that it is given.
  FunctionRef<at::Tensor(const MapHook&)> kernel;
  const MapRow& row;
  const Function& function;
  Op<ElementwiseProblem>& its_op;
  std::array<Argument, kMostArguments> arguments;
  const at::Tensor* target;  // the argument that is written to, if any

  struct Part;
  std::unique_ptr<Part> part() const;

  const at::Tensor& tensor(int position) const { return *arguments[position].tensor; }
  const Argument& operand(int i) const { return arguments[row.operands[i] - '0']; }

  Op<ElementwiseProblem>& op() const { return its_op; }
  at::Tensor stock(Purpose /*purpose*/) const { return kernel(*this); }
  Refusal describe(ElementwiseProblem& p) const;
  at::Tensor allocate(ElementwiseProblem& p, Purpose /*purpose*/) const {
    return target == nullptr ? adapter::allocate(p.output) : *target;
  }
  StockWork stock_work(const ElementwiseProblem& p) const;

 private:
  bool is_operand(const Argument& argument) const;
  at::ScalarType common_type() const;
  Refusal view_of(const Argument& operand, DType common, Borrower& borrow, View& view) const;
  Refusal take_parameters(ElementwiseProblem& p) const;
  Refusal plan_output(ElementwiseProblem& p) const;
  Refusal check_target(const ElementwiseProblem& p) const;
};

// The same call on a corner of its operands, with a copy in place of the target.
struct MapHook::Part {
  explicit Part(const MapHook& whole);
  Part(const Part&) = delete;
  Part& operator=(const Part&) = delete;

  MapHook hook;
  at::Tensor target;
  std::array<at::Tensor, kMostArguments> corners;
};

// The rows for one of PyTorch's functions. A call takes the first that does not leave it.
using MapRows = std::vector<MapRow>;

// The kernel for one form. The argument that is not const is the one that it writes to.
template <class Result, class... Arguments>
auto map_kernel(Result (*stock)(Arguments...), const MapRows& rows) {
  std::vector<decltype(find_function(""))> found;
  for (const MapRow& row : rows) found.push_back(find_function(row.function));
  return [=](Arguments... arguments) -> Result {
    if ((is_small(arguments) && ...) || !serving()) return stock(arguments...);
    at::Tensor* target = nullptr;
    (
        [&] {
          if constexpr (std::is_same_v<Arguments, at::Tensor&>) target = &arguments;
        }(),
        ...);
    const auto kernel = [&](const MapHook& hook) -> at::Tensor {
      auto current = [&, i = -1]<class T>(T& given) mutable -> T& {
        ++i;
        if constexpr (std::is_convertible_v<T*, const at::Tensor*>) {
          return const_cast<T&>(hook.tensor(i));
        } else {
          return given;
        }
      };
      return std::apply(stock, std::tuple<Arguments...>{current(arguments)...});
    };
    for (size_t i = 0; i < rows.size(); ++i) {
      const MapHook hook{
          kernel, rows[i], *found[i].first, *found[i].second, {MapHook::Argument(arguments)...},
          target};
      if (rows[i].leaves != nullptr && rows[i].leaves(hook)) continue;
      if constexpr (std::is_reference_v<Result>) {
        serve(hook);
        return *target;
      } else {
        return serve(hook);
      }
    }
    return stock(arguments...);
  };
}

template <class Stock>
void hook_map(torch::Library& aten, const std::string& name, Stock* stock, const MapRows& rows) {
  aten.impl(name.c_str(), map_kernel(stock, rows));
}

// Hooks all of a function's forms.
template <class Forms>
void hook_map(torch::Library& aten, const Forms& forms, const MapRows& rows) {
  hook_map(aten, forms.name(), forms.plain, rows);
  hook_map(aten, forms.name_with_out(), forms.out, rows);
  if (forms.in_place != nullptr) hook_map(aten, forms.name("_"), forms.in_place, rows);
}

}  // namespace cliffless::adapter
