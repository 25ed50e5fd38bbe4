#include "ops/conv/patch.h"

#include <algorithm>
#include <cstring>
#include <numeric>

#include "core/layout.h"

namespace cliffless::convolution {

AxisPacking AxisPacking::shared(const Axis& axis) {
  const int64_t period = axis.stride / std::gcd(axis.stride, axis.dilation);
  if (period >= axis.taps) return unfolded(axis);
  const int64_t shift = period * axis.dilation / axis.stride;
  return {period, shift, (axis.taps - 1) / period * shift};
}

PatchLayout::PatchLayout(const Correlation& c, PatchOrder patch_order, int64_t positions,
                         int64_t lanes)
    : order(patch_order) {
  const auto& [depth, height, width] = c.axes;
  packing = {AxisPacking::unfolded(depth), AxisPacking::shared(height),
             order == PatchOrder::kUnfoldedRows ? AxisPacking::unfolded(width)
                                                : AxisPacking::shared(width)};

  // Whole rows if they fit, but enough of them that the rows of halo do not dominate.
  const int64_t least_rows = std::min({height.out, packing[1].halo + 1, int64_t{32}});
  const bool by_images = order == PatchOrder::kImages;
  const int64_t images = by_images ? lanes : 1;
  positions = std::max<int64_t>(positions / images, 1);
  spatial[2] = by_images
                   ? Split::even(width.out, std::max(positions, 2 * lanes))
                   : Split::even(width.out, std::max(positions / least_rows, 16 * lanes), lanes);
  int64_t lines = std::max<int64_t>(positions / spatial[2].step, 1);
  spatial[1] = Split::even(height.out, lines);
  lines /= spatial[1].step;
  spatial[0] = Split::even(depth.out, lines);
  batch = Split::even(c.batch(), std::max<int64_t>(lines / spatial[0].step, 1) * images, images);

  // With a large dilation, most rows between the taps would be copied for nothing.
  const int64_t rows = spatial[1].step;
  if (packing[1].planes * (rows + packing[1].halo) > height.taps * rows) {
    packing[1] = AxisPacking::unfolded(height);
  }
  col_pitch = by_images ? batch.step : 1;
  depth_pitch = padded_width() * col_pitch;
  image_pitch = by_images ? 1 : spatial[0].step * depth_pitch;
  row_pitch = batch.step * spatial[0].step * padded_width();
  // An odd number of vectors, so that the channels spread over the cache's sets.
  plane_pitch = (ceil_div((rows + packing[1].halo) * row_pitch, lanes) | 1) * lanes;
  channel_pitch = planes() * plane_pitch;
}

std::vector<int32_t> PatchLayout::tap_offsets(const Correlation& c, int64_t channels) const {
  std::vector<int32_t> offsets;
  offsets.reserve(channels * c.taps());
  const auto& [depth, height, width] = packing;
  for (int64_t d = 0; d < c.axes[0].taps; ++d) {
    for (int64_t h = 0; h < c.axes[1].taps; ++h) {
      for (int64_t w = 0; w < c.axes[2].taps; ++w) {
        const int64_t plane =
            (d * height.planes + h % height.planes) * width.planes + w % width.planes;
        offsets.push_back(static_cast<int32_t>(plane * plane_pitch +
                                               h / height.planes * height.shift * row_pitch +
                                               w / width.planes * width.shift * col_pitch));
      }
    }
  }
  for (int64_t i = 0; i < (channels - 1) * c.taps(); ++i) {
    offsets.push_back(static_cast<int32_t>(offsets[i] + channel_pitch));
  }
  return offsets;
}

void PatchLayout::cover(const Block& block, int64_t lanes, std::vector<int32_t>& starts) const {
  starts.clear();
  const int64_t images = order == PatchOrder::kImages ? 1 : block.batch.count;
  const int64_t length = block.spatial[2].count * col_pitch;
  int64_t covered = 0;
  for (int64_t row = 0; row < block.spatial[1].count; ++row) {
    for (int64_t image = 0; image < images; ++image) {
      for (int64_t depth = 0; depth < block.spatial[0].count; ++depth) {
        const int64_t line = row * row_pitch + image * image_pitch + depth * depth_pitch;
        for (covered = std::max(covered, line); covered < line + length; covered += lanes) {
          starts.push_back(static_cast<int32_t>(covered));
        }
      }
    }
  }
}

double PatchLayout::vectors(int64_t lanes) const {
  const int64_t lines = positions() / depth_pitch;
  return real(std::min(ceil_div(positions() - packing[2].halo * col_pitch, lanes),
                       lines * ceil_div(spatial[2].step * col_pitch, lanes)));
}

View PatchLayout::flat_view(void* data, DType dtype, const Block& block, int64_t groups,
                            int64_t channels, int64_t pitch) const {
  const auto& [depth, height, width] = block.spatial;
  return {data,
          dtype,
          6,
          {groups, channels, block.batch.count, depth.count, height.count, width.count},
          {channels * pitch, pitch, image_pitch, depth_pitch, row_pitch, col_pitch}};
}

// Cycles to copy one image's line of `count` elements, which lie `step` apart in `view`.
double PatchLayout::line_cycles(const View& view, int64_t step, int64_t count,
                                int64_t lanes) const {
  const double vectors = real(ceil_div(count, lanes));
  const double elements = real(count);
  const bool by_images = order == PatchOrder::kImages;
  if (step == 1 || count == 1) return by_images ? 3.5 * vectors : 2.5 + 1.5 * vectors;
  const int fastest = fastest_dim(view);
  if (fastest >= 0 && fastest != kWidth && view.stride[fastest] == 1) {
    const int64_t size = view.size[fastest];
    const bool interleaved = !by_images && step == size && size <= 4;
    const double filled = real(interleaved ? lanes : std::min(size, lanes));
    return 4 * (by_images ? elements : vectors * real(lanes)) / filled;
  }
  return step == 2 && !by_images ? 3 + 2.5 * vectors : 3 + 1.2 * elements;
}

double PatchLayout::pack_cycles(const Correlation& c, int64_t lanes) const {
  const int64_t lines = (spatial[1].step + packing[1].halo) * batch.step * spatial[0].step;
  const int64_t step = c.input.stride[kWidth] * c.axes[2].stride;
  return real(planes() * lines) * line_cycles(c.input, step, padded_width(), lanes);
}

double PatchLayout::unpack_cycles(const Correlation& c, int64_t lanes) const {
  const int64_t lines = positions() / padded_width();
  return real(lines) * line_cycles(c.output, c.output.stride[kWidth], spatial[2].step, lanes);
}

// Packing writes only what is inside the input, so zeros last until a block lies elsewhere.
void Patch::clear_padding(const Block& block) {
  const bool stale = std::ranges::any_of(padding_of(c_.axes, block), [](const Padding& padding) {
    return padding.before + padding.after > 0;
  });
  // The first time, unused lanes must lose whatever they held: a denormal there would be slow.
  if (!cleared_ || (stale && block.spatial != last_)) {
    std::memset(memory_.data, 0, memory_.size[0] * size_of(memory_.dtype));
  }
  cleared_ = true;
  last_ = block.spatial;
}

void Patch::pack(const Block& block, Range groups, Range channels) {
  clear_padding(block);
  std::array<Runs, 3> runs;
  int64_t pitch = layout_.plane_pitch;
  for (int i = 2; i >= 0; pitch *= runs[i--].count) {
    const auto [first, count] = block.spatial[i];
    runs[i] = {
        c_.axes[i], {first, count + layout_.packing[i].halo}, layout_.packing[i].planes, pitch};
  }
  const View to = layout_.flat_view(memory_.data, memory_.dtype, block, groups.count,
                                    channels.count, layout_.channel_pitch);
  copy_runs(to, c_.input, block.batch, groups, channels, runs);
}

}  // namespace cliffless::convolution
