// Interpolation with TAPS inputs along each of AXES axes. Axis 0 is the last dimension.

typedef struct {
  int at[TAPS];  // 0 where the tap is absent, so that it may be loaded all the same
  bool present[TAPS];
  Real weight[TAPS];
} Taps;

// `fraction` is the distance from the input below, which is tap (TAPS - 1) / 2.
FUNCTION Real weight_of(int tap, Real fraction) {
  if (TAPS == 1) return 1;
  if (TAPS == 2) return tap == 0 ? 1 - fraction : fraction;
  const Real a = -0.75f;
  const Real d = tap < 2 ? fraction + (Real)(1 - tap) : (Real)(tap - 1) - fraction;
  return tap == 1 || tap == 2 ? ((a + 2) * d - (a + 3)) * d * d + 1
                              : a * (((d - 5) * d + 8) * d - 4);
}

FUNCTION Real blend(GLOBAL const Data* data, int origin, THREAD const Taps* axes) {
  Real volume = 0;
  UNROLL
  for (int z = 0; z < (AXES == 3 ? TAPS : 1); ++z) {
    const int layer = origin + (AXES == 3 ? axes[AXES - 1].at[z] : 0);
    Real plane = 0;
    UNROLL
    for (int y = 0; y < TAPS; ++y) {
      const bool row_present = axes[1].present[y] && (AXES == 2 || axes[AXES - 1].present[z]);
      Real row = 0;
      UNROLL
      for (int x = 0; x < TAPS; ++x) {
        const Real value = load(data, layer + axes[1].at[y] + axes[0].at[x]);
        row = fma(row_present && axes[0].present[x] ? value : 0, axes[0].weight[x], row);
      }
      plane = fma(row, axes[1].weight[y], plane);
    }
    volume = AXES == 3 ? fma(plane, axes[AXES - 1].weight[z], volume) : plane;
  }
  return volume;
}
