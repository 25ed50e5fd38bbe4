#include "hooks/map_hook.h"

#include <ATen/TensorIterator.h>
#include <ATen/native/TypeProperties.h>

#include <cfloat>

#include "core/layout.h"

namespace cliffless::adapter {

Refusal MapHook::describe(ElementwiseProblem& p) const {
  const std::optional<DType> common = dtype_of(common_type());
  if (!common) return "the dtype is not a plain real one";
  p.function = &function;
  p.common = *common;
  Borrower borrow;
  // It comes first, as it may move memory that an operand shares.
  if (target != nullptr) p.output = borrow.writable(*target);
  for (int i = 0; i < function.operands; ++i) {
    if (function.kind == Function::Kind::kChoice && i == 2) {
      p.operands[i] = borrow(*operand(i).tensor);
    } else if (const Refusal reason = view_of(operand(i), p.common, borrow, p.operands[i])) {
      return reason;
    }
  }
  if (borrow.refusal() != nullptr) return borrow.refusal();
  if (const Refusal reason = take_parameters(p)) return reason;
  if (const Refusal reason = target != nullptr ? check_target(p) : plan_output(p)) return reason;
  for (View& input : p.operands) {
    if (input.present() && !broadcast_to(input, p.output)) return "the shapes do not broadcast";
  }
  return nullptr;
}

// Stock first converts an operand of another dtype, and its vectors leave out the end of each row.
StockWork MapHook::stock_work(const ElementwiseProblem& p) const {
  const View &a = p.operands[0], &b = p.operands[function.operands > 1 ? 1 : 0];
  const auto [size, strides] = LoopNest<3>({&p.output, &a, &b}).loops[0];
  const double tail = strides[1] == 1 ? real(size % kLongRow) / real(size) : 1;
  const bool converts = a.dtype != p.common || b.dtype != p.common;
  // The compiler has vectorised its conversions of dense rows to floats.
  const bool widens = function.kind == Function::Kind::kCopy && is_float(p.common) &&
                      strides[0] == 1 && strides[1] == 1;
  const double each =
      widens ? 0.2
             : row.stock_cycles + row.tail_cycles * tail + (converts || is_half(p.common) ? 1 : 0);
  const double elements = real(p.output.elements());
  return {elements * (each + 20 / real(size)), 2 * elements * real(size_of(p.common))};
}

bool MapHook::is_operand(const Argument& argument) const {
  const std::string_view positions(row.operands, function.operands);
  return positions.find(static_cast<char>('0' + (&argument - arguments.data()))) != positions.npos;
}

at::ScalarType MapHook::common_type() const {
  if (function.kind == Function::Kind::kCopy) return target->scalar_type();
  at::native::ResultTypeState state;
  const int values = function.kind == Function::Kind::kChoice ? 2 : function.operands;
  for (int i = 0; i < values; ++i) {
    state = operand(i).tensor != nullptr
                ? at::native::update_result_type_state(*operand(i).tensor, state)
                : at::native::update_result_type_state(*operand(i).number, state);
  }
  const at::ScalarType type = at::native::result_type(state);
  return row.gives_floats && at::isIntegralType(type, true) ? c10::get_default_dtype_as_scalartype()
                                                            : type;
}

Refusal MapHook::view_of(const Argument& operand, DType common, Borrower& borrow,
                         View& view) const {
  const at::Tensor* tensor = operand.tensor;
  if (tensor != nullptr && tensor->dim() > 0) {
    view = borrow(*tensor);
    // Stock converts it first, and that copy's strides then decide the result's.
    const bool converted = target == nullptr && view.dtype != common;
    return converted && !tensor->is_non_overlapping_and_dense()
               ? "an operand of another dtype has gaps"
               : nullptr;
  }
  if (tensor != nullptr &&
      (!tensor->is_cpu() || (target != nullptr && tensor->is_alias_of(*target))))
    return "a single value is on another device, or in the output";
  const at::Scalar number = tensor != nullptr ? tensor->item() : *operand.number;
  view = {&operand.bits, common, 1, {1}};
  if (number.isComplex() || number.type() == at::kUInt64) return "a number's dtype is unusual";
  if (is_float(common)) {
    const double value = number.toDouble();
    if (std::isfinite(value) && std::fabs(value) > (number.isFloatingPoint() ? FLT_MAX : 0x1p53))
      return "a number is too large";
    write(view, 0, value);
    // Some of stock's kernels round it to 16 bits, and others keep 32.
    const bool loses_bits = is_half(common) && read(view, 0) != value;
    return loses_bits && !(row.rounds_numbers && std::isfinite(read(view, 0)))
               ? "a number has more than 16 bits"
               : nullptr;
  }
  if (number.isFloatingPoint()) return "a number is not whole";
  write_integer(view, 0, number.toLong());
  return read_integer(view, 0) == number.toLong() ? nullptr : "a number does not fit the dtype";
}

// Stock raises errors for some of the others.
Refusal MapHook::take_parameters(ElementwiseProblem& p) const {
  size_t count = 0;
  for (const Argument& argument : arguments) {
    if (argument.is_none && !row.absent) return "a parameter is None";
    if (argument.is_none) {
      p.parameters.at(count) = row.absent->at(count);
      ++count;
    }
    const std::optional<at::Scalar>& number = argument.number;
    if (!number || is_operand(argument) || !row.has_parameters) continue;
    const bool whole = number->isIntegral(/*includeBool=*/false);
    const bool usual = !is_float(p.common)
                           ? whole && number->equal(1)
                           : (whole || number->isFloatingPoint()) &&
                                 std::fabs(number->toDouble()) < (is_half(p.common) ? 6e4 : 1e30);
    // Stock rounds a sum's factor to 16 bits.
    const bool rounds = is_half(p.common) && function.kind == Function::Kind::kSum;
    if (!usual || (rounds && std::fabs(number->toDouble()) != 1)) return "a parameter is unusual";
    p.parameters.at(count++) = row.parameter_sign * number->toDouble();
  }
  return nullptr;
}

Refusal MapHook::check_target(const ElementwiseProblem& p) const {
  View shape = p.operands[0];
  for (int i = 0; i < function.operands; ++i) {
    View input = p.operands[i];
    if (!broadcast_together(shape, input)) return "the shapes do not broadcast";
    const at::Tensor* tensor = operand(i).tensor;
    const bool is_target =
        tensor != nullptr && tensor->is_same(*target) && function.kind != Function::Kind::kCopy;
    if (!is_target && may_overlap(input, p.output)) return "an input may overlap the output";
  }
  if (function.kind != Function::Kind::kCopy && !same_shape(shape, p.output))
    return "the output does not have the result's shape";
  return may_overlap_itself(p.output) ? "the output may overlap itself" : nullptr;
}

Refusal MapHook::plan_output(ElementwiseProblem& p) const {
  const auto is_plain = [&](const Argument& one) {
    return !is_operand(one) || (one.tensor != nullptr && one.tensor->is_contiguous() &&
                                one.tensor->sizes() == tensor(0).sizes());
  };
  if (row.gives_contiguous || std::ranges::all_of(arguments, is_plain)) {
    p.output = planned(tensor(0).sizes(), p.dtype_of_output());
    return nullptr;
  }
  at::TensorIteratorConfig config;
  config.check_all_same_dtype(false)
      .declare_static_dtype_and_device(kScalarTypes[static_cast<int>(p.dtype_of_output())],
                                       at::kCPU)
      .add_owned_output(at::Tensor());
  for (const Argument& one : arguments) {
    // A number takes part as a tensor without dimensions, which rules out a shortcut for strides.
    if (is_operand(one))
      config.add_owned_const_input(
          one.tensor != nullptr ? *one.tensor : at::Tensor(at::detail::empty_cpu({}, at::kByte)));
  }
  try {
    Borrower borrow;
    p.output = borrow(config.build().output());
    p.output.data = nullptr;
    return borrow.refusal();
  } catch (const c10::Error&) {
    return "the shapes do not broadcast";
  }
}

}  // namespace cliffless::adapter
