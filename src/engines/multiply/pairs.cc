#include "engines/multiply/pairs.h"

#include <cstring>

#include "core/element.h"
#include "core/parallel.h"
#include "engines/move/stage.h"
#include "simd/float_math-inl.h"
#include "simd/machine.h"

CLIFFLESS_BEGIN_TARGET
namespace {

// A block. Its columns have a pitch that spreads their rows over the cache's sets.
constexpr int64_t kRows = 128, kColumns = 128, kPitch = 144, kDepth = 64;

// With kAsFloats, the factors and the tile hold the bits of floats, and the sums are integers.
template <bool kAsFloats = false, class T, class Step>
HWY_NOINLINE void pair_block(T* sums, const T* a, const T* b, int64_t rows, int64_t columns,
                             int64_t depth, Step step) {
  constexpr int kTall = 4, kWide = 2, kN = kLanes<T>;
  for (int64_t column = 0; column < columns; column += kWide * kN) {
    for (int64_t row = 0; row < rows; row += kTall) {
      T* const own = sums + row * kPitch + column;
      Vec<T> tile[kTall * kWide];
      CLIFFLESS_UNROLL
      for (int i = 0; i < kTall * kWide; ++i)
        tile[i] = kAsFloats ? zeros<T>() : load(own + i / kWide * kPitch + i % kWide * kN);
      for (int64_t k = 0; k < depth; ++k) {
        CLIFFLESS_UNROLL
        for (int i = 0; i < kTall * kWide; ++i)
          tile[i] = step(tile[i], splat(a[(row + i / kWide) * kDepth + k]),
                         load(b + k * kPitch + column + i % kWide * kN));
      }
      CLIFFLESS_UNROLL
      for (int i = 0; i < kTall * kWide; ++i) {
        T* const at = own + i / kWide * kPitch + i % kWide * kN;
        if constexpr (kAsFloats)
          tile[i] =
              load(at) + hn::ConvertTo(Tag<T>(), hn::BitCast(Tag<hwy::MakeFloat<T>>(), tile[i]));
        store(tile[i], at);
      }
    }
  }
}

template <class T>
HWY_INLINE double largest_size(const T* values, int64_t count) {
  Vec<T> bits = zeros<T>();
  for (int64_t i = 0; i < count; i += kLanes<T>)
    bits = hn::Or(bits, hn::Xor(load(values + i), hn::BroadcastSignBit(load(values + i))));
  return 1 + static_cast<double>(hn::GetLane(hn::MaxOfLanes(Tag<T>(), bits)));
}

// Floats multiply and add in one step, and are exact while no sum outgrows their digits. Returns
// false if one might. It overwrites the factors.
template <class T, class F = hwy::MakeFloat<T>>
HWY_NOINLINE bool multiply_as_floats(T* sums, T* a, T* b, int64_t rows, int64_t columns,
                                     int64_t depth) {
  const int64_t tall = round_up(rows, 4);
  if (largest_size(a, tall * kDepth) * largest_size(b, depth * kPitch) * real(depth) >
      1 / std::numeric_limits<F>::epsilon())
    return false;
  const auto as_floats = [](T* values, int64_t count) HWY_ATTR {
    for (int64_t i = 0; i < count; i += kLanes<T>)
      store(hn::BitCast(Tag<T>(), hn::ConvertTo(Tag<F>(), load(values + i))), values + i);
  };
  as_floats(a, tall * kDepth), as_floats(b, depth * kPitch);
  pair_block<true>(
      sums, a, b, rows, columns, depth, [](Vec<T> sum, Vec<T> x, Vec<T> y) CLIFFLESS_BODY {
        return hn::BitCast(Tag<T>(), hn::MulAdd(hn::BitCast(Tag<F>(), x), hn::BitCast(Tag<F>(), y),
                                                hn::BitCast(Tag<F>(), sum)));
      });
  return true;
}

template <class T, class Step, class Finish>
void pair_all(const pairs::Job& job, Step step, Finish finish) {
  const Split rows = Split::even(job.a.size[1], kRows, 4),
              columns = Split::even(job.b.size[2], kColumns, 32);
  const Split depths{job.a.size[2], std::min(job.a.size[2], kDepth)};
  parallel(job.a.size[0] * rows.pieces() * columns.pieces(), workers_for(pairs::seconds(job)),
           [&](Tasks& tasks) HWY_ATTR {
             const int64_t tall = round_up(rows.step, 4);
             const Workspace<T> a(tall * kDepth), b(kDepth * kPitch), sums(tall * kPitch);
             for (int64_t task = 0; tasks.next(task);) {
               const Range across = columns.take(task), down = rows.take(task);
               const auto part = [&](const View& view, Range first, Range second) {
                 return view.sliced(0, task, 1)
                     .sliced(1, first.first, first.count)
                     .sliced(2, second.first, second.count);
               };
               const auto block = [](const Workspace<T>& memory, const View& like, int64_t pitch) {
                 return View{memory.data(), kDTypeOf<T>, 3, like.size, {0, pitch, 1}};
               };
               const View output = part(job.output, down, across);
               std::memset(sums.data(), 0, tall * kPitch * sizeof(T));
               if (job.start.present())
                 convert(block(sums, output, kPitch), part(job.start, down, across), 1);
               for (int64_t i = 0; i < depths.pieces(); ++i) {
                 const View left = part(job.a, down, depths[i]),
                            right = part(job.b, depths[i], across);
                 if (down.count < tall || depths[i].count < kDepth)
                   std::memset(a.data(), 0, tall * kDepth * sizeof(T));
                 std::memset(b.data(), 0, depths[i].count * kPitch * sizeof(T));
                 convert(block(a, left, kDepth), left, 1);
                 convert(block(b, right, kPitch), right, 1);
                 if constexpr (std::is_integral_v<T>) {
                   if (multiply_as_floats(sums.data(), a.data(), b.data(), down.count, across.count,
                                          depths[i].count))
                     continue;
                 }
                 pair_block(sums.data(), a.data(), b.data(), down.count, across.count,
                            depths[i].count, step);
               }
               for (int64_t row = 0; row < down.count; ++row) {
                 T* const own = &sums[row * kPitch];
                 for (int64_t i = 0; i < across.count; i += kLanes<T>)
                   store(finish(load(own + i)), own + i);
               }
               convert(output, block(sums, output, kPitch), 1);
             }
           });
}

template <class T>
void pair_by_order(const pairs::Job& job) {
  using V = Vec<T>;
  const auto same = [](V sum) CLIFFLESS_BODY { return sum; };
  if constexpr (std::is_integral_v<T>) {
    pair_all<T>(
        job, [](V sum, V x, V y) CLIFFLESS_BODY { return sum + times<T>(x, y); }, same);
  } else if (job.order == 0) {
    pair_all<T>(
        job,
        [](V sum, V x, V y) CLIFFLESS_BODY {
          const V gap = hn::Abs(x - y);
          return sum + hn::IfThenElse(gap > zeros<T>(), splat<T>(1), gap);
        },
        same);
  } else if (job.order == 1) {
    pair_all<T>(
        job, [](V sum, V x, V y) CLIFFLESS_BODY { return sum + hn::Abs(x - y); }, same);
  } else if (job.order == 2) {
    pair_all<T>(
        job, [](V sum, V x, V y) CLIFFLESS_BODY { return hn::MulAdd(x - y, x - y, sum); },
        [](V sum) CLIFFLESS_BODY { return hn::Sqrt(sum); });
  } else if (std::isinf(job.order)) {
    pair_all<T>(
        job,
        [](V most, V x, V y)
            CLIFFLESS_BODY { return hn::IfThenElse(hn::Abs(x - y) > most, hn::Abs(x - y), most); },
        same);
  } else if constexpr (std::is_same_v<T, float>) {
    const auto order = static_cast<T>(job.order);
    pair_all<T>(
        job,
        [order](V sum, V x, V y) HWY_ATTR
        __attribute__((noinline)) { return sum + power(hn::Abs(x - y), splat(order)); },
        [order](V sum) CLIFFLESS_BODY { return power(sum, splat(1 / order)); });
  }
}

}  // namespace

