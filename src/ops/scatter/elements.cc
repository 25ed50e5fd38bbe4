// For indices that name single elements. It walks the source in the order of its memory, and each
// thread has whole lines of the output to itself. No vector can do this, as two lanes may collide.
#include <cmath>

#include "core/element.h"
#include "core/layout.h"
#include "core/parallel.h"
#include "engines/move/cast.h"
#include "engines/move/indices.h"
#include "ops/scatter/problem.h"
#include "simd/machine.h"

namespace cliffless::scattering {
namespace {

template <class T, class Index, class Combine>
void walk(const ScatterProblem& p, const View& source, const View& indices, const View& origins,
          bool wraps, Combine combine) {
  const LoopNest<3> nest({&source, &indices, &origins});
  const auto [count, step] = nest.loops[0];
  const int64_t size = p.output.size[p.dim], pitch = p.output.stride[p.dim];
  for (int64_t row = 0, rows = nest.iterations(1); row < rows; ++row) {
    const auto at = nest.offsets(1, row);
    const T* from = source.as<T>() + at[0];
    const Index* index = indices.as<Index>() + at[1];
    T* to = origins.as<T>() + at[2];
    if (step == LoopNest<3>::Offsets{1, 1, 0} && pitch == 1 && !wraps) {
#pragma GCC unroll 8
      for (int64_t i = 0; i < count; ++i) to[index[i]] = combine(to[index[i]], from[i]);
      continue;
    }
    for (int64_t i = 0; i < count; ++i, from += step[0], index += step[1], to += step[2]) {
      T& place = to[(*index + (*index < 0 ? size : 0)) * pitch];
      place = combine(place, *from);
    }
  }
}

template <class T>
void combine_elements(const ScatterProblem& p, const View& source, const View& indices,
                      const View& origins, bool wraps) {
  using enum ScatterProblem::Function;
  // Integers wrap around.
  using Number = std::conditional_t<std::is_integral_v<T>, uint64_t, T>;
  const auto each = [&](auto combine) {
    indices.dtype == DType::kInt64 ? walk<T, int64_t>(p, source, indices, origins, wraps, combine)
                                   : walk<T, int32_t>(p, source, indices, origins, wraps, combine);
  };
  // Any of the values will do as the start of an extreme.
  if (p.function == kAssign || !p.includes_initial) {
    const bool is_total = p.function == kSum || p.function == kProduct;
    each([is_total, neutral = T(p.function == kProduct ? 1 : 0)](T /*a*/, T b) {
      return is_total ? neutral : b;
    });
  }
  if (p.function == kSum) each([](T a, T b) { return static_cast<T>(Number(a) + Number(b)); });
  if (p.function == kProduct) each([](T a, T b) { return static_cast<T>(Number(a) * Number(b)); });
  if (p.function == kMax) each([](T a, T b) { return std::isnan(b) ? b : std::max(a, b); });
  if (p.function == kMin) each([](T a, T b) { return std::isnan(b) ? b : std::min(a, b); });
}

double core_seconds(const ScatterProblem& p) {
  const int along = fastest_dim(p.source);
  const double cycles = along != fastest_dim(p.output) ? 5 : along == p.dim ? 1.1 : 3;
  return real(p.source.elements()) * cycles * (p.includes_initial ? 1 : 2) * kCycle +
         memory_seconds(bytes_of(p.source) + bytes_of(p.output) +
                        (name_slices(p.indices, p.dim) ? 0 : bytes_of(p.indices)));
}

// The dimension whose indices threads share out. Its pieces lie far apart in the output.
int shared_dim(const ScatterProblem& p) {
  const auto merit = [&](int dim) {
    const int64_t size = dim == p.dim ? 0 : p.output.size[dim];
    return std::pair(std::min<int64_t>(size, thread_count()), p.output.stride[dim]);
  };
  int best = 0;
  for (int dim = 1; dim < p.output.rank; ++dim) best = merit(dim) > merit(best) ? dim : best;
  return best;
}

// A piece is at least a cache line wide.
Split split_of(const ScatterProblem& p, int dim) {
  const int64_t size = p.source.size[dim];
  if (dim == p.dim) return {size, size};
  return Split::into(size, workers_for(core_seconds(p)), p.output.stride[dim] < 16 ? 16 : 1);
}

void run(const ScatterProblem& p) {
  const bool wraps = check_indices(p.indices, p.output.size[p.dim], p.from_end);
  start_output(p);
  View origins = p.output;
  origins.size[p.dim] = p.source.size[p.dim];
  origins.stride[p.dim] = 0;
  const int dim = shared_dim(p);
  const Split split = split_of(p, dim);
  parallel_each(split.pieces(), static_cast<int>(split.pieces()), [&](int64_t piece) {
    const auto part = [&](const View& view) {
      return view.sliced(dim, split[piece].first, split[piece].count);
    };
    with_type(p.output.dtype, [&]<class T>(T) {
      combine_elements<T>(p, part(p.source), part(p.indices), part(origins), wraps);
    });
  });
}

}  // namespace

Algorithm<ScatterProblem> elements() {
  return {"elements",
          [](const ScatterProblem& p) -> Refusal {
            if (!is_computable(p.output.dtype)) return "the dtype is too narrow to hold the totals";
            return is_plain(p) && p.function != ScatterProblem::kMean
                       ? nullptr
                       : "it has no factors and no mean";
          },
          [](const ScatterProblem& p) {
            return 1e-6 + threaded(starting_seconds(p)) +
                   core_seconds(p) / real(split_of(p, shared_dim(p)).pieces());
          },
          &run};
}

}  // namespace cliffless::scattering
