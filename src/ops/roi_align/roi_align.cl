// A thread has one bin of one box. Each sample is located once for CHANNELS channels.
#include "box_samples.cl"
#include "points.cl"
#define CHANNELS 4

KERNEL pool(TENSOR(const Data, input), TENSOR(const Data, boxes), TENSOR(Data, output),
            VALUE(Points) points, VALUE(Real) scale, VALUE(int) ratio, VALUE(int) aligned) {
  if (GLOBAL_ID >= points.threads) return;
  const Share share = share_of(points);
  Real box[5];
  UNROLL
  for (int i = 0; i < 5; ++i) {
    box[i] = LOAD(boxes, share.image * boxes.stride[0] + i * boxes.stride[1]);
  }
  int row = share.point;
  const int column = take(&row, output.size[3]);
  const int rows = output.size[2].value, columns = output.size[3].value;
  const Side down = side_of(box[2], box[4], rows, row, scale, ratio, aligned);
  const Side across = side_of(box[1], box[3], columns, column, scale, ratio, aligned);
  // An error would need a round trip, so a box that cannot be sampled gets NaN.
  const bool valid = box[0] > -1 && box[0] < (Real)input.size[0].value && can_sample(down, rows) &&
                     can_sample(across, columns);
  const int image = (int)(valid ? box[0] : 0) * input.stride[0], channels = input.size[1].value;
  const Real samples = fmax(down.count, (Real)1) * fmax(across.count, (Real)1);

  for (int c = share.channel; c < channels; c += CHANNELS * share.step) {
    Real sums[CHANNELS] = {0};
    for (int i = 0; valid && (Real)i < down.count; ++i) {
      const Sample y = sample_of(down, i, input.size[2].value, input.stride[2]);
      for (int j = 0; y.inside && (Real)j < across.count; ++j) {
        const Sample x = sample_of(across, j, input.size[3].value, input.stride[3]);
        UNROLL
        for (int k = 0; k < CHANNELS; ++k) {
          if (!x.inside || c + k * share.step >= channels) continue;
          const int plane = image + (c + k * share.step) * input.stride[1];
          const Real top = fma(LOAD(input, plane + y.low + x.high), x.fraction,
                               LOAD(input, plane + y.low + x.low) * (1 - x.fraction));
          const Real bottom = fma(LOAD(input, plane + y.high + x.high), x.fraction,
                                  LOAD(input, plane + y.high + x.low) * (1 - x.fraction));
          sums[k] += fma(bottom, y.fraction, top * (1 - y.fraction));
        }
      }
    }
    UNROLL
    for (int k = 0; k < CHANNELS; ++k) {
      if (c + k * share.step >= channels) continue;
      STORE(output,
            share.image * output.stride[0] + (c + k * share.step) * output.stride[1] + share.point,
            valid ? sums[k] / samples : NOT_A_NUMBER);
    }
  }
}
