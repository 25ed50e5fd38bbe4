// The taps are those of reference.cc. With WARP, `grid` is theta.
//
// With CUDA_RULES, coordinates that are not finite are treated as PyTorch's CUDA kernel treats
// them: volumes have no rule of their own, and a point that padding leaves so lies outside and
// gives 0.
#include "base_coordinate.cl"
#include "points.cl"
#include "taps.cl"

enum { kZeros, kBorder, kReflection };

FUNCTION Real padded(Real x, Real size, int padding, int align_corners) {
  if (padding == kZeros) return x;
  if (padding == kReflection) {
    const Real low = align_corners ? 0.0f : -0.5f, period = 2 * (align_corners ? size - 1 : size);
    const Real distance = fabs(x - low);
    const Real folded = fabs(fma(-floor(distance / period), period, distance));
    x = low + (2 * folded > period ? period - folded : folded);
  }
  return x > 0 ? fmin(x, size - 1) : 0;  // NaN goes to 0
}

FUNCTION Taps taps_at(Real coordinate, int extent, int stride, int padding, int align_corners) {
  const Real size = (Real)extent;
  Real x = fma(coordinate + 1, (align_corners ? size - 1 : size) / 2,
               (Real)(align_corners ? 0.0f : -0.5f));
  if (!CUDA_RULES && AXES == 3 && (padding == kBorder ? x != x : !isfinite(x)))
    x = padding == kZeros ? size + 1 : size - 1;
  if (TAPS < 4) x = padded(x, size, padding, align_corners);
  if (CUDA_RULES && TAPS < 4 && !isfinite(x)) x = size + 1;
  const Real below = TAPS == 1 ? rint(x) : floor(x);
  Taps taps;
  UNROLL
  for (int tap = 0; tap < TAPS; ++tap) {
    Real position = below + (Real)(tap - (TAPS - 1) / 2);
    if (TAPS == 4) position = padded(position, size, padding, align_corners);
    taps.present[tap] = position >= 0 && position < size;
    taps.at[tap] = (int)(taps.present[tap] ? position : 0) * stride;
    taps.weight[tap] = weight_of(tap, x - below);
  }
  return taps;
}

KERNEL sample(TENSOR(const Data, input), TENSOR(const Data, grid), TENSOR(Data, output),
              VALUE(Points) points, VALUE(int) padding, VALUE(int) align_corners) {
  if (GLOBAL_ID >= points.threads) return;
  const Share share = share_of(points);
  int rest = share.point, at = share.image * grid.stride[0];
  Real base[AXES];
  UNROLL
  for (int axis = 0; axis < AXES; ++axis) {
    const Divisor size = output.size[AXES + 1 - axis];
    const int index = take(&rest, size);
    if (WARP) base[axis] = base_coordinate(index, size.value, align_corners);
    if (!WARP) at += index * grid.stride[AXES - axis];
  }
  Taps axes[AXES];
  UNROLL
  for (int axis = 0; axis < AXES; ++axis) {
#if WARP
    const int row = at + axis * grid.stride[1];
    const Real coordinate =
        fma(base[1], LOAD(grid, row + grid.stride[2]), base[0] * LOAD(grid, row)) +
        LOAD(grid, row + 2 * grid.stride[2]);
#else
    const Real coordinate = LOAD(grid, at + axis * grid.stride[AXES + 1]);
#endif
    const int dim = AXES + 1 - axis;
    axes[axis] =
        taps_at(coordinate, input.size[dim].value, input.stride[dim], padding, align_corners);
  }
  const int image = input.offset + share.image * input.stride[0];
  for (int c = share.channel; c < input.size[1].value; c += share.step) {
    STORE(output, share.image * output.stride[0] + c * output.stride[1] + share.point,
          blend(input_data, image + c * input.stride[1], axes));
  }
}
