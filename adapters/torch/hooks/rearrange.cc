// Ops that only move values by a fixed pattern. roll, repeat and the other pads are written in cat
// and copy_, and gain from those.
#include "core/layout.h"
#include "ops/pool_window.h"
#include "ops/rearrange/problem.h"
#include "simple_hook.h"

namespace cliffless::adapter {
namespace {

using Rearrangement = RearrangeProblem;

// `plan` fills in the problem and gives the view of the result, which may have fewer dimensions
// than the problem's output. It is absent if the call is for stock.
at::Tensor rearrange(Rearrangement::Function function, const at::Tensor& input, double stock_cycles,
                     FunctionRef<at::Tensor()> stock, FunctionRef<View(Rearrangement&)> plan) {
  View result;
  const auto describe = [&](Rearrangement& p, Borrower& borrow) -> Refusal {
    p = {function, borrow(input)};
    if (p.input.present()) result = plan(p);
    return result.present() ? nullptr : "the arguments or the dtype are unusual";
  };
  const auto output = [&](Rearrangement& p) {
    at::Tensor tensor = allocate(result);
    p.output.data = result.data;
    return tensor;
  };
  return serve(rearrange_op(), input, stock, describe, output, [&](const Rearrangement& p) {
    const double cycles = stock_cycles + (input.is_non_overlapping_and_dense() ? 0 : 1);
    return StockWork{cycles * real(p.output.elements()), bytes_of(p.input) + bytes_of(p.output)};
  });
}

at::Tensor flip(const at::Tensor& input, at::IntArrayRef dims) {
  return rearrange(
      Rearrangement::kFlip, input, 0.2, [&] { return at::cpu::flip(input, dims); },
      [&](Rearrangement& p) {
        View values = p.input;
        uint32_t seen = 0;
        for (const int64_t given : dims) {
          const int dim = wrapped_dim(given, input);
          if (dim < 0 || (std::exchange(seen, seen | 1U << dim) >> dim & 1) != 0) return View{};
          values = values.sliced(dim, values.size[dim] - 1, values.size[dim], -1);
        }
        rearranging::take_whole(p, values);
        return p.output = planned_in_order_of(input, values.dtype);
      });
}

template <Rearrangement::Function kFunction, auto kStock>
at::Tensor triangle(const at::Tensor& input, int64_t diagonal) {
  return rearrange(
      kFunction, input, input.is_contiguous() ? 0.6 : 2, [&] { return kStock(input, diagonal); },
      [&](Rearrangement& p) {
        p.diagonal = std::clamp(diagonal, -input.numel(), input.numel());
        rearranging::take_whole(p, p.input);
        return p.output = planned(input.sizes(), p.input.dtype);
      });
}

template <Rearrangement::Function kFunction, int kAxes, auto kStock>
at::Tensor pad(const at::Tensor& input, at::IntArrayRef padding) {
  return rearrange(
      kFunction, input, 0.6, [&] { return kStock(input, padding); },
      [&](Rearrangement& p) {
        const int rank = p.input.rank;
        if (std::ssize(padding) != 2 * kAxes || rank < kAxes + 1 || rank > kAxes + 2 ||
            p.input.dtype == DType::kBool)
          return View{};
        if (kAxes == 3 && rank == 4 &&
            input.suggest_memory_format() != at::MemoryFormat::Contiguous)
          return View{};
        c10::DimVector sizes(input.sizes());
        Extents before{};
        for (int i = 0; i < 2 * kAxes; ++i) {
          const int dim = rank - 1 - i / 2;
          if (padding[i] < 0 ||
              padding[i] >= (kFunction == Rearrangement::kReflect ? input.size(dim) : INT32_MAX))
            return View{};
          sizes[dim] += padding[i];
          if (i % 2 == 0) before[dim] = padding[i];
        }
        p.output = planned(
            sizes, p.input.dtype,
            rank == kAxes + 2 ? input.suggest_memory_format() : at::MemoryFormat::Contiguous);
        rearranging::take_padded(p, before);
        return p.output;
      });
}

// Both views give batch, channels, rows, rows in a block, columns, and columns in a block.
View as_blocks_of_pixels(const View& v, int64_t factor) {
  return {v.data,
          v.dtype,
          6,
          {v.size[0], v.size[1], v.size[2] / factor, factor, v.size[3] / factor, factor},
          {v.stride[0], v.stride[1], v.stride[2] * factor, v.stride[2], v.stride[3] * factor,
           v.stride[3]}};
}
View as_blocks_of_channels(const View& v, int64_t factor) {
  return {v.data,
          v.dtype,
          6,
          {v.size[0], v.size[1] / (factor * factor), v.size[2], factor, v.size[3], factor},
          {v.stride[0], v.stride[1] * factor * factor, v.stride[2], v.stride[1] * factor,
           v.stride[3], v.stride[1]}};
}

template <Rearrangement::Function kFunction, auto kStock>
at::Tensor shuffle(const at::Tensor& input, int64_t factor) {
  return rearrange(
      kFunction, input, 5, [&] { return kStock(input, factor); },
      [&](Rearrangement& p) {
        constexpr bool kSpreads = kFunction == Rearrangement::kShuffle;
        const auto [n, c, h, w, unused, rest] = p.input.size;
        if (p.input.rank != 4 || factor < 1 || factor > input.numel() || factor > INT32_MAX ||
            (kSpreads ? c % (factor * factor) : h % factor + w % factor) != 0)
          return View{};
        const at::MemoryFormat format = input.suggest_memory_format();
        const View result =
            kSpreads
                ? planned({n, c / (factor * factor), h * factor, w * factor}, p.input.dtype, format)
                : planned({n, c * factor * factor, h / factor, w / factor}, p.input.dtype, format);
        rearranging::take_whole(
            p, (kSpreads ? as_blocks_of_channels : as_blocks_of_pixels)(p.input, factor));
        p.output = (kSpreads ? as_blocks_of_pixels : as_blocks_of_channels)(result, factor);
        return result;
      });
}

at::Tensor unfold(const at::Tensor& input, at::IntArrayRef size, at::IntArrayRef dilation,
                  at::IntArrayRef padding, at::IntArrayRef stride) {
  const auto stock = [&] { return at::cpu::im2col(input, size, dilation, padding, stride); };
  return rearrange(Rearrangement::kUnfold, input, 3, stock, [&](Rearrangement& p) {
    if (p.input.rank != 4 || !is_float(p.input.dtype)) return View{};
    PoolWindow w;
    for (const auto& [given, to, least] : {std::tuple(size, &w.size, 1),
                                           {dilation, &w.dilation, 1},
                                           {padding, &w.padding, 0},
                                           {stride, &w.stride, 1}}) {
      if (given.size() != 2 || std::min(given[0], given[1]) < least ||
          std::max(given[0], given[1]) > 1024)
        return View{};
      std::ranges::copy(given, to->begin());
    }
    const auto [n, c, height, width, unused, rest] = p.input.size;
    const int64_t rows = pooled_size(w, 0, height, false),
                  columns = pooled_size(w, 1, width, false);
    if (rows < 1 || columns < 1 || size[0] * size[1] > 256) return View{};
    p.output = planned({n, c, size[0], size[1], rows, columns}, p.input.dtype);
    rearranging::take_windows(p, w);
    return planned({n, c * size[0] * size[1], rows * columns}, p.input.dtype);
  });
}

const Hooks rearrange_hooks([](torch::Library& aten) {
  using enum Rearrangement::Function;
  aten.impl("flip", TORCH_FN(flip));
  aten.impl("tril", &triangle<kLower, &at::cpu::tril>);
  aten.impl("triu", &triangle<kUpper, &at::cpu::triu>);
  aten.impl("reflection_pad1d", &pad<kReflect, 1, &at::cpu::reflection_pad1d>);
  aten.impl("reflection_pad2d", &pad<kReflect, 2, &at::cpu::reflection_pad2d>);
  aten.impl("reflection_pad3d", &pad<kReflect, 3, &at::cpu::reflection_pad3d>);
  aten.impl("replication_pad1d", &pad<kReplicate, 1, &at::cpu::replication_pad1d>);
  aten.impl("replication_pad2d", &pad<kReplicate, 2, &at::cpu::replication_pad2d>);
  aten.impl("replication_pad3d", &pad<kReplicate, 3, &at::cpu::replication_pad3d>);
  aten.impl("pixel_shuffle", &shuffle<kShuffle, &at::cpu::pixel_shuffle>);
  aten.impl("pixel_unshuffle", &shuffle<kUnshuffle, &at::cpu::pixel_unshuffle>);
  aten.impl("im2col", TORCH_FN(unfold));
});

}  // namespace
}  // namespace cliffless::adapter
