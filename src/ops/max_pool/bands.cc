// For adaptive windows, which are large and uneven. A band of rows is first reduced to one row,
// with lanes along its memory. Few elements are then left for the other axis.
#include <cmath>

#include "core/element.h"
#include "core/parallel.h"
#include "engines/move/stage.h"
#include "ops/max_pool/problem.h"
#include "simd/machine.h"
#include "simd/per_target.h"

CLIFFLESS_BEGIN_TARGET
namespace {

using max_pooling::Axis;

// The first of equal values wins, and the last NaN.
template <class T>
HWY_INLINE void reduce_rows(T* best, T* where, const T* rows, int64_t count, int64_t width) {
  const auto columns = [&]<int kVectors>(int64_t i, auto lanes) CLIFFLESS_BODY {
    Vec<T> top[kVectors], at[kVectors];
    CLIFFLESS_UNROLL
    for (int v = 0; v < kVectors; ++v) top[v] = splat<T>(-INFINITY), at[v] = zeros<T>();
    Vec<T> index = zeros<T>();
    for (int64_t row = 0; row < count; ++row, index = index + splat<T>(1)) {
      CLIFFLESS_UNROLL
      for (int v = 0; v < kVectors; ++v) {
        const Vec<T> x = lanes.load(rows + row * width + i + v * kLanes<T>);
        const Mask<T> wins = hn::Or(x > top[v], hn::IsNaN(x));
        top[v] = hn::IfThenElse(wins, x, top[v]), at[v] = hn::IfThenElse(wins, index, at[v]);
      }
    }
    CLIFFLESS_UNROLL
    for (int v = 0; v < kVectors; ++v)
      store(top[v], best + i + v * kLanes<T>), store(at[v], where + i + v * kLanes<T>);
  };
  int64_t i = 0;
  for (; i + 4 * kLanes<T> <= width; i += 4 * kLanes<T>)
    columns.template operator()<4>(i, Whole<T>());
  for (; i < width; i += kLanes<T>) columns.template operator()<1>(i, Partial<T>(width - i));
}

template <class T>
void pool_bands(const MaxPoolProblem& p, int workers) {
  const int first = p.input.stride[2] >= p.input.stride[3] ? 2 : 3, second = 5 - first;
  const Axis across{.inputs = p.input.size[first], .adaptive_outputs = p.output.size[first]};
  const Axis along{.inputs = p.input.size[second], .adaptive_outputs = p.output.size[second]};
  const bool pixels = p.input.size[1] > 1 && fastest_dim(p.input) == 1;
  const Split channels{p.input.size[1], pixels ? std::min<int64_t>(p.input.size[1], 64) : 1};
  const int64_t step[] = {first == 2 ? p.input.size[3] : 1, first == 2 ? 1 : p.input.size[3]};
  const int64_t bands = across.adaptive_outputs, widest = along.inputs * channels.step;
  std::vector<Range> windows;
  for (int64_t i = 0; i < along.adaptive_outputs; ++i)
    windows.push_back({along.start(i), along.inside(i).count});
  parallel(p.input.size[0] * channels.pieces() * bands, workers, [&](Tasks& tasks) {
    Stage stage(kDTypeOf<T>, (across.inputs / bands + 2) * widest);
    const Workspace<T> best(widest + kLanes<T>), where(widest + kLanes<T>);
    for (int64_t task = 0; tasks.next(task);) {
      const int64_t band = Split{bands, 1}.take(task).first, top = across.start(band),
                    rows = across.inside(band).count;
      const Range some = channels.take(task);
      const auto part = [&](const View& view, int64_t row, int64_t count) {
        return View{view.as<char>() + (task * view.stride[0] + some.first * view.stride[1] +
                                       row * view.stride[first]) *
                                          size_of(view.dtype),
                    view.dtype,
                    3,
                    {count, view.size[second], some.count},
                    {view.stride[first], view.stride[second], view.stride[1]}};
      };
      reduce_rows(best.data(), where.data(),
                  static_cast<const T*>(stage.fetch(part(p.input, top, rows))), rows,
                  along.inputs * some.count);
      const View output = part(p.output, band, 1), indices = part(p.indices, band, 1);
      for (int64_t i = 0; i < std::ssize(windows); ++i) {
        for (int64_t c = 0; c < some.count; ++c) {
          const auto [begin, count] = windows[i];
          T peak = -INFINITY;
          bool has_nan = false;
          for (int64_t x = begin; x < begin + count; ++x)
            peak = std::max(peak, best[x * some.count + c]),
            has_nan |= std::isnan(best[x * some.count + c]);
          int64_t found = has_nan ? 0 : INT64_MAX;
          for (int64_t x = begin; x < begin + count; ++x) {
            const T value = best[x * some.count + c];
            const int64_t index =
                (top + static_cast<int64_t>(where[x * some.count + c])) * step[0] + x * step[1];
            if (has_nan && std::isnan(value)) found = std::max(found, index);
            if (!has_nan) found = std::min(found, value == peak ? index : INT64_MAX);
          }
          write(output, i * output.stride[1] + c * output.stride[2], has_nan ? NAN : peak);
          indices.as<int64_t>()[i * indices.stride[1] + c * indices.stride[2]] = found;
        }
      }
    }
  });
}

}  // namespace

void pool_adaptively(const MaxPoolProblem& p, int workers) {
  p.input.dtype == DType::kFloat64 ? pool_bands<double>(p, workers) : pool_bands<float>(p, workers);
}

CLIFFLESS_END_TARGET

#if HWY_ONCE
namespace cliffless::max_pooling {
namespace {

double band_seconds(const MaxPoolProblem& p) {
  const double rows = real(p.output.size[2]) / real(p.input.size[2]);
  return memory_seconds(bytes_of(p.input)) +
         (real(p.input.elements()) * (0.4 + 5 * rows) + 10 * real(p.output.elements())) * kCycle;
}

}  // namespace

Algorithm<MaxPoolProblem> bands() {
  return {"bands",
          [](const MaxPoolProblem& p) -> Refusal {
            if (!p.adaptive || p.input.rank != 4)
              return "it is for adaptive windows in two dimensions";
            const int64_t bands = std::min(p.output.size[2], p.output.size[3]);
            const int64_t channels =
                fastest_dim(p.input) == 1 ? std::min<int64_t>(p.input.size[1], 64) : 1;
            const bool is_staged = is_half(p.input.dtype) || !is_contiguous(p.input);
            if (is_staged && plane_of(p.input) / bands * channels > 1 << 20)
              return "a band is too large to stage";
            return std::max(p.input.size[2], p.input.size[3]) >= 1 << 24
                       ? "a float cannot number the rows"
                       : nullptr;
          },
          [](const MaxPoolProblem& p) { return 2e-6 + threaded(band_seconds(p)); },
          [](const MaxPoolProblem& p) {
            CLIFFLESS_DISPATCH(pool_adaptively, p, workers_for(band_seconds(p)));
          }};
}

}  // namespace cliffless::max_pooling
#endif
