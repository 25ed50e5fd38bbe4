// Makes a Function of its arithmetic: a lambda that takes the operands, and then the parameters.
#include "simd/per_target.h"
#if defined(CLIFFLESS_OPS_ELEMENTWISE_FUNCTION_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef CLIFFLESS_OPS_ELEMENTWISE_FUNCTION_INL_H_
#undef CLIFFLESS_OPS_ELEMENTWISE_FUNCTION_INL_H_
#else
#define CLIFFLESS_OPS_ELEMENTWISE_FUNCTION_INL_H_
#endif

#include <functional>

#include "engines/map/loops-inl.h"
#include "ops/elementwise/problem.h"

CLIFFLESS_BEGIN_TARGET

template <class T, class Body, size_t kOperands, size_t kCount>
Exact evaluate(const Exact* operands, const map::Parameters& parameters) {
  return [&]<size_t... kIndex>(std::index_sequence<kIndex...>) HWY_ATTR {
    const auto result =
        Body()((kIndex < kOperands ? operands[kIndex].as<T>()
                                   : static_cast<T>(parameters[kIndex - kOperands]))...);
    return static_cast<Exact>(static_cast<T>(result));
  }(std::make_index_sequence<kCount>());
}

// A function of floats of up to 32 bits, from a lambda on vectors and its plain definition.
template <size_t kOperands = 1, size_t kParameters = 0, class Body, class Definition>
constexpr Function on_floats(const char* name, double cycles, Body, Definition) {
  return {name,
          kOperands,
          cycles,
          [](const Exact* operands, const map::Parameters& parameters, bool /*whole*/) {
            return evaluate<Precise, Definition, kOperands, kOperands + kParameters>(operands,
                                                                                     parameters);
          },
          {&LoopsOf<float, Body, kOperands, kParameters>::vectors}};
}

// The same for float64 too.
template <size_t kOperands = 1, size_t kParameters = 0, class Body, class Definition>
constexpr Function on_vectors(const char* name, double cycles, Body body, Definition definition) {
  Function function = on_floats<kOperands, kParameters>(name, cycles, body, definition);
  function.kernels[static_cast<int>(DType::kFloat64)] =
      &LoopsOf<double, Body, kOperands, kParameters>::vectors;
  return function;
}

// A function of floats and integers, from a lambda on single values that is its definition too.
template <size_t kOperands, size_t kParameters = 0, class Body>
constexpr Function on_values(const char* name, double cycles, Body) {
  constexpr size_t kCount = kOperands + kParameters;
  Function function{name, kOperands, cycles,
                    [](const Exact* operands, const map::Parameters& parameters, bool whole) {
                      return whole
                                 ? evaluate<int64_t, Body, kOperands, kCount>(operands, parameters)
                                 : evaluate<Precise, Body, kOperands, kCount>(operands, parameters);
                    }};
  constexpr bool kCompares = requires {
    { Body()(0, 0) } -> std::same_as<bool>;
  } || requires {
    { Body()(0) } -> std::same_as<bool>;
  };
  if (kCompares) function.kind = Function::Kind::kCompare;
  for_each_computable([&]<class T>(T) {
    function.kernels[static_cast<int>(kDTypeOf<T>)] =
        &LoopsOf<T, Body, kOperands,
                 kParameters>::template values<std::conditional_t<kCompares, uint8_t, T>>;
  });
  return function;
}

// For a function that is one of several for PyTorch's op `name`, or serves only some of its calls.
constexpr Function part_of(const char* name, Function function) {
  function.serves = "";
  function.serves_in_part = name;
  return function;
}

// Sets one of a row's optional members.
template <class Member, class Value>
constexpr Function with(Member Function::*member, Value value, Function function) {
  function.*member = value;
  return function;
}

CLIFFLESS_END_TARGET

#endif
