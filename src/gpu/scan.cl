// The sum of `value` over the threads before this one. The whole group calls it; `sums` has GROUP
// entries, of which the last is the group's total afterwards.
FUNCTION int sum_before(int value, LOCAL int* sums) {
  BARRIER();
  sums[LOCAL_ID] = value;
  BARRIER();
  for (int reach = 1; reach < GROUP; reach *= 2) {
    const int earlier = LOCAL_ID >= reach ? sums[LOCAL_ID - reach] : 0;
    BARRIER();
    sums[LOCAL_ID] += earlier;
    BARRIER();
  }
  return sums[LOCAL_ID] - value;
}
