// For kernels whose threads each own one point of an image, and some of its channels.

// Mirrors gpu::Points.
typedef struct {
  Divisor lanes, points, slabs;
  int threads;
} Points;

typedef struct {
  int image, point;
  int channel, step;  // the first, and the distance to each next one
} Share;

FUNCTION Share share_of(Points all) {
  Share share;
  share.image = GLOBAL_ID;
  share.channel = take(&share.image, all.lanes);
  share.point = take(&share.image, all.points);
  share.channel += take(&share.image, all.slabs) * all.lanes.value;
  share.step = all.slabs.value * all.lanes.value;
  return share;
}
