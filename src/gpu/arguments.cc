#include "gpu/arguments.h"

#include <bit>

namespace cliffless::gpu {
namespace {

constexpr int64_t kWarp = 32;

struct Layout {
  int32_t offset, rank;
  std::array<Divisor, kMaxRank> size;
  std::array<int32_t, kMaxRank> stride;
};

int32_t stride_of(const View& view, int dim) {
  return view.size[dim] > 1 ? static_cast<int32_t>(view.stride[dim]) : 0;
}

}  // namespace

Divisor::Divisor(int64_t divisor) : value(static_cast<int32_t>(divisor)) {
  const auto wide = static_cast<uint64_t>(divisor);
  shift = std::bit_width(wide - 1);
  multiplier = static_cast<uint32_t>((((uint64_t{1} << shift) - wide) << 32) / wide + 1);
}

Points::Points(const View& input, int64_t images, int64_t points_per_image)
    : points(points_per_image) {
  const int64_t channels = input.size[1];
  lanes = Divisor(fastest_dim(input) == 1 ? std::min(channels, kWarp) : 1);
  const int64_t per_slab = images * points_per_image * lanes.value;
  slabs = Divisor(std::min(ceil_div(kEnoughThreads, per_slab), ceil_div(channels, lanes.value)));
  threads = static_cast<int32_t>(per_slab * slabs.value);
}

Argument Argument::tensor(const View& view, Access access) {
  Layout layout{0, view.rank};
  for (int dim = 0; dim < view.rank; ++dim) {
    layout.size[dim] = Divisor(view.size[dim]);
    layout.stride[dim] = stride_of(view, dim);
  }
  Argument argument(layout);
  argument.view_ = view;
  argument.access_ = access;
  return argument;
}

Argument Argument::vector(const View& view, Access access) {
  Argument argument(std::array<int32_t, 3>{0, stride_of(view, 0), view.present() ? 1 : 0});
  argument.view_ = view;
  argument.access_ = access;
  return argument;
}

Refusal refuse_large(std::initializer_list<const View*> views) {
  // The margin is for the threads past the end, in a last group.
  constexpr double kMost = INT32_MAX - (1 << 24);
  for (const View* view : views) {
    double elements = 1;
    for (int dim = 0; dim < view->rank; ++dim) elements *= real(view->size[dim]);
    if (elements > kMost || real(reach_of(*view).count) > kMost)
      return "a tensor spans 2^31 elements";
  }
  return nullptr;
}

}  // namespace cliffless::gpu
