// Where a box is sampled along one axis, as in problem.h.

typedef struct {
  Real edge, bin, count;
} Side;

FUNCTION Side side_of(Real low, Real high, int bins, int which, Real scale, int ratio,
                      int aligned) {
  const Real shift = aligned ? 0.5f : 0.0f, start = low * scale - shift;
  const Real length = high * scale - shift - start;
  Side side;
  side.bin = divided(!aligned && length < 1 ? 1 : length, (Real)bins);
  side.count = ratio > 0 ? (Real)ratio : ceil(side.bin);
  side.edge = start + (Real)which * side.bin;
  return side;
}

FUNCTION bool can_sample(Side side, int bins) {
  return isfinite(side.edge) && side.count * (Real)bins <= (Real)(1 << 24);
}

typedef struct {
  bool inside;
  int low, high;  // offsets
  Real fraction;
} Sample;

FUNCTION Sample sample_of(Side side, int index, int size, int stride) {
  const Real position = side.edge + ((Real)index + 0.5f) * side.bin / side.count;
  const Real clamped = fmin(fmax(position, (Real)0), (Real)(size - 1));
  const int low = min((int)clamped, size - 1);
  Sample sample;
  sample.inside = position >= -1 && position <= (Real)size;
  sample.low = low * stride;
  sample.high = min(low + 1, size - 1) * stride;
  sample.fraction = clamped - (Real)low;
  return sample;
}
