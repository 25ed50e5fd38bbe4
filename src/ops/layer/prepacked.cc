// A layer as one matrix product. A pixel's row is read from the image in runs, with no unfolding.
// The packed weights lie in the order in which a task reads them: by group, chunk of the depth and
// panel.
#include "engines/multiply/prepacked.h"

#include <algorithm>
#include <cstring>

#include "core/layout.h"
#include "core/parallel.h"
#include "engines/move/copy.h"
#include "engines/multiply/product.h"
#include "ops/layer/problem.h"
#include "simd/machine.h"

namespace cliffless::layers {
namespace {

constexpr const char* kName = "prepacked";
// A tile's rows of the input stay in L1 for a sum of this length.
constexpr int64_t kMostDepth = 512;

// Where the packed weights lie.
struct Panels {
  explicit Panels(const LayerProblem& p)
      : chunks(Split::even(p.depth(), kMostDepth, 16)),
        cols(round_up(p.group_outputs(), machine().lanes(DType::kFloat32))) {}

  int64_t offset(int64_t group, Range chunk, int64_t col) const {
    return (group * chunks.total + chunk.first) * cols + col * chunk.count;
  }
  int64_t size(const LayerProblem& p) const { return p.groups * chunks.total * cols; }

  Split chunks;
  int64_t cols;
};

Packed pack(const LayerProblem& p) {
  const Panels layout(p);
  Packed packed(layout.size(p));
  const Split panels{layout.cols, full_panel()};
  const int workers = workers_for(real(layout.size(p)) * 2 * kCycle);
  parallel(p.groups * panels.pieces(), workers, [&](Tasks& tasks) {
    const Workspace<float> whole(p.depth() * panels.step);
    for (int64_t group = 0; tasks.next(group);) {
      const auto [first, width] = panels.take(group);
      const int64_t count = std::min(width, p.group_outputs() - first);
      if (count < width) std::fill_n(whole.data(), p.depth() * width, 0);
      pack_filters(whole.data(), p, {group * p.group_outputs() + first, count}, width);
      for (int64_t i = 0; i < layout.chunks.pieces(); ++i) {
        const Range chunk = layout.chunks[i];
        std::copy_n(&whole[chunk.first * width], chunk.count * width,
                    packed.data() + layout.offset(group, chunk, first));
      }
    }
  });
  return packed;
}

Prepared::Form packed_weights(const LayerProblem& p) {
  return form_of(p, kName, [&] { return pack(p); });
}

bool reads_in_place(const LayerProblem& p) {
  return p.padding == std::array<int64_t, 2>{} && (p.input.stride[1] == 1 || p.input.size[1] == 1);
}

// The input with its padding, channels last.
View padded_input(const LayerProblem& p, Workspace<float>& memory) {
  const int64_t top = p.padding[0], left = p.padding[1];
  const int64_t channels = p.input.size[1], height = p.input.size[2], width = p.input.size[3];
  const View shape = View::contiguous(
      nullptr, DType::kFloat32, {p.input.size[0], height + 2 * top, width + 2 * left, channels});
  memory = Workspace<float>(shape.elements());
  View padded = permuted(shape, {0, 3, 1, 2});
  padded.data = memory.data();
  const int64_t line = shape.stride[1], margin = left * channels;
  const Split bands = Split::even(height, 4096 / line);
  const int workers = workers_for(3 * memory_seconds(bytes_of(padded)));
  parallel_each(shape.size[0] * bands.pieces(), workers, [&](int64_t image) {
    const Range band = bands.take(image);
    float* const first = &memory[image * shape.stride[0]];
    if (band.first == 0) std::fill_n(first, top * line, 0);
    if (band.end() == height) std::fill_n(first + (top + height) * line, top * line, 0);
    for (int64_t y = top + band.first; y < top + band.end(); ++y) {
      std::fill_n(first + y * line, margin, 0);
      std::fill_n(first + (y + 1) * line - margin, margin, 0);
    }
    copy(part_of(padded, image, {0, channels}, Range{top + band.first, band.count},
                 Range{left, width}),
         part_of(p.input, image, {0, channels}, band));
  });
  return padded;
}

void append(std::vector<Range>& runs, Range run) {
  if (!runs.empty() && runs.back().end() == run.first) {
    runs.back().count += run.count;
  } else {
    runs.push_back(run);
  }
}

// The parts of a pixel's window that one chunk of the depth takes.
void list_runs(const LayerProblem& p, const View& input, Range chunk, std::vector<Range>& runs) {
  runs.clear();
  const int64_t channels = p.group_inputs();
  for (int64_t k = chunk.first; k < chunk.end();) {
    const int64_t tap = k / channels, channel = k % channels;
    const Range run{tap / p.taps(1) * p.dilation[0] * input.stride[2] +
                        tap % p.taps(1) * p.dilation[1] * input.stride[3] + channel,
                    std::min(channels - channel, chunk.end() - k)};
    append(runs, run);
    k += run.count;
  }
}

void list_windows(const LayerProblem& p, const View& input, Range pixels, int64_t* offsets) {
  const int64_t height = p.output.size[2], width = p.output.size[3];
  int64_t x = pixels.first % width, y = pixels.first / width % height;
  int64_t image = pixels.first / width / height;
  // The rows of a linear layer are images.
  const bool is_plane = height * width > 1;
  const int64_t step = is_plane ? p.stride[1] * input.stride[3] : input.stride[0];
  for (int64_t left = pixels.count; left > 0; x = 0) {
    const int64_t count = is_plane ? std::min(left, width - x) : left;
    const int64_t first = image * input.stride[0] + y * p.stride[0] * input.stride[2] + x * step;
    for (int64_t i = 0; i < count; ++i) *offsets++ = first + i * step;
    left -= count;
    if (++y == height) y = 0, ++image;
  }
}

// A task is some rows and some columns of one group. It keeps a chunk of its rows in L2, and takes
// blocks of weights past them, each prefetched during the one before.
struct Plan {
  Panels layout;
  Split rows, cols;
  int64_t block;  // columns
  int workers;

