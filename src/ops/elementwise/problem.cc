#include "ops/elementwise/problem.h"

#include "core/element.h"
#include "simd/cast.h"
#include "simd/tiling.h"

namespace cliffless::elementwise {
namespace {

constexpr const char* kNames[] = {"copy",  "add",     "mul",  "div",  "fmod", "remainder",
                                  "where", "sigmoid", "silu", "tanh", "mish", "gelu_tanh",
                                  "eq",    "ne",      "lt",   "le"};

struct Labels {
  const char *order, *dtype, *layout;
};

// For each loop, outermost first: 0 where the view repeats, else the rank of its stride from 1.
void describe_view(const Tiling::Nest& nest, int view, Labels labels, Key& key) {
  const int depth = std::max(nest.depth, 1);
  Extents order{};
  int64_t least = INT64_MAX, span = 1, distinct = 1;
  for (int i = 0; i < depth; ++i) {
    const int64_t stride = std::abs(nest.loops[i].stride[view]);
    if (stride == 0) continue;
    order[depth - 1 - i] = std::ranges::count_if(nest.loops, [&](const auto& loop) {
      return loop.stride[view] != 0 && std::abs(loop.stride[view]) <= stride;
    });
    least = std::min(least, stride);
    span += (nest.loops[i].size - 1) * stride;
    distinct *= nest.loops[i].size;
  }
  if (labels.order != nullptr)
    key.numbers(labels.order, {order.data(), static_cast<size_t>(depth)});
  if (span != distinct) key.word(labels.layout, least == 1 ? "sliced" : "strided");
}

}  // namespace

Refusal invalid(const ElementwiseProblem& p) {
  const bool copies = p.function == Function::kCopy;
  if (!p.a.present() || p.b.present() == (copies || activates(p.function)) ||
      p.condition.present() != (p.function == Function::kWhere)) {
    return "the operands are not the function's";
  }
  for (const View* view : {&p.a, &p.b, &p.condition}) {
    if (view->present() && !same_shape(*view, p.output)) return "the shapes differ";
  }
  if (p.output.dtype != (compares(p.function) ? DType::kBool : p.common) ||
      (p.condition.present() && p.condition.dtype != DType::kBool)) {
    return "a dtype is not the function's";
  }
  if ((!copies && !is_computable(p.common)) || !can_cast(p.common, p.a.dtype) ||
      (p.b.present() && !can_cast(p.common, p.b.dtype))) {
    return "there is no kernel for these dtypes";
  }
  if (activates(p.function) && p.common != DType::kFloat32) return "the dtype is not float32";
  if (p.function == Function::kDivide && !is_float(p.common)) return "integers are not divided";
  if ((p.function == Function::kFmod || p.function == Function::kRemainder) &&
      !is_float(p.common) &&
      (p.common == DType::kInt64 || p.b.dtype != p.common || fastest_dim(p.b) >= 0 ||
       read(p.b, 0) <= 0)) {
    return "integers need 32 bits at most, and one positive divisor";
  }
  return nullptr;
}

// The shape is given as the loops that walk the output, so equivalent problems share a key.
void describe(const ElementwiseProblem& p, Key& key) {
  const Tiling::Nest nest = Tiling::nest_of({&p.output, &p.a, &p.b, &p.condition});
  const int depth = std::max(nest.depth, 1);
  Extents sizes{};
  for (int i = 0; i < depth; ++i) sizes[depth - 1 - i] = nest.loops[i].size;
  key.word(" ", name_of(p.common));
  if (p.function != Function::kCopy) key.word(" function=", kNames[static_cast<int>(p.function)]);
  key.numbers(" size=", {sizes.data(), static_cast<size_t>(depth)}, Key::kAll);
  describe_view(nest, 0, {nullptr, nullptr, " layout="}, key);
  const std::pair<const View*, Labels> inputs[] = {
      {&p.a, {" a=", " a_dtype=", " a_layout="}},
      {&p.b, {" b=", " b_dtype=", " b_layout="}},
      {&p.condition, {" if=", nullptr, " if_layout="}}};
  for (int i = 0; i < 3 && inputs[i].first->present(); ++i) {
    const auto& [view, labels] = inputs[i];
    describe_view(nest, i + 1, labels, key);
    if (labels.dtype != nullptr && view->dtype != p.common)
      key.word(labels.dtype, name_of(view->dtype));
  }
}

}  // namespace cliffless::elementwise
