// Direct convolution of volumes, for few channels in a group.
//
// A thread sums ROWS outputs down the image for a block of OUTS output channels. Each loaded input
// serves all of the block, and with ROWS > 1, which needs a vertical stride of STEP and no vertical
// dilation, up to three rows as well. A group has LANES blocks, whose weights are in local memory;
// its threads run across those first, and then along the image's rows.
#define TAP_ROWS (ROWS > 1 ? 3 : 1)

// Mirrors gpu.cc.
typedef struct {
  int stride[3], padding[3], dilation[3];
  Divisor strips, blocks_per_group, block_groups;
  int positions, blocks, outs_per_group;
} Plan;

KERNEL convolve(TENSOR(const Data, input), TENSOR(const Data, weight), VECTOR(const Data, bias),
                TENSOR(Data, output), VALUE(Plan) plan) {
  SHARED Real weights[LOCAL_BYTES / sizeof(Real)];  // terms x LANES x OUTS
  const int depth = weight.size[2].value, height = weight.size[3].value,
            width = weight.size[4].value;
  const int channels = weight.size[1].value, terms = channels * depth * height * width;
  int position = GROUP_ID;
  const int first_block = take(&position, plan.block_groups) * LANES, lane = LOCAL_ID % LANES;
  for (int i = LOCAL_ID; i < terms * LANES * OUTS; i += GROUP) {
    int group = min(first_block + i / OUTS % LANES, plan.blocks - 1);
    const int out =
        min(take(&group, plan.blocks_per_group) * OUTS + i % OUTS, plan.outs_per_group - 1);
    const int filter = group * plan.outs_per_group + out;
    weights[i] = LOAD(weight, offset_of(weight, filter * terms + i / (LANES * OUTS)));
  }
  BARRIER();
  position = position * (GROUP / LANES) + LOCAL_ID / LANES;
  int group = first_block + lane;
  if (position >= plan.positions || group >= plan.blocks) return;
  const int first_out = take(&group, plan.blocks_per_group) * OUTS;
  const int x = take(&position, output.size[4]), y = take(&position, plan.strips) * ROWS;
  const int z = take(&position, output.size[2]), image = position;

  Real sums[ROWS][OUTS] = {{0}};
  for (int c = 0; c < channels; ++c) {
    for (int kz = 0; kz < depth; ++kz) {
      const int in_z = z * plan.stride[0] - plan.padding[0] + kz * plan.dilation[0];
      const bool z_inside = (uint)in_z < (uint)input.size[2].value;
      const int plane = image * input.stride[0] + (group * channels + c) * input.stride[1] +
                        (z_inside ? in_z : 0) * input.stride[2];
      for (int ky = 0; ky < height; ky += TAP_ROWS) {
        const int top = y * plan.stride[1] - plan.padding[1] + ky * plan.dilation[1];
        for (int kx = 0; kx < width; ++kx) {
          const int in_x = x * plan.stride[2] - plan.padding[2] + kx * plan.dilation[2];
          const bool inside = z_inside && (uint)in_x < (uint)input.size[4].value;
          Real column[(ROWS - 1) * STEP + TAP_ROWS];
          UNROLL
          for (int j = 0; j < (ROWS - 1) * STEP + TAP_ROWS; ++j) {
            column[j] =
                inside && (uint)(top + j) < (uint)input.size[3].value
                    ? LOAD(input, plane + (top + j) * input.stride[3] + in_x * input.stride[4])
                    : 0;
          }
          UNROLL
          for (int j = 0; j < TAP_ROWS; ++j) {
            if (ky + j >= height) continue;
            const int term = ((c * depth + kz) * height + ky + j) * width + kx;
            UNROLL
            for (int o = 0; o < OUTS; ++o) {
              const Real factor = weights[(term * LANES + lane) * OUTS + o];
              UNROLL
              for (int r = 0; r < ROWS; ++r) {
                sums[r][o] = fma(column[r * STEP + j], factor, sums[r][o]);
              }
            }
          }
        }
      }
    }
  }

  UNROLL
  for (int o = 0; o < OUTS; ++o) {
    if (first_out + o >= plan.outs_per_group) continue;
    const int filter = group * plan.outs_per_group + first_out + o;
    const Real shift = HAS(bias) ? LOAD(bias, filter * bias.stride) : 0;
    const int at = image * output.stride[0] + filter * output.stride[1] + z * output.stride[2] +
                   x * output.stride[4];
    UNROLL
    for (int r = 0; r < ROWS; ++r) {
      if (y + r < output.size[3].value)
        STORE(output, at + (y + r) * output.stride[3], sums[r][o] + shift);
    }
  }
}
