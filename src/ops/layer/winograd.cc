// Winograd's minimal filtering for 3x3 taps, with weights that were transformed beforehand. They
// lie by block of output channels, point and panel, which is the order in which a task reads them.
#include <algorithm>
#include <atomic>

#include "core/layout.h"
#include "core/parallel.h"
#include "engines/multiply/prepacked.h"
#include "engines/multiply/product.h"
#include "ops/conv/winograd_exactness.h"
#include "ops/conv/winograd_range.h"
#include "ops/conv/winograd_tiles.h"
#include "ops/layer/problem.h"
#include "simd/machine.h"

namespace cliffless::layers {
namespace {

using convolution::Grid;
using convolution::Stage;
using convolution::Transform;

constexpr DType kFloat = DType::kFloat32;

// A task is some tiles, and some blocks of output channels.
struct Plan {
  int points, side;  // of a tile's inputs, and of its outputs
  int64_t down, across;
  int64_t depth, padded_cols;
  Split blocks, tiles, shares;  // a share is some blocks
  int workers;

  Plan(const LayerProblem& p, int its_points)
      : points(its_points),
        side(points - 2),
        down(ceil_div(p.output.size[2], side)),
        across(ceil_div(p.output.size[3], side)),
        depth(p.input.size[1]),
        padded_cols(round_up(p.output.size[1], machine().lanes(kFloat))),
        blocks{p.output.size[1], round_up(32, full_panel())} {
    const int64_t count = p.output.size[0] * down * across, rows = multiplier(kFloat).rows;
    workers = workers_for(multiply_add_seconds(real(count * size()), kFloat));
    // Enough tiles to pay for streaming the weights past them, and else as many as fit L2.
    const int64_t fitting = machine().l2_bytes / 8 / (area() * (depth + blocks.step));
    const int64_t most =
        std::clamp(fitting, (4 * size() > 4 * machine().l2_bytes ? 9 : 3) * rows, 16 * rows);
    int64_t pieces = ceil_div(count, most);
    const bool by_cols = count < 4 * rows * workers;
    shares = Split::into(blocks.pieces(), by_cols ? ceil_div(workers, pieces) : 1);
    pieces = round_up(pieces, ceil_div(workers, shares.pieces()));
    tiles = Split::into(count, pieces);
  }

  std::array<convolution::Filtering, 2> axes() const { return {{{points, 3}, {points, 3}}}; }
  int64_t area() const { return int64_t{points} * points; }
  int64_t size() const { return area() * depth * padded_cols; }
  int64_t tasks() const { return tiles.pieces() * shares.pieces(); }
  int64_t width(int64_t block) const {
    return std::min(blocks.step, padded_cols - block * blocks.step);
  }
  int64_t offset(int64_t block) const { return block * blocks.step * area() * depth; }

  struct Corner {
    int64_t image, y, x;
  };
  Corner corner(int64_t tile) const {
    return {tile / across / down, tile / across % down * side, tile % across * side};
  }
};

template <int kPoints>
Packed transform_weights(const LayerProblem& p) {
  if (convolution::promises_exact_results(permuted(p.weights[0], {-1, 0, 1, -1, 2, 3}))) return {};
  const Plan plan(p, kPoints);
  Packed packed(plan.size());
  const Transform<float> transform(Stage::kFilter, plan.axes());
  const Split panels{plan.padded_cols, full_panel()};
  parallel(panels.pieces(), workers_for(real(plan.size()) * kCycle), [&](Tasks& tasks) {
    const Workspace<float> taps(p.depth() * panels.step);
    for (int64_t task = 0; tasks.next(task);) {
      const auto [first, width] = panels[task];
      const int64_t block = first / plan.blocks.step, tap = plan.depth * width;
      const int64_t point = plan.depth * plan.width(block);
      std::fill_n(taps.data(), p.depth() * width, 0);
      pack_filters(taps.data(), p, {first, std::min(width, p.output.size[1] - first)}, width);
      float* const to = packed.data() + plan.offset(block) + first % plan.blocks.step * plan.depth;
      transform({taps.data(), 3 * tap, tap}, {to, kPoints * point, point}, tap);
    }
  });
  return packed;
}

template <int kPoints>
Prepared::Form transformed_weights(const LayerProblem& p) {
  return form_of(p, convolution::winograd_name(kPoints),
                 [&] { return transform_weights<kPoints>(p); });
}

class Worker {
 public:
  Worker(const LayerProblem& p, const Plan& plan, const float* weights)
      : p_(p),
        plan_(plan),
        weights_(weights),
        channels_(round_up(plan.depth, machine().lanes(kFloat))),
        row_pitch_(spread_pitch(channels_, kFloat)),
        point_pitch_(spread_pitch(plan.tiles.step * row_pitch_, kFloat)),
        tile_pitch_(spread_pitch(plan.area() * plan.blocks.step, kFloat)),
        offsets_(multiples(plan.tiles.step, row_pitch_)),
        edge_(plan.area() * channels_),
        inputs_(plan.area() * point_pitch_),
        sums_(plan.tiles.step * tile_pitch_),
        pixels_(plan.area() * plan.blocks.step) {}