  explicit Plan(const LayerProblem& p) : layout(p) {
    const Multiplier& tile = multiplier(DType::kFloat32);
    const int64_t panel = full_panel(), l2 = machine().l2_bytes / 4;
    const int64_t m = p.pixels(), n = p.group_outputs(), depth = layout.chunks.step;
    const double weights = real(layout.size(p));
    workers = workers_for(multiply_add_seconds(real(m + tile.rows) * weights, DType::kFloat32));
    block = std::max(l2 / 20 / depth / panel, int64_t{1}) * panel;

    // A worker that keeps its rows from layer to layer finds them in its own cache. So the rows are
    // shared out first, as long as each share repays reading all the weights.
    const int64_t wanted = ceil_div(workers, p.groups);
    const int64_t most_pieces = std::max<int64_t>(m / (5 * tile.rows), 1);
    const int64_t shares = std::min(wanted, most_pieces);
    int64_t pieces = ceil_div(m, std::max(l2 / 4 / depth, tile.rows));
    // Short tasks let a core that is ahead help. While the weights stay in L2, they are rows too.
    const int64_t enough = workers > 1 ? 8 * wanted : 1;
    const bool by_rows = weights < real(l2) / 2 && most_pieces >= wanted;
    if (by_rows) pieces = std::max(pieces, std::min(enough, 2 * most_pieces));
    rows = Split::into(m, round_up(pieces, shares), tile.rows);
    cols = Split::into(n, ceil_div(enough, rows.pieces()), by_rows ? n : panel);
    block = Split::even(cols.step, block, panel).step;
  }

