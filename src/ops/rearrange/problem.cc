#include "ops/rearrange/problem.h"

#include "ops/checks.h"

namespace cliffless::rearranging {
namespace {

Box box_of(const View& view) {
  Box box;
  for (int dim = 0; dim < view.rank; ++dim) box[dim] = {0, view.size[dim]};
  return box;
}

}  // namespace

void take_whole(RearrangeProblem& p, const View& values) { p.pieces = {{box_of(values), values}}; }

void take_padded(RearrangeProblem& p, const Extents& before) {
  const int64_t step = p.function == RearrangeProblem::kReflect ? -1 : 0;
  take_whole(p, p.input);
  for (int dim = 0; dim < p.input.rank; ++dim) {
    const int64_t size = p.input.size[dim], after = p.output.size[dim] - size - before[dim];
    for (size_t i = 0, count = p.pieces.size(); i < count; ++i) {
      const auto add = [&](Range range, int64_t first) {
        RearrangeProblem::Piece side = p.pieces[i];
        side.box[dim] = range;
        side.values = side.values.sliced(dim, first, range.count, step);
        if (range.count > 0) p.pieces.push_back(side);
      };
      add({0, before[dim]}, -step * before[dim]);
      add({before[dim] + size, after}, size - 1 + step);
      p.pieces[i].box[dim].first = before[dim];
    }
  }
}

void take_windows(RearrangeProblem& p, const PoolWindow& w) {
  static int64_t zero = 0;
  const View& in = p.input;
  const View all{
      in.shifted(-w.padding[0] * in.stride[2] - w.padding[1] * in.stride[3]).data,
      in.dtype,
      6,
      p.output.size,
      {in.stride[0], in.stride[1], w.dilation[0] * in.stride[2], w.dilation[1] * in.stride[3],
       w.stride[0] * in.stride[2], w.stride[1] * in.stride[3]}};
  const auto add = [&](const Box& box, View values) {
    for (int dim = 0; dim < values.rank; ++dim)
      values = values.sliced(dim, box[dim].first, box[dim].count);
    if (values.elements() > 0) p.pieces.push_back({box, values});
  };
  // The windows in which a tap lies inside the image.
  const auto inside = [&](int axis, int64_t tap) {
    const int64_t at = tap * w.dilation[axis] - w.padding[axis], windows = all.size[4 + axis];
    const int64_t first = std::clamp<int64_t>(ceil_div(-at, w.stride[axis]), 0, windows);
    return Range{
        first,
        std::clamp(ceil_div(in.size[2 + axis] - at, w.stride[axis]), first, windows) - first};
  };
  if (w.padding[0] == 0 && w.padding[1] == 0) return take_whole(p, all);
  for (int axis = 0; axis < 2; ++axis) {
    const int64_t end = inside(axis, w.size[axis] - 1).end();
    for (const Range border :
         {Range{0, inside(axis, 0).first}, Range{end, all.size[4 + axis] - end}}) {
      Box box = box_of(all);
      box[4 + axis] = border;
      add(box, {&zero, in.dtype, 6, all.size});
    }
  }
  for (int64_t y = 0; y < w.size[0]; ++y) {
    for (int64_t x = 0; x < w.size[1]; ++x)
      add({{{0, in.size[0]}, {0, in.size[1]}, {y, 1}, {x, 1}, inside(0, y), inside(1, x)}}, all);
  }
}

Refusal invalid(const RearrangeProblem& p) {
  if (p.pieces.empty()) return "the output has no pieces";
  if (p.is_triangle() && (p.output.rank < 2 || !is_contiguous(p.output)))
    return "a triangle needs contiguous matrices";
  return check_alike({&p.input, &p.output});
}

void describe(const RearrangeProblem& p, Key& key) {
  const int inner = std::max(fastest_dim(p.output), 0);
  key.word(" ", name_of(p.input.dtype))
      .word(" function=", RearrangeProblem::kNames[p.function])
      .shape(" x=", p.input, Key::kAll)
      .shape(" y=", p.output, Key::kAll)
      .word(" layout=", layout_class(p.input))
      .flag(" backwards", !p.pieces.empty() && p.pieces[0].values.stride[inner] < 0);
}

}  // namespace cliffless::rearranging
