// A thread for each coordinate rather than each point, so that a warp's stores are adjacent.
#include "base_coordinate.cl"

KERNEL generate(TENSOR(const Data, theta), TENSOR(Data, grid), VALUE(int) count,
                VALUE(int) align_corners) {
  if (GLOBAL_ID >= count) return;
  int rest = GLOBAL_ID;
  int row = take(&rest, grid.size[AXES + 1]) * theta.stride[1];
  Real base[AXES];
  UNROLL
  for (int axis = 0; axis < AXES; ++axis) {
    const Divisor size = grid.size[AXES - axis];
    base[axis] = base_coordinate(take(&rest, size), size.value, align_corners);
  }
  row += rest * theta.stride[0];
  Real sum = 0;
  UNROLL
  for (int axis = 0; axis < AXES; ++axis) {
    sum = fma(base[axis], LOAD(theta, row + axis * theta.stride[2]), sum);
  }
  STORE(grid, GLOBAL_ID, sum + LOAD(theta, row + AXES * theta.stride[2]));
}
