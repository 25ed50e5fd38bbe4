// Count, scan, write. The input is read once, into a bitmap. A group has a TILE of elements, and a
// thread RUN adjacent ones; both pass through local memory, so that loads and stores coalesce.
#include "scan.cl"
#define RUN 16
#define TILE (RUN * GROUP)

// An element is nonzero if any of its `significant` bits is set: all but a float's sign.
#if BYTES == 1
typedef uchar Word;
#elif BYTES == 2
typedef ushort Word;
#elif BYTES == 4
typedef uint Word;
#else
typedef ulong Word;
#endif

// `starts` has the total first, and then an entry for each tile.
KERNEL count_tiles(TENSOR(const Word, input), VALUE(int) count, VALUE(ulong) significant,
                   VECTOR(ushort, bitmap), VECTOR(int, starts)) {
  SHARED uchar flags[TILE];
  SHARED int sums[GROUP];
  UNROLL
  for (int k = 0; k < RUN; ++k) {
    const int i = GROUP_ID * TILE + k * GROUP + LOCAL_ID;
    flags[k * GROUP + LOCAL_ID] =
        i < count && (input_data[input.offset + offset_of(input, i)] & (Word)significant) != 0;
  }
  BARRIER();
  uint bits = 0;
  UNROLL
  for (int k = 0; k < RUN; ++k) bits |= (uint)flags[LOCAL_ID * RUN + k] << k;
  ITEM(bitmap, GLOBAL_ID) = (ushort)bits;
  sum_before((int)popcount(bits), sums);
  if (LOCAL_ID == 0) ITEM(starts, 1 + GROUP_ID) = sums[GROUP - 1];
}

// One group.
KERNEL scan_tiles(VECTOR(int, starts), VALUE(int) tiles) {
  SHARED int sums[GROUP];
  int total = 0;
  for (int first = 0; first < tiles; first += GROUP) {
    const int tile = first + LOCAL_ID;
    const int before = sum_before(tile < tiles ? ITEM(starts, 1 + tile) : 0, sums);
    if (tile < tiles) ITEM(starts, 1 + tile) = total + before;
    total += sums[GROUP - 1];
  }
  if (LOCAL_ID == 0) ITEM(starts, 0) = total;
}

KERNEL write_tiles(VECTOR(const ushort, bitmap), VECTOR(const int, starts), VALUE(Layout) shape,
                   TENSOR(long, result)) {
  SHARED ushort found[TILE];
  SHARED int sums[GROUP];
  const uint bits = ITEM(bitmap, GLOBAL_ID);
  int next = sum_before((int)popcount(bits), sums);
  UNROLL
  for (int k = 0; k < RUN; ++k) {
    if (bits >> k & 1) found[next++] = (ushort)(LOCAL_ID * RUN + k);
  }
  BARRIER();
  const long start = ITEM(starts, 1 + GROUP_ID);
  for (int i = LOCAL_ID; i < sums[GROUP - 1]; i += GROUP) {
    const long row = result.offset + (start + i) * result.stride[0];
    int rest = GROUP_ID * TILE + found[i];
    UNROLL
    for (int dim = 5; dim >= 0; --dim) {
      if (dim < shape.rank)
        result_data[row + (long)dim * result.stride[1]] = take(&rest, shape.size[dim]);
    }
  }
}
