// Three kernels: partial moments, each channel's coefficients, and the output. In the first two a
// group has `lanes` adjacent channels, and the rest of its threads share out their values.
#define CHUNK 8

// With MIXED, the parameters of a 16-bit input are float32.
#if MIXED
typedef Real Parameter;
#define GET(name, c) ITEM(name, c)
#define PUT(name, c, value) ITEM(name, c) = (value)
#else
typedef Data Parameter;
#define GET(name, c) LOAD(name, (c)*name.stride)
#define PUT(name, c, value) STORE(name, (c)*name.stride, value)
#endif

// The variance, not the sum of squares, which would overflow sooner.
typedef struct {
  Real count, mean, variance;
} Moments;

FUNCTION Moments joined(Moments a, Moments b) {
  if (b.count == 0) return a;
  if (a.count == 0) return b;
  const Real count = a.count + b.count, of_a = a.count / count, of_b = b.count / count;
  const Real gap = b.mean - a.mean;
  const Moments both = {count, isfinite(gap) ? fma(of_b, gap, a.mean) : a.mean + b.mean,
                        of_a * a.variance + of_b * b.variance + (of_a * gap) * (of_b * gap)};
  return both;
}

// The first `lanes` threads get their channels' moments.
FUNCTION Moments over_group(Moments own, int lanes, LOCAL Moments* all) {
  all[LOCAL_ID] = own;
  BARRIER();
  for (int reach = GROUP / 2; reach >= lanes; reach /= 2) {
    if (LOCAL_ID < reach) all[LOCAL_ID] = joined(all[LOCAL_ID], all[LOCAL_ID + reach]);
    BARRIER();
  }
  return all[LOCAL_ID];
}

// Values are taken relative to this, so that a large mean costs no digits. It is the median of
// three, so that one outlier is never it.
FUNCTION Real pivot_of(GLOBAL const Data* data, int origin, Layout values, int count) {
  const Real a = load(data, origin), b = load(data, origin + offset_of(values, count / 2));
  const Real c = load(data, origin + offset_of(values, count - 1));
  const Real median = fmax(fmin(a, b), fmin(fmax(a, b), c));
  return isfinite(median) ? median : 0;
}

// `input` gives the memory and the channels' stride; `values` is the layout of one channel.
KERNEL measure(TENSOR(const Data, input), VALUE(Layout) values, VALUE(int) count, VALUE(int) lanes,
               VALUE(int) splits, VECTOR(Real, partial)) {
  SHARED Moments all[GROUP];
  const int channels = input.size[1].value, split = GROUP_ID % splits, slots = GROUP / lanes;
  const int c = GROUP_ID / splits * lanes + LOCAL_ID % lanes;
  const int origin = input.offset + min(c, channels - 1) * input.stride[1], step = splits * slots;
  const Real pivot = pivot_of(input_data, origin, values, count);
  Moments own = {0, 0, 0};
  for (int first = split * slots + LOCAL_ID / lanes; first < count; first += CHUNK * step) {
    Real x[CHUNK];
    Moments chunk = {0, 0, 0};
    UNROLL
    for (int k = 0; k < CHUNK; ++k) {
      const int i = first + k * step;
      x[k] = i < count ? load(input_data, origin + offset_of(values, i)) - pivot : 0;
      chunk.count += i < count ? 1 : 0;
      chunk.mean += x[k];
    }
    chunk.mean /= chunk.count;
    const Real share = 1 / chunk.count;
    UNROLL
    for (int k = 0; k < CHUNK; ++k) {
      const Real deviation = first + k * step < count ? x[k] - chunk.mean : 0;
      chunk.variance = fma(deviation * share, deviation, chunk.variance);
    }
    own = joined(own, chunk);
  }
  own = over_group(own, lanes, all);
  if (LOCAL_ID < lanes && c < channels) {
    ITEM(partial, 3 * (split * channels + c)) = own.count;
    ITEM(partial, 3 * (split * channels + c) + 1) = own.mean;
    ITEM(partial, 3 * (split * channels + c) + 2) = own.variance;
  }
}

