// One filter for each channel, with lanes along the channels. A tile is a run of pixels of one row,
// which share their loads. Padding is not stored: its taps are left out.
#include <algorithm>

#include "core/parallel.h"
#include "engines/multiply/epilogue-inl.h"
#include "engines/multiply/tile-inl.h"
#include "ops/layer/problem.h"
#include "simd/machine.h"

CLIFFLESS_BEGIN_TARGET
namespace {

constexpr int kN = kLanes<float>;

// Some pixels of one row of the output.
struct Tile {
  const float* input;  // under the first tap of the first row that is not padding
  int64_t row_step, pixel_step;
  int64_t rows, taps;    // rows of taps that are not padding, and taps in each
  const float* weights;  // for the first of those
  int64_t filter_step;   // from one vector of channels to the next
  Range inside;          // the columns under the tile that are not padding
  int64_t stride, dilation;
  int64_t pixels, channels;
  Rows output;
  Epilogue epilogue;
};

// Without kTaps, the taps have any number, stride and dilation, and each has a load of its own.
template <int kPixels, int kTaps = 0, int kStride = 0>
void depthwise_tile(const Tile& given) {
  const Tile t = given;  // which the stores cannot alias
  constexpr int kColumns = kTaps > 0 ? (kPixels - 1) * kStride + kTaps : 0;
  const uint32_t inside = kTaps > 0 ? ((1U << t.inside.count) - 1) << t.inside.first : 0;
  const float* filters = t.weights;
  for_each_vector<float>(t.channels, [&](int64_t col, auto lanes) CLIFFLESS_BODY {
    Vec<float> sums[kPixels][1];
    clear<float>(sums);
    const float *row = t.input + col, *weights = filters;
    filters += t.filter_step;
    for (int64_t y = 0; y < t.rows; ++y, row += t.row_step, weights += t.taps * kN) {
      if constexpr (kTaps > 0) {
        Vec<float> taps[kTaps];
        CLIFFLESS_UNROLL
        for (int k = 0; k < kTaps; ++k) taps[k] = load(weights + k * kN);
        const float* at = row;
        CLIFFLESS_UNROLL
        for (int x = 0; x < kColumns; ++x, at = opaque(at + t.pixel_step)) {
          if (__builtin_expect((inside >> x & 1) == 0, 0)) continue;
          const Vec<float> value = in_register<float>(lanes.load(at));
          CLIFFLESS_UNROLL
          for (int i = 0; i < kPixels; ++i) {
            const int k = x - i * kStride;
            if (k >= 0 && k < kTaps) sums[i][0] = hn::MulAdd(value, taps[k], sums[i][0]);
          }
        }
      } else {
        for (int64_t k = 0; k < t.taps; ++k) {
          const Vec<float> tap = load(weights + k * kN);
          CLIFFLESS_UNROLL
          for (int i = 0; i < kPixels; ++i) {
            const int64_t x = i * t.stride + k * t.dilation;
            if (x >= t.inside.first && x < t.inside.end())
              sums[i][0] = hn::MulAdd(lanes.load(row + x * t.pixel_step), tap, sums[i][0]);
          }
        }
      }
    }
    // The pixels past the tile's end repeat its first, and are not stored.
    finish_in_registers(t.epilogue, 0, col, [&](const auto& body) CLIFFLESS_BODY {
      CLIFFLESS_UNROLL
      for (int i = 0; i < kPixels; ++i) body(sums[i][0], i < t.pixels ? i : 0, 0, lanes);
    });
    float* to = t.output.data + col;
    CLIFFLESS_UNROLL
    for (int i = 0; i < kPixels; ++i, to += t.output.pitch) {
      if (i < t.pixels) lanes.store(sums[i][0], to);
    }
  });
  if (t.epilogue.has_tail()) finish_tail(t.epilogue, t.output, t.pixels, t.channels);
}

constexpr int kTilePixels = 7;  // with 7 taps and a value, that fills 15 of 16 registers

auto* kernel_for(const LayerProblem& p) {
  static constexpr auto kKernels = kernel_table<6>(
      [](auto i) { return &depthwise_tile<kTilePixels, 3 + i / 2 * 2, 1 + i % 2>; });
  const int64_t taps = p.taps(1), stride = p.stride[1];
  const bool is_usual =
      taps % 2 == 1 && taps >= 3 && taps <= 7 && stride <= 2 && p.dilation[1] == 1;
  return is_usual ? kKernels[taps - 3 + stride - 1] : &depthwise_tile<kTilePixels>;
}

}  // namespace

