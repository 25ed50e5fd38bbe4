#include "ops/conv/winograd_range.h"

#include <cmath>
#include <utility>

#include "core/element.h"
#include "core/integer.h"
#include "simd/machine.h"
#include "simd/per_target.h"

CLIFFLESS_BEGIN_TARGET
namespace {

using namespace convolution;

template <class T>
T total_of(Grid<const T> tile, std::array<int, 2> pixels, int64_t count) {
  Vec<T> total = zeros<T>();
  for (int y = 0; y < pixels[0]; ++y) {
    for (int x = 0; x < pixels[1]; ++x) {
      const T* const pixel = tile.data + y * tile.row + x * tile.col;
      for (int64_t c = 0; c < count; c += kLanes<T>) total = total + hn::Abs(load(pixel + c));
    }
  }
  return sum_of_lanes<T>(total);
}

// A pixel's first vector nearly always settles it.
template <class T>
bool reaches(Grid<const T> tile, std::array<int, 2> pixels, int64_t count, T least) {
  for (int y = 0; y < pixels[0]; ++y) {
    for (int x = 0; x < pixels[1]; ++x) {
      const T* const pixel = tile.data + y * tile.row + x * tile.col;
      for (int64_t c = 0; hn::AllFalse(Tag<T>(), hn::Abs(load(pixel + c)) >= splat(least));) {
        c += kLanes<T>;
        if (c == count) return false;
      }
    }
  }
  return true;
}

}  // namespace

auto range_kernels() {
  return std::pair(RangeCheck<float>::Kernels{&total_of<float>, &reaches<float>},
                   RangeCheck<double>::Kernels{&total_of<double>, &reaches<double>});
}

CLIFFLESS_END_TARGET

#if HWY_ONCE
namespace cliffless::convolution {
namespace {

// How many times smaller than the tile's mean the largest channel of a pixel may be. Tiles of 8
// points have three times the rounding errors of the others.
double widest_range(int points) { return points < 8 ? 12 : 5; }
// Fewer channels than this can all be small by chance, so they are allowed a wider range.
constexpr double kEnoughChannels = 8;

}  // namespace

template <class T>
RangeCheck<T>::RangeCheck(int points, int64_t channels)
    : kernels_(std::get<Kernels>(CLIFFLESS_DISPATCH(range_kernels))),
      count_(round_up(channels, machine().lanes(kDTypeOf<T>))) {
  const double count = real(channels), usual = widest_range(points);
  const double range = count < kEnoughChannels ? std::pow(usual, kEnoughChannels / count) : usual;
  share_ = static_cast<T>(1 / (range * count));
}

template class RangeCheck<float>;
template class RangeCheck<double>;

}  // namespace cliffless::convolution
#endif
