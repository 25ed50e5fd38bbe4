// select/compare.cc for tensors that are on the device, without its referee. One group.
#if DTYPE > 3
typedef long Data;
#endif
#define SAMPLES (16 * GROUP)

KERNEL compare(TENSOR(const Data, a), TENSOR(const Data, b), VALUE(int) count,
               VALUE(Real) tolerance, VECTOR(int, verdict), VALUE(int) rejection) {
  SHARED Real errors[GROUP], norms[GROUP];
  Real error = 0, norm = 0;
  for (int i = LOCAL_ID; i < min(count, SAMPLES); i += GROUP) {
    // Steps of the golden ratio never fall in with a row length.
    const int index = count <= SAMPLES ? i : (int)mul_hi((uint)i * 0x9E3779B9u, (uint)count);
    const int at = offset_of(a, index);
#if DTYPE > 3
    error += a_data[a.offset + at] != b_data[b.offset + at] ? 1 : 0;
#else
    const Real x = LOAD(a, at), y = LOAD(b, at);
    if (isfinite(x) && isfinite(y)) {
      error += (x - y) * (x - y), norm += x * x;
    } else if (x != y && (x == x || y == y)) {
      error = NOT_A_NUMBER;
    }
#endif
  }
  errors[LOCAL_ID] = error;
  norms[LOCAL_ID] = norm;
  BARRIER();
  if (LOCAL_ID != 0) return;
  for (int i = 1; i < GROUP; ++i) error += errors[i], norm += norms[i];
  if (!(isfinite(error) && sqrt(error) <= tolerance * sqrt(norm))) ITEM(verdict, 0) = rejection;
}
