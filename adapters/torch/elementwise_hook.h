// One elementwise call as a problem. The dtype and the strides of its result come from PyTorch's
// own rules, and whatever might be an error goes to stock.
#pragma once

#include <ATen/TensorIterator.h>
#include <ATen/native/TypeProperties.h>

#include <cfloat>

#include "core/element.h"
#include "core/layout.h"
#include "serve.h"

namespace cliffless::adapter {

struct ElementwiseHook {
  struct Operand {
    const at::Tensor* tensor = nullptr;
    const at::Scalar* number = nullptr;
    mutable int64_t bits = 0;  // a number, or a tensor without dimensions, in the common dtype
  };

  // Stock's kernel. One that works in place takes its tensors from the hook that it is given.
  FunctionRef<at::Tensor(const ElementwiseHook&)> kernel;
  Function function;
  Operand a, b;
  const at::Tensor* condition = nullptr;
  at::Tensor* target = nullptr;
  bool swapped = false;  // the problem's a is the call's b
  double alpha = 1;

  static Op<ElementwiseProblem>& op() { return elementwise_op(); }

  struct Part;
  std::unique_ptr<Part> part() const;

  at::Tensor stock(Purpose /*purpose*/) const { return kernel(*this); }

  Refusal describe(ElementwiseProblem& p) const {
    const std::optional<DType> common = dtype_of(common_type());
    if (!common) return "the dtype is not a plain real one";
    p.function = function;
    p.common = *common;
    p.alpha = alpha;
    Borrower borrow;
    if (const Refusal reason = view_of(a, p.common, borrow, p.a)) return reason;
    if (const Refusal reason = view_of(b, p.common, borrow, p.b)) return reason;
    if (condition != nullptr) p.condition = borrow(*condition);
    if (target != nullptr) p.output = borrow.writable(*target);
    if (borrow.refusal() != nullptr) return borrow.refusal();
    if (const Refusal reason = target != nullptr ? nullptr : plan_output(p)) return reason;
    for (View* input : {&p.a, &p.b, &p.condition}) {
      if (!input->present()) continue;
      if (!broadcast_to(*input, p.output)) return "the shapes do not broadcast";
      // Only the operand that stands for the target may share its memory.
      if (target != nullptr && !(input == &p.a && a.tensor == target && b.tensor != target) &&
          may_overlap(*input, p.output)) {
        return "an input may overlap the output";
      }
    }
    if (swapped) std::swap(p.a, p.b);
    return target != nullptr && may_overlap_itself(p.output) ? "the output may overlap itself"
                                                             : nullptr;
  }

  at::Tensor allocate(ElementwiseProblem& p, Purpose /*purpose*/) const {
    return target == nullptr ? adapter::allocate(p.output) : *target;
  }

  // Stock is scalar in the calls that get here, and first converts an operand of another dtype.
  double stock_seconds(const ElementwiseProblem& p) const {
    const bool converts = p.a.dtype != p.common || (p.b.present() && p.b.dtype != p.common);
    const bool modulo = function == Function::kFmod || function == Function::kRemainder;
    const auto inner = LoopNest<3>({&p.output, &p.a, p.b.present() ? &p.b : &p.a}).loops[0];
    const double row = real(inner.size);
    // The compiler has vectorised its conversions of dense rows to floats.
    const bool widens = function == Function::kCopy && is_float(p.common) && inner.stride[0] == 1 &&
                        inner.stride[1] == 1;
    const double cycles =
        widens ? 0.2 + 20 / row : (modulo ? 8 : 2.5) + (converts ? 1 : 0) + 20 / row;
    return 2e-6 + threaded(real(p.output.elements()) * cycles * kCycle +
                           memory_seconds(2 * real(p.output.elements() * size_of(p.common))));
  }

  at::ScalarType common_type() const {
    if (function == Function::kCopy || (target != nullptr && condition != nullptr))
      return target->scalar_type();
    if (elementwise::activates(function)) return a.tensor->scalar_type();
    auto state = at::native::update_result_type_state(*a.tensor, {});
    state = b.tensor != nullptr ? at::native::update_result_type_state(*b.tensor, state)
                                : at::native::update_result_type_state(*b.number, state);
    const at::ScalarType type = at::native::result_type(state);
    return function == Function::kDivide && at::isIntegralType(type, true)
               ? c10::get_default_dtype_as_scalartype()
               : type;
  }

  Refusal view_of(const Operand& operand, DType common, Borrower& borrow, View& view) const {
    const at::Tensor* tensor = operand.tensor;
    if (tensor != nullptr && tensor->dim() > 0) {
      view = borrow(*tensor);
      // Stock converts it first, and that copy's strides then decide the result's.
      const bool converted = target == nullptr && view.dtype != common;
      return converted && !tensor->is_non_overlapping_and_dense()
                 ? "an operand of another dtype has gaps"
                 : nullptr;
    }
    if (tensor == nullptr && operand.number == nullptr) return nullptr;
    if (tensor != nullptr &&
        (!tensor->is_cpu() || (target != nullptr && tensor->is_alias_of(*target))))
      return "a single value is on another device, or in the output";
    const at::Scalar number = tensor != nullptr ? tensor->item() : *operand.number;
    view = {&operand.bits, common, 1, {1}};
    if (number.isComplex() || number.type() == at::kUInt64 || size_of(common) == 2)
      return "a number's dtype is unusual";
    if (is_float(common)) {
      const double value = number.toDouble();
      if (std::isfinite(value) && std::fabs(value) > (number.isFloatingPoint() ? FLT_MAX : 0x1p53))
        return "a number is too large";
      write(view, 0, value);
      return nullptr;
    }
    if (number.isFloatingPoint()) return "a number is not whole";
    write_integer(view, 0, number.toLong());
    return read_integer(view, 0) == number.toLong() ? nullptr : "a number does not fit the dtype";
  }

  Refusal plan_output(ElementwiseProblem& p) const {
    const DType dtype = elementwise::compares(function) ? DType::kBool : p.common;
    at::TensorIteratorConfig config;
    config.check_all_same_dtype(false)
        .declare_static_dtype_and_device(kScalarTypes[static_cast<int>(dtype)], at::kCPU)
        .add_owned_output(at::Tensor());
    for (const at::Tensor* input : {condition, a.tensor, b.tensor}) {
      if (input != nullptr) config.add_const_input(*input);
    }
    // A number takes part as a tensor without dimensions, which rules out a shortcut for strides.
    const at::Tensor number =
        b.number != nullptr ? at::Tensor(at::detail::empty_cpu({}, at::kByte)) : at::Tensor();
    if (number.defined()) config.add_const_input(number);
    try {
      Borrower borrow;
      p.output = borrow(config.build().output());
      p.output.data = nullptr;
      return borrow.refusal();
    } catch (const c10::Error&) {
      return "the shapes do not broadcast";
    }
  }
};

// The same call on a corner of its operands, with a copy in place of the target.
struct ElementwiseHook::Part {
  explicit Part(const ElementwiseHook& whole);
  Part(const Part&) = delete;
  Part& operator=(const Part&) = delete;

  ElementwiseHook hook;
  at::Tensor target, a, b, condition;
};

inline std::unique_ptr<ElementwiseHook::Part> ElementwiseHook::part() const {
  return std::make_unique<Part>(*this);
}

struct CopyHook : ElementwiseHook {
  static Op<ElementwiseProblem>& op() { return copy_op(); }
};

}  // namespace cliffless::adapter