void pair_up(const pairs::Job& job) {
  with_widened(job.a.dtype, [&]<class T>(T) { pair_by_order<T>(job); });
}

CLIFFLESS_END_TARGET

#if HWY_ONCE
namespace cliffless::pairs {

double seconds(const Job& job) {
  const DType dtype = widened_dtype(job.a.dtype);
  const int64_t lanes = machine().vector_bytes / size_of(dtype);
  const bool has_powers = is_float(dtype) && job.order != 0 && job.order != 1 && job.order != 2 &&
                          !std::isinf(job.order);
  const double steps = real(job.a.size[0]) * real(round_up(job.a.size[1], 4)) *
                       real(job.a.size[2]) * real(2 * ceil_div(job.b.size[2], 2 * lanes));
  const double blocks = real(job.a.size[0] * ceil_div(job.a.size[2], 64));
  return (steps * (has_powers               ? 40
                   : dtype == DType::kInt64 ? 3
                                            : 1.3) +
          1500 * blocks + 0.5 * real(job.output.elements())) *
             kCycle +
         memory_seconds(bytes_of(job.a) + bytes_of(job.b) + bytes_of(job.output));
}

void run(const Job& job) { CLIFFLESS_DISPATCH(pair_up, job); }

}  // namespace cliffless::pairs
#endif