  int64_t tasks(const LayerProblem& p) const { return p.groups * cols.pieces() * rows.pieces(); }
};

// `wanted` is sorted. If it is empty, all pixels are.
void compute(const LayerProblem& p, std::span<const Range> wanted) {
  const Prepared::Form weights = packed_weights(p);
  Workspace<float> memory;
  const View input = reads_in_place(p) ? p.input : padded_input(p, memory);
  const Plan plan(p);
  const Panels& layout = plan.layout;
  const Rows output = rows_of(p.output);
  const int64_t lanes = machine().lanes(DType::kFloat32);
  const auto block_at = [&](int64_t group, Range chunk, int64_t col, Range cols) {
    const int64_t count = round_up(std::min(plan.block, cols.end() - col), lanes);
    return std::span<const float>(weights->data() + layout.offset(group, chunk, col),
                                  count * chunk.count);
  };

  // The first that a task reads, unless that is past the end or in L2 already.
  const int64_t count = plan.tasks(p);
  const bool is_cached = count == plan.rows.pieces() && layout.size(p) < machine().l2_bytes / 8;
  const auto block_to_fetch = [&](int64_t task) {
    if (task == count || is_cached) return std::span<const float>();
    const Range cols = plan.cols.take(task);
    return block_at(task / plan.rows.pieces(), layout.chunks[0], cols.first, cols);
  };

  const auto multiply_blocks = [&](int64_t task, Range rows, int64_t* offsets) {
    thread_local std::vector<Range> runs;
    int64_t group = task;
    const Range cols = plan.cols.take(group);
    group /= plan.rows.pieces();
    list_windows(p, input, rows, offsets);
    for (int64_t i = 0; i < layout.chunks.pieces(); ++i) {
      const Range chunk = layout.chunks[i];
      const bool is_last = chunk.end() == p.depth();
      list_runs(p, input, chunk, runs);
      for (int64_t col = cols.first; col < cols.end(); col += plan.block) {
        const int64_t channel = group * p.group_outputs() + col;
        const Epilogue epilogue = p.epilogue.at(rows.first, channel);
        PrepackedProduct product{.rows = rows.count,
                                 .cols = std::min(plan.block, cols.end() - col),
                                 .a = input.as<float>() + group * p.group_inputs(),
                                 .offsets = offsets,
                                 .runs = runs,
                                 .b = block_at(group, chunk, col, cols).data(),
                                 .sums = output.at(rows.first, channel),
                                 .accumulates = i > 0,
                                 .epilogue = is_last ? &epilogue : nullptr};
        if (col + plan.block < cols.end()) {
          product.next = block_at(group, chunk, col + plan.block, cols);
        } else if (!is_last) {
          product.next = block_at(group, layout.chunks[i + 1], cols.first, cols);
        } else {
          product.next = block_to_fetch(task + 1);
        }
        multiply(product);
      }
    }
  };

  parallel(count, plan.workers, [&](Tasks& tasks) {
    const Workspace<int64_t> offsets(plan.rows.step);
    for (int64_t task = 0; tasks.next(task);) {
      const Range rows = plan.rows[task / plan.cols.pieces() % plan.rows.pieces()];
      if (wanted.empty()) multiply_blocks(task, rows, offsets.data());
      auto run = std::ranges::upper_bound(wanted, rows.first, {}, &Range::end);
      for (; run != wanted.end() && run->first < rows.end(); ++run) {
        const int64_t first = std::max(run->first, rows.first);
        multiply_blocks(task, {first, std::min(run->end(), rows.end()) - first}, offsets.data());
      }
    }
  });
}

void run(const LayerProblem& p) { compute(p, {}); }

double estimate(const LayerProblem& p) {
  const Plan plan(p);
  const double tasks = real(round_up(plan.tasks(p), plan.workers));
  const double padding = reads_in_place(p) ? 0 : 2 * memory_seconds(bytes_of(p.input));
  return seconds_with_form(p,
                           padding + tasks * multiply_seconds(plan.rows.step, plan.cols.step,
                                                              p.depth(), DType::kFloat32),
                           real(plan.layout.size(p)));
}

Refusal refuse(const LayerProblem& p) {
  if (p.pixels() == 1 && p.is_linear() && 4 * p.depth() * p.output.size[1] > machine().l2_bytes / 2)
    return "a single row gains too little from a second copy of large weights";
  return p.groups > 1 && p.group_outputs() == 1 ? "each group has one output channel" : nullptr;
}

}  // namespace

void compute_plainly(const LayerProblem& p, std::vector<Range> pixels) {
  std::ranges::sort(pixels, {}, &Range::first);
  std::vector<Range> joined;
  for (const Range run : pixels) append(joined, run);
  compute(p, joined);
}

Algorithm<LayerProblem> prepacked() {
  return {kName, &refuse, &estimate, &run, RunsOn::kCpu, true, &prepare<&packed_weights>};
}

}  // namespace cliffless::layers