// A channel's row of `table`. The mean is the sum of the first two.
enum { kMean, kRemainder, kScale, kShift, kVariance, kColumns };

// Without splits, the moments are the running ones.
KERNEL conclude(TENSOR(const Data, input), VALUE(Layout) values, VALUE(int) count, VALUE(int) lanes,
                VALUE(int) splits, VECTOR(const Real, partial), VECTOR(const Parameter, weight),
                VECTOR(const Parameter, bias), VECTOR(const Parameter, running_mean),
                VECTOR(const Parameter, running_var), VALUE(Real) eps, VECTOR(Real, table),
                VECTOR(Parameter, mean), VECTOR(Parameter, invstd)) {
  SHARED Moments all[GROUP];
  const int channels = input.size[1].value, c = GROUP_ID * lanes + LOCAL_ID % lanes;
  Moments own = {0, 0, 0};
  for (int split = LOCAL_ID / lanes; split < splits && c < channels; split += GROUP / lanes) {
    const int at = 3 * (split * channels + c);
    const Moments part = {ITEM(partial, at), ITEM(partial, at + 1), ITEM(partial, at + 2)};
    own = joined(own, part);
  }
  own = over_group(own, lanes, all);
  if (LOCAL_ID >= lanes || c >= channels) return;

  const Real pivot = splits > 0
                         ? pivot_of(input_data, input.offset + c * input.stride[1], values, count)
                         : GET(running_mean, c);
  const Real variance = splits > 0 ? own.variance : GET(running_var, c);
  const Real center = pivot + own.mean;
  const Real inverse = splits > 0 && variance == 0 && eps == 0 ? 0 : 1 / sqrt(variance + eps);
  ITEM(table, kColumns * c + kMean) = center;
  ITEM(table, kColumns * c + kRemainder) = isfinite(center) ? own.mean - (center - pivot) : 0;
  ITEM(table, kColumns * c + kScale) = HAS(weight) ? inverse * GET(weight, c) : inverse;
  ITEM(table, kColumns * c + kShift) = HAS(bias) ? GET(bias, c) : 0;
  ITEM(table, kColumns * c + kVariance) = variance;
  if (HAS(mean)) PUT(mean, c, center);
  if (HAS(invstd)) PUT(invstd, c, SAVES_VARIANCE ? variance : inverse);
}

// The three layouts have the same sizes, and `channel_of` counts channels. The running statistics
// move here, in the last kernel, so that a call that fails earlier leaves them for stock to move.
KERNEL normalize_values(TENSOR(const Data, input), TENSOR(Data, output), VALUE(Layout) channel_of,
                        VALUE(int) elements, VALUE(int) channels, VECTOR(const Real, table),
                        VECTOR(Parameter, running_mean), VECTOR(Parameter, running_var),
                        VALUE(Real) momentum, VALUE(Real) unbias) {
  UNROLL
  for (int k = 0; k < ELEMENTS_PER_THREAD; ++k) {
    int rest = (GROUP_ID * ELEMENTS_PER_THREAD + k) * GROUP + LOCAL_ID;
    if (rest >= elements) continue;
    int from = 0, to = 0, row = 0;
    UNROLL
    for (int dim = 4; dim >= 0; --dim) {
      if (dim >= output.rank) continue;
      const int index = dim > 0 ? take(&rest, output.size[dim]) : rest;
      from += index * input.stride[dim];
      to += index * output.stride[dim];
      row += index * channel_of.stride[dim] * kColumns;
    }
    const Real deviation =
        LOAD(input, from) - ITEM(table, row + kMean) - ITEM(table, row + kRemainder);
    STORE(output, to, fma(deviation, ITEM(table, row + kScale), ITEM(table, row + kShift)));
  }
  const int c = GLOBAL_ID;
  if (HAS(running_mean) && c < channels) {
    PUT(running_mean, c,
        momentum * ITEM(table, kColumns * c + kMean) + (1 - momentum) * GET(running_mean, c));
    PUT(running_var, c,
        momentum * (ITEM(table, kColumns * c + kVariance) * unbias) +
            (1 - momentum) * GET(running_var, c));
  }
}
