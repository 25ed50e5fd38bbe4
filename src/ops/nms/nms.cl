// Ranks the boxes, finds every pair that overlaps, and walks the ranks, all on the device. The
// arithmetic is that of reference.cc.
#define WORD 64    // boxes in a word of bits
#define RANKED 32  // boxes that one group ranks

// NaN comes first, and ties keep their order.
FUNCTION bool precedes(Real a, int a_index, Real b, int b_index) {
  if (a != a) return b == b || a_index < b_index;
  return a > b || (a == b && a_index < b_index);
}

// Counting what precedes a box takes one launch, and far less work than the overlaps do.
KERNEL rank(TENSOR(const Data, boxes), VECTOR(const Data, scores), VECTOR(Real, sorted),
            VECTOR(int, order)) {
  SHARED Real tile[GROUP];
  SHARED int counts[GROUP];
  const int count = boxes.size[0].value, box = GROUP_ID * RANKED + LOCAL_ID % RANKED;
  const Real score = ITEM(scores, min(box, count - 1));
  int before = 0;
  for (int first = 0; first < count; first += GROUP) {
    BARRIER();
    tile[LOCAL_ID] = ITEM(scores, min(first + LOCAL_ID, count - 1));
    BARRIER();
    for (int i = LOCAL_ID / RANKED; i < min(GROUP, count - first); i += GROUP / RANKED)
      before += precedes(tile[i], first + i, score, box) ? 1 : 0;
  }
  counts[LOCAL_ID] = before;
  BARRIER();
  if (LOCAL_ID >= RANKED || box >= count) return;
  for (int i = LOCAL_ID + RANKED; i < GROUP; i += RANKED) before += counts[i];
  ITEM(order, before) = box;
  UNROLL
  for (int i = 0; i < 4; ++i) {
    ITEM(sorted, i * count + before) = LOAD(boxes, box * boxes.stride[0] + i * boxes.stride[1]);
  }
}

// With NaN, these give what std::min and std::max do.
FUNCTION Real common(Real a_low, Real a_high, Real b_low, Real b_high) {
  const Real length = (b_high < a_high ? b_high : a_high) - (a_low < b_low ? b_low : a_low);
  return 0 < length ? length : 0;
}

// Bit j of word w of row i says that box i suppresses the later box WORD * w + j. A group has GROUP
// rows of one word. Words that lie before a row's own are not written.
KERNEL overlap(VECTOR(const Real, sorted), VALUE(int) count, VALUE(int) words,
               VALUE(Real) threshold, VECTOR(ulong, bits)) {
  SHARED Real later[4][WORD];
  const int word = GROUP_ID % words, row = GROUP_ID / words * GROUP + LOCAL_ID;
  const int column = min(word * WORD + LOCAL_ID % WORD, count - 1);
  later[LOCAL_ID / WORD][LOCAL_ID % WORD] = ITEM(sorted, LOCAL_ID / WORD * count + column);
  BARRIER();
  if (row >= count || word < row / WORD) return;
  const Real x1 = ITEM(sorted, row), y1 = ITEM(sorted, count + row);
  const Real x2 = ITEM(sorted, 2 * count + row), y2 = ITEM(sorted, 3 * count + row);
  const Real area = (x2 - x1) * (y2 - y1);
  ulong found = 0;
  for (int j = max(row + 1 - word * WORD, 0); j < min(WORD, count - word * WORD); ++j) {
    const Real both =
        common(x1, x2, later[0][j], later[2][j]) * common(y1, y2, later[1][j], later[3][j]);
    if (both == 0 && threshold >= 0) continue;  // most pairs, which so need no division
    const Real other = (later[2][j] - later[0][j]) * (later[3][j] - later[1][j]);
    if (divided(both, area + other - both) > threshold) found |= (ulong)1 << j;
  }
  ITEM(bits, row * words + word) = found;
}

// One group. Each step settles a word's boxes among themselves, and then all its threads strike out
// what those that are kept suppress. `kept` gets the count, and then the boxes.
KERNEL walk(VECTOR(const ulong, bits), VECTOR(const int, order), VALUE(int) count, VALUE(int) words,
            VECTOR(int, kept)) {
  SHARED ulong struck[MOST_BOXES / WORD];
  SHARED ulong among[WORD];
  for (int word = LOCAL_ID; word < words; word += GROUP) struck[word] = 0;
  int total = 0;
  for (int word = 0; word < words; ++word) {
    const int first = word * WORD, boxes = min(WORD, count - first);
    BARRIER();
    if (LOCAL_ID < boxes) among[LOCAL_ID] = ITEM(bits, (first + LOCAL_ID) * words + word);
    BARRIER();
    ulong alive = ~struck[word] & (~(ulong)0 >> (WORD - boxes));
    for (int j = 0; j < boxes; ++j) alive &= (alive >> j & 1) ? ~among[j] : ~(ulong)0;
    if (LOCAL_ID < boxes && (alive >> LOCAL_ID & 1)) {
      const int earlier = (int)popcount(alive & (((ulong)1 << LOCAL_ID) - 1));
      ITEM(kept, 1 + total + earlier) = ITEM(order, first + LOCAL_ID);
    }
    total += (int)popcount(alive);
    for (int later = word + 1 + LOCAL_ID; later < words; later += GROUP) {
      ulong all = struck[later];
      for (int j = 0; j < boxes; ++j) {
        if (alive >> j & 1) all |= ITEM(bits, (first + j) * words + later);
      }
      struck[later] = all;
    }
  }
  if (LOCAL_ID == 0) ITEM(kept, 0) = total;
}

KERNEL widen(VECTOR(const int, kept), VALUE(int) count, VECTOR(long, result)) {
  if (GLOBAL_ID < count) ITEM(result, GLOBAL_ID) = ITEM(kept, 1 + GLOBAL_ID);
}