void depthwise_layer(const LayerProblem& p, const float* weights, int workers) {
  const auto kernel = kernel_for(p);
  const View& in = p.input;
  const Rows output = layers::rows_of(p.output);
  const int64_t height = p.output.size[2], width = p.output.size[3], lines = in.size[0] * height;
  const Split tiles = Split::even(width, kTilePixels);
  const Split bands = Split::into(lines, 8 * int64_t{workers});
  // With few rows, as in a one-dimensional convolution, workers share each row.
  const Split parts = Split::into(tiles.pieces(), ceil_div(workers, lines));
  parallel_each(bands.pieces() * parts.pieces(), workers, [&](int64_t task) HWY_ATTR {
    const Range part = parts.take(task), band = bands[task];
    Tile t{.row_step = p.dilation[0] * in.stride[2],
           .pixel_step = in.stride[3],
           .taps = p.taps(1),
           .filter_step = p.taps() * kN,
           .stride = p.stride[1],
           .dilation = p.dilation[1],
           .channels = in.size[1]};
    for (int64_t line = band.first; line < band.end(); ++line) {
      const int64_t top = line % height * p.stride[0] - p.padding[0];
      const int64_t first = std::max<int64_t>(ceil_div(-top, p.dilation[0]), 0);
      t.rows = std::min(p.taps(0), ceil_div(in.size[2] - top, p.dilation[0])) - first;
      t.weights = weights + first * t.taps * kN;
      const float* const row =
          in.as<float>() + line / height * in.stride[0] + top * in.stride[2] + first * t.row_step;
      for (int64_t i = part.first; i < part.end(); ++i) {
        const Range pixels = tiles[i];
        const int64_t left = pixels.first * t.stride - p.padding[1];
        const int64_t span = (pixels.count - 1) * t.stride + (t.taps - 1) * t.dilation + 1;
        const int64_t skipped = std::clamp<int64_t>(-left, 0, span);
        t.inside = {skipped, std::clamp(in.size[3] - left, skipped, span) - skipped};
        t.input = row + left * t.pixel_step;
        t.pixels = pixels.count;
        t.output = output.at(line * width + pixels.first, 0);
        t.epilogue = p.epilogue.at(line * width + pixels.first, 0);
        kernel(t);
      }
    }
  });
}

CLIFFLESS_END_TARGET

#if HWY_ONCE
namespace cliffless::layers {
namespace {

constexpr const char* kName = "depthwise";

// By vector of channels, and tap. A tap that is not finite makes NaN of the padding, so it cannot
// be left out.
Packed pack(const LayerProblem& p) {
  const Split vectors{p.groups, machine().lanes(DType::kFloat32)};
  const int64_t size = p.taps() * vectors.step;
  Packed packed(vectors.pieces() * size);
  for (int64_t i = 0; i < vectors.pieces(); ++i)
    pack_filters(packed.data() + i * size, p, vectors[i], vectors.step);
  const bool is_finite = std::all_of(packed.data(), packed.data() + vectors.pieces() * size,
                                     [](float tap) { return std::isfinite(tap); });
  return is_finite ? std::move(packed) : Packed();
}

Prepared::Form packed_weights(const LayerProblem& p) {
  return form_of(p, kName, [&] { return pack(p); });
}

double serial_seconds(const LayerProblem& p) {
  const int64_t vectors = p.pixels() * ceil_div(p.groups, machine().lanes(DType::kFloat32));
  return real(vectors) * (0.6 * real(p.taps()) + 3) * kCycle;
}

Refusal refuse(const LayerProblem& p) {
  if (p.group_inputs() > 1 || p.group_outputs() > 1) return "a group has several channels";
  return p.input.stride[1] == 1 || p.groups == 1 ? nullptr : "the input is not channels-last";
}

void run(const LayerProblem& p) {
  const Prepared::Form weights = packed_weights(p);
  if (weights->data() == nullptr) return unpacked().run(p);
  CLIFFLESS_DISPATCH(depthwise_layer, p, weights->data(), workers_for(serial_seconds(p)));
}

double estimate(const LayerProblem& p) {
  return seconds_with_form(p, serial_seconds(p), real(p.groups * p.taps()));
}

}  // namespace

Algorithm<LayerProblem> depthwise() {
  return {kName, &refuse, &estimate, &run, RunsOn::kCpu, true, &prepare<&packed_weights>};
}

}  // namespace cliffless::layers
#endif
