// Bilinear and bicubic resizing of images, with the positions of resize.cc.
#define AXES 2
#include "points.cl"
#include "taps.cl"

FUNCTION Taps taps_at(int index, int outputs, int inputs, int stride, Real step,
                      int align_corners) {
  Real position = align_corners ? step * (Real)index : fma(step, (Real)index + 0.5f, (Real)-0.5f);
  if (TAPS == 2) position = fmax(position, (Real)0);
  // An axis that keeps its size is copied, so that a NaN does not reach its neighbours.
  const bool kept = inputs == outputs;
  const int below = kept ? index : (int)fmin(floor((float)position), (float)(inputs - 1));
  const Real fraction = kept ? 0 : fmin(fmax(position - (Real)below, (Real)0), (Real)1);
  Taps taps;
  UNROLL
  for (int tap = 0; tap < TAPS; ++tap) {
    const int shift = tap - (TAPS - 1) / 2;
    taps.present[tap] = !kept || shift == 0;
    taps.at[tap] = min(max(below + shift, 0), inputs - 1) * stride;
    taps.weight[tap] = weight_of(tap, fraction);
  }
  return taps;
}

KERNEL resize(TENSOR(const Data, input), TENSOR(Data, output), VALUE(Points) points,
              VALUE(Real) step_y, VALUE(Real) step_x, VALUE(int) align_corners) {
  if (GLOBAL_ID >= points.threads) return;
  const Share share = share_of(points);
  int rest = share.point, at = share.image * output.stride[0];
  Taps axes[AXES];
  UNROLL
  for (int axis = 0; axis < AXES; ++axis) {
    const int dim = 3 - axis, index = take(&rest, output.size[dim]);
    at += index * output.stride[dim];
    axes[axis] = taps_at(index, output.size[dim].value, input.size[dim].value, input.stride[dim],
                         axis == 0 ? step_x : step_y, align_corners);
  }
  const int image = input.offset + share.image * input.stride[0];
  for (int c = share.channel; c < input.size[1].value; c += share.step)
    STORE(output, at + c * output.stride[1], blend(input_data, image + c * input.stride[1], axes));
}
