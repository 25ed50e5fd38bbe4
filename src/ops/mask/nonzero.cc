// Lists a chunk's positions from its bits, then splits them into coordinates a dimension at a time.
#include "core/parallel.h"
#include "engines/move/copy.h"
#include "ops/mask/bits.h"
#include "ops/mask/problem.h"
#include "simd/machine.h"
#include "simd/per_target.h"

CLIFFLESS_BEGIN_TARGET
namespace {

using masking::MaskBits;

// Steps that start at index `start` of a dimension become steps in the next one, and `rest` is how
// far they move in this one.
void carry(int32_t* steps, int32_t* rest, int64_t count, int64_t start, int64_t size) {
  // No step passes a long dimension's end twice, so its last stretch stands in for it. That keeps
  // the division exact in float32.
  const int64_t stretch = std::min(size, MaskBits::kChunk);
  const auto lead = static_cast<float>(std::max<int64_t>(stretch - (size - start), 0));
  const Vec<float> inverse = splat(1 / static_cast<float>(stretch));
  for (int64_t i = 0; i < count; i += kLanes<int32_t>) {
    const Vec<int32_t> step = load(steps + i);
    const Vec<int32_t> wraps = hn::ConvertTo(
        Tag<int32_t>(), (hn::ConvertTo(Tag<float>(), step) + splat(lead + 0.5F)) * inverse);
    store(step - wraps * splat(static_cast<int32_t>(size)), rest + i);
    store(wraps, steps + i);
  }
}

void write_column(const int32_t* steps, int64_t count, int64_t start, int64_t* to, Stores stores) {
  const auto widened = [&](int64_t i) CLIFFLESS_BODY {
    return hn::PromoteTo(Tag<int64_t>(),
                         hn::LoadU(hn::Rebind<int32_t, Tag<int64_t>>(), steps + i)) +
           splat(start);
  };
  int64_t i = 0;
  if (stores == Stores::kStreaming && count >= 64) {
    for (; reinterpret_cast<uintptr_t>(to + i) % 64 != 0; ++i) to[i] = start + steps[i];
    for (const int64_t end = i + (count - i) / 8 * 8; i < end; i += kLanes<int64_t>) {
      hn::Stream(widened(i), Tag<int64_t>(), to + i);
    }
  }
  for_each_vector<int64_t>(count - i, [&](int64_t j, auto lanes) CLIFFLESS_BODY {
    lanes.store(widened(i + j), to + i + j);
  });
}

}  // namespace

void write_coordinates(const MaskBits& bits, Range chunks, const View& shape, const View& result) {
  HWY_ALIGN int32_t steps[MaskBits::kRoom];
  HWY_ALIGN int32_t rest[MaskBits::kRoom];
  const Stores stores = stores_for(result);
  for (int64_t chunk = chunks.first; chunk < chunks.end(); ++chunk) {
    const auto [first, count] = bits.ranks(chunk);
    if (count == 0) continue;
    bits.list(chunk, steps);
    int64_t start = chunk * MaskBits::kChunk;
    int64_t* const to = result.as<int64_t>() + first;
    for (int dim = shape.rank - 1; dim > 0; start /= shape.size[dim--]) {
      carry(steps, rest, count, start % shape.size[dim], shape.size[dim]);
      write_column(rest, count, start % shape.size[dim], to + dim * result.stride[1], stores);
    }
    write_column(steps, count, start, to, stores);
  }
  if (stores == Stores::kStreaming) finish_streaming();
}

CLIFFLESS_END_TARGET

#if HWY_ONCE
namespace cliffless::masking {
namespace {

double writing_seconds(const View& input, double count) {
  return real(input.elements()) * 0.1 * kCycle +
         memory_seconds(count * input.rank * sizeof(int64_t));
}

void run(const NonzeroProblem& p) {
  const MaskBits bits(p.input);
  const View result = allocate_result(p, bits.count());
  const Split groups{bits.chunks(), 16};
  parallel_each(groups.pieces(), workers_for(writing_seconds(p.input, real(bits.count()))),
                [&](int64_t group) {
                  CLIFFLESS_DISPATCH(write_coordinates, bits, groups[group], p.input, result);
                });
}

}  // namespace

Algorithm<NonzeroProblem> nonzero_bits() {
  return {"bits",
          [](const NonzeroProblem& p) {
            const auto sizes = p.input.size.begin();
            return std::any_of(sizes + 1, sizes + p.input.rank,
                               [](int64_t size) { return size > INT32_MAX; })
                       ? "an inner dimension has 2^31 elements or more"
                       : nullptr;
          },
          [](const NonzeroProblem& p) {
            return 0.4e-6 + threaded(MaskBits::seconds(p.input) +
                                     writing_seconds(p.input, 0.25 * real(p.input.elements())));
          },
          &run};
}

}  // namespace cliffless::masking
#endif