  // Calls spoil(tile) for each tile that is not finite, or has too wide a range.
  void run(int64_t task, FunctionRef<void(int64_t)> spoil) {
    const Range share = plan_.shares.take(task), tiles = plan_.tiles[task];
    for (int64_t i = 0; i < tiles.count; ++i)
      transform_input(tiles.first + i, &inputs_[i * row_pitch_]);
    const Range all{0, plan_.depth};
    for (int64_t block = share.first; block < share.end(); ++block) {
      const int64_t width = plan_.width(block), size = plan_.depth * width;
      const float* b = weights_ + plan_.offset(block);
      for (int64_t point = 0; point < plan_.area(); ++point, b += size) {
        const bool is_last = point + 1 == plan_.area() && block + 1 == share.end();
        const float* const next = is_last ? weights_ + plan_.offset(share.first) : b + size;
        multiply(PrepackedProduct{.rows = tiles.count,
                                  .cols = width,
                                  .a = &inputs_[point * point_pitch_],
                                  .offsets = offsets_.data(),
                                  .runs = {&all, 1},
                                  .b = b,
                                  .sums = {&sums_[point * plan_.blocks.step], tile_pitch_},
                                  .next = {next, static_cast<size_t>(size)}});
      }
      const convolution::RangeCheck<float> range(plan_.points, plan_.blocks[block].count);
      for (int64_t i = 0; i < tiles.count; ++i) {
        if (!write_output(tiles.first + i, block, &sums_[i * tile_pitch_], range))
          spoil(tiles.first + i);
      }
    }
  }

 private:
  void transform_input(int64_t tile, float* to) const {
    const View& in = p_.input;
    const auto [image, y, x] = plan_.corner(tile);
    const int64_t top = y - p_.padding[0], left = x - p_.padding[1], points = plan_.points;
    Grid<const float> from{
        in.as<float>() + image * in.stride[0] + top * in.stride[2] + left * in.stride[3],
        in.stride[2], in.stride[3]};
    const bool is_inside =
        top >= 0 && left >= 0 && top + points <= in.size[2] && left + points <= in.size[3];
    if (!is_inside || channels_ != plan_.depth) {
      for (int64_t i = 0; i < points; ++i) {
        for (int64_t j = 0; j < points; ++j) {
          const bool exists =
              top + i >= 0 && top + i < in.size[2] && left + j >= 0 && left + j < in.size[3];
          float* const pixel = &edge_[(i * points + j) * channels_];
          float* const end =
              exists ? std::copy_n(from.data + i * from.row + j * from.col, plan_.depth, pixel)
                     : pixel;
          std::fill(end, pixel + channels_, 0);
        }
      }
      from = {edge_.data(), points * channels_, channels_};
    }
    input_transform_(from, {to, points * point_pitch_, point_pitch_}, channels_);
  }

