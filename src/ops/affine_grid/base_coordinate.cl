// affine::base_coordinate of problem.h.
FUNCTION Real base_coordinate(int index, int count, int align_corners) {
  if (count == 1) return 0;
  const Real step = divided(2, (Real)(count - 1));
  const Real spaced = index < count / 2 ? fma(step, (Real)index, (Real)-1)
                                        : fma(-step, (Real)(count - 1 - index), (Real)1);
  return align_corners ? spaced : divided(spaced * (Real)(count - 1), (Real)count);
}
