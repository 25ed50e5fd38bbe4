// A thread collects the gradient of one pixel in SLAB channels, box by box. So nothing is added
// atomically, and the result repeats exactly. A group has a square of SIDE x SIDE pixels, and its
// threads first share out the search for the boxes that come near it.
#include "box_samples.cl"
#include "scan.cl"

typedef struct {
  Real low, high;
} Ends;

// The first and last bin that may have a sample within a pixel of `first` to `last`. The margin is
// far above any rounding of the positions. A box that is empty or turned over gets them all.
FUNCTION Ends bins_near(Side start, int bins, int first, int last) {
  Ends ends = {0, (Real)(bins - 1)};
  if (start.bin > 0) {
    const Real margin = 1.01f + 1e-5f * (fabs(start.edge) + (Real)last);
    // Samples from -1 to 0 read pixel 1 too.
    ends.low =
        fmax(ends.low, floor(((Real)(first > 1 ? first : 0) - margin - start.edge) / start.bin));
    ends.high = fmin(ends.high, floor(((Real)last + margin - start.edge) / start.bin));
  }
  // Both then fit an int.
  ends.low = fmin(ends.low, (Real)bins);
  ends.high = fmax(ends.high, (Real)-1);
  return ends;
}

// The share that a bin's samples take from a pixel; negative if none of them reads it. A share of 0
// still passes on a NaN.
FUNCTION Real share_from(Side start, int bin, int pixel, int size) {
  Side side = start;
  side.edge = start.edge + (Real)bin * start.bin;
  Real sum = 0;
  bool read = false;
  for (int i = 0; (Real)i < side.count; ++i) {
    const Sample at = sample_of(side, i, size, 1);
    if (!at.inside) continue;
    read = read || at.low == pixel || at.high == pixel;
    sum += (at.low == pixel ? 1 - at.fraction : 0) + (at.high == pixel ? at.fraction : 0);
  }
  return read ? sum / side.count : -1;
}

KERNEL spread(TENSOR(const Data, output), TENSOR(const Data, boxes), TENSOR(Data, input),
              VALUE(Divisor) squares_across, VALUE(Divisor) squares_down, VALUE(Divisor) slabs,
              VALUE(Real) scale, VALUE(int) ratio, VALUE(int) aligned) {
  SHARED int sums[GROUP];
  SHARED int found[GROUP];
  SHARED Side downs[GROUP];
  SHARED Side acrosses[GROUP];
  int image = GROUP_ID;
  const int left = take(&image, squares_across) * SIDE, top = take(&image, squares_down) * SIDE;
  const int channel = take(&image, slabs) * SLAB, channels = input.size[1].value;
  const int x = left + LOCAL_ID % SIDE, y = top + LOCAL_ID / SIDE;
  const int height = input.size[2].value, width = input.size[3].value;
  const int rows = output.size[2].value, columns = output.size[3].value;
  const int count = boxes.size[0].value;
  Real totals[SLAB] = {0};

  for (int first = 0; first < count; first += GROUP) {
    Real box[5];
    UNROLL
    for (int i = 0; i < 5; ++i)
      box[i] =
          LOAD(boxes, min(first + LOCAL_ID, count - 1) * boxes.stride[0] + i * boxes.stride[1]);
    Side down = side_of(box[2], box[4], rows, 0, scale, ratio, aligned);
    Side across = side_of(box[1], box[3], columns, 0, scale, ratio, aligned);
    Ends ys = bins_near(down, rows, top, top + SIDE - 1);
    Ends xs = bins_near(across, columns, left, left + SIDE - 1);
    // A box that cannot be sampled has no gradient.
    const bool is_near = first + LOCAL_ID < count && box[0] > -1 &&
                         floor(fmax(box[0], (Real)0)) == (Real)image && can_sample(down, rows) &&
                         can_sample(across, columns) && ys.low <= ys.high && xs.low <= xs.high;
    const int slot = sum_before(is_near ? 1 : 0, sums);
    if (is_near) found[slot] = first + LOCAL_ID, downs[slot] = down, acrosses[slot] = across;
    BARRIER();

    for (int i = 0; i < sums[GROUP - 1]; ++i) {
      down = downs[i], across = acrosses[i];
      ys = bins_near(down, rows, y, y), xs = bins_near(across, columns, x, x);
      for (int row = (int)ys.low; row <= (int)ys.high && xs.low <= xs.high; ++row) {
        const Real vertical = share_from(down, row, y, height);
        for (int column = (int)xs.low; column <= (int)xs.high && vertical >= 0; ++column) {
          const Real horizontal = share_from(across, column, x, width);
          if (horizontal < 0) continue;
          const int at =
              found[i] * output.stride[0] + row * output.stride[2] + column * output.stride[3];
          UNROLL
          for (int k = 0; k < SLAB; ++k) {
            const Real gradient =
                LOAD(output, at + min(channel + k, channels - 1) * output.stride[1]);
            totals[k] = fma(gradient, vertical * horizontal, totals[k]);
          }
        }
      }
    }
  }

  if (x >= width || y >= height) return;
  const int at = image * input.stride[0] + y * input.stride[2] + x * input.stride[3];
  UNROLL
  for (int k = 0; k < SLAB; ++k) {
    if (channel + k < channels) STORE(input, at + (channel + k) * input.stride[1], totals[k]);
  }
}
