#include "ops/elementwise/problem.h"

#include "core/element.h"
#include "engines/move/cast.h"
#include "engines/move/stage.h"

namespace cliffless::elementwise {
namespace {

struct Labels {
  const char *order, *dtype, *layout;
};

// For each loop, outermost first: 0 where the view repeats, else the rank of its stride from 1.
void describe_view(const Tiles::Nest& nest, int view, Labels labels, Key& key) {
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

map::Job job_of(const ElementwiseProblem& p) {
  const auto computed = [](DType dtype) { return is_half(dtype) ? DType::kFloat32 : dtype; };
  map::Job job{p.function->kernels[static_cast<int>(computed(p.common))],
               p.function->cycles,
               {p.output, computed(p.output.dtype)},
               {},
               p.parameters};
  for (int i = 0; i < map::kMostOperands; ++i)
    job.operands[i] = {p.operands[i], computed(p.dtype_of_operand(i))};
  return job;
}

Refusal invalid(const ElementwiseProblem& p) {
  const bool copies = p.function->kind == Function::Kind::kCopy;
  for (int i = 0; i < map::kMostOperands; ++i) {
    const View& view = p.operands[i];
    const DType dtype = p.dtype_of_operand(i);
    if (view.present() != (i < p.function->operands)) return "the operands are not the function's";
    if (!view.present() || (view.dtype == dtype && same_shape(view, p.output))) continue;
    if (!same_shape(view, p.output)) return "the shapes differ";
    if (dtype != p.common) return "a dtype is not the function's";
    // Stock rounds an operand to 16 bits first.
    if (is_half(dtype) && !copies) return "there is no kernel for these dtypes";
  }
  if (p.output.dtype != p.dtype_of_output()) return "a dtype is not the function's";
  const int computed = static_cast<int>(is_half(p.common) ? DType::kFloat32 : p.common);
  if (!copies && p.function->kernels[computed] == nullptr)
    return "there is no kernel for these dtypes";
  return p.function->refuse != nullptr ? p.function->refuse(p) : nullptr;
}

// The shape is given as the loops that walk the output, so equivalent problems share a key.
void describe(const ElementwiseProblem& p, Key& key) {
  const Tiles::Nest nest =
      Tiles::nest_of({&p.output, &p.operands[0], &p.operands[1], &p.operands[2]});
  const int depth = std::max(nest.depth, 1);
  Extents sizes{};
  for (int i = 0; i < depth; ++i) sizes[depth - 1 - i] = nest.loops[i].size;
  key.word(" ", name_of(p.common));
  if (p.function->kind != Function::Kind::kCopy) key.word(" function=", p.function->name);
  key.numbers(" size=", {sizes.data(), static_cast<size_t>(depth)}, Key::kAll);
  describe_view(nest, 0, {nullptr, nullptr, " layout="}, key);
  constexpr Labels kLabels[] = {{" a=", " a_dtype=", " a_layout="},
                                {" b=", " b_dtype=", " b_layout="},
                                {" if=", " if_dtype=", " if_layout="}};
  for (int i = 0; i < p.function->operands; ++i) {
    describe_view(nest, i + 1, kLabels[i], key);
    if (p.operands[i].dtype != p.dtype_of_operand(i))
      key.word(kLabels[i].dtype, name_of(p.operands[i].dtype));
  }
}

}  // namespace cliffless::elementwise