  bool write_output(int64_t tile, int64_t block, const float* sums,
                    const convolution::RangeCheck<float>& range) const {
    const int64_t step = plan_.blocks.step, height = p_.output.size[2], width = p_.output.size[3];
    const Grid<float> pixels{pixels_.data(), plan_.side * step, step};
    const float total =
        output_transform_({sums, plan_.points * step, step}, pixels, plan_.width(block));
    const auto [image, y, x] = plan_.corner(tile);
    const std::array inside{static_cast<int>(std::min<int64_t>(plan_.side, height - y)),
                            static_cast<int>(std::min<int64_t>(plan_.side, width - x))};
    const Grid<const float> values{pixels.data, pixels.row, pixels.col};
    const bool is_whole = inside[0] == plan_.side && inside[1] == plan_.side;
    if (!std::isfinite(total) ||
        !range.passes(values, inside, is_whole ? total : range.total(values, inside)))
      return false;
    const Range cols = plan_.blocks[block];
    for (int64_t i = 0; i < inside[0]; ++i) {
      const int64_t pixel = (image * height + y + i) * width + x;
      finish_rows(p_.epilogue.at(pixel, cols.first), {pixels.data + i * pixels.row, step},
                  output_.at(pixel, cols.first), inside[1], cols.count);
    }
    return true;
  }

  const LayerProblem& p_;
  const Plan& plan_;
  const float* const weights_;
  const Rows output_ = rows_of(p_.output);
  const Transform<float> input_transform_{Stage::kInput, plan_.axes()};
  const Transform<float> output_transform_{Stage::kOutput, plan_.axes()};
  // The inputs lie by point, tile and channel, and the sums by tile, point and channel.
  const int64_t channels_, row_pitch_, point_pitch_, tile_pitch_;
  const std::vector<int64_t> offsets_;
  const Workspace<float> edge_, inputs_, sums_, pixels_;
};

template <int kPoints>
void run(const LayerProblem& p) {
  const Prepared::Form weights = transformed_weights<kPoints>(p);
  if (weights->data() == nullptr) return prepacked().run(p);
  const Plan plan(p, kPoints);
  std::vector<std::atomic<bool>> spoilt(plan.tiles.total);
  parallel(plan.tasks(), plan.workers, [&](Tasks& tasks) {
    Worker worker(p, plan, weights->data());
    for (int64_t task = 0; tasks.next(task);)
      worker.run(task, [&](int64_t tile) { spoilt[tile] = true; });
  });

  // The transforms spread an inf, a NaN or a huge value's rounding error over a tile.
  std::vector<Range> pixels;
  const int64_t height = p.output.size[2], width = p.output.size[3];
  for (int64_t tile = 0; tile < plan.tiles.total; ++tile) {
    if (!spoilt[tile]) continue;
    const auto [image, top, x] = plan.corner(tile);
    for (int64_t y = top; y < std::min(top + plan.side, height); ++y)
      pixels.push_back({(image * height + y) * width + x, std::min<int64_t>(plan.side, width - x)});
  }
  if (!pixels.empty()) compute_plainly(p, std::move(pixels));
}

template <int kPoints>
double estimate(const LayerProblem& p) {
  const Plan plan(p, kPoints);
  const int64_t lanes = machine().lanes(kFloat), cols = plan.shares.step * plan.blocks.step;
  const double transforms = real(plan.tiles.step * plan.area()) *
                            (5 * real(plan.depth + cols) / real(lanes) + 8) * kCycle;
  const double products =
      real(plan.area() * plan.shares.step) *
      multiply_seconds(plan.tiles.step, std::min(plan.blocks.step, plan.padded_cols), plan.depth,
                       kFloat);
  return seconds_with_form(p, real(round_up(plan.tasks(), plan.workers)) * (transforms + products),
                           real(plan.size()));
}

Refusal refuse(const LayerProblem& p) {
  constexpr std::array<int64_t, 2> kOnes{1, 1};
  if (p.taps(0) != 3 || p.taps(1) != 3 || p.stride != kOnes || p.dilation != kOnes)
    return "it takes 3x3 taps, with no stride or dilation";
  if (p.groups > 1 || p.weights.size() > 1) return "it takes one group";
  return p.input.stride[1] == 1 ? nullptr : "the input is not channels-last";
}

}  // namespace

template <int kPoints>
Algorithm<LayerProblem> winograd() {
  return {convolution::winograd_name(kPoints),
          &refuse,
          &estimate<kPoints>,
          &run<kPoints>,
          RunsOn::kCpu,
          /*is_local=*/false,
          &prepare<&transformed_weights<kPoints>>};
}

template Algorithm<LayerProblem> winograd<4>();
template Algorithm<LayerProblem> winograd<6>();

}  // namespace cliffless::layers
