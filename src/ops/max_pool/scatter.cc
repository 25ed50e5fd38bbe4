// Clears a few channels of the input's gradient and adds to them while they are in cache. Outputs
// may share an index, so the additions are scalar, and keep their order.
#include "core/element.h"
#include "core/parallel.h"
#include "core/volumes.h"
#include "core/workspace.h"
#include "engines/move/copy.h"
#include "ops/max_pool/problem.h"
#include "simd/machine.h"

namespace cliffless::max_pooling {
namespace {

using namespace volumes;

// The views are planes of one image. `inner` is the dimension that is contiguous.
template <class T>
void add(const View& sums, const View& gradient, const View& indices, int inner) {
  const int outer = 3 - inner;
  const auto pixels = static_cast<uint64_t>(sums.size[2]);
  const int64_t pitch = sums.stride[2];
  const int64_t step = inner == kChannel ? sums.stride[kChannel] : 0;
  // Channels-last sums are cleared just ahead of the additions, since they outgrow the cache.
  int64_t cleared = 0;
  const auto clear_to = [&](int64_t end) {
    end = std::min(end, sums.size[2]);
    fill_zero(sums.sliced(2, cleared, end - cleared));
    cleared = end;
  };
  const int64_t stretch = inner == kChannel ? ceil_div(4096, sums.size[kChannel]) : sums.size[2];
  for (int64_t i = 0; i < gradient.size[outer]; ++i) {
    T* to = sums.as<T>() + (outer == kChannel ? i * sums.stride[kChannel] : 0);
    const T* from = gradient.as<T>() + i * gradient.stride[outer];
    const int64_t* index = indices.as<int64_t>() + i * indices.stride[outer];
    const int64_t from_step = gradient.stride[inner], index_step = indices.stride[inner];
    for (int64_t left = gradient.size[inner]; left > 0;
         --left, to += step, from += from_step, index += index_step) {
      const auto at = static_cast<uint64_t>(*index);
      if (at >= static_cast<uint64_t>(cleared)) [[unlikely]] {
        if (at >= pixels) continue;
        clear_to(*index + stretch);
      }
      to[*index * pitch] += *from;
    }
  }
  clear_to(sums.size[2]);
}

double core_seconds(const MaxPoolProblem& p) {
  return real(p.output.elements()) * 1.5 * kCycle + 0.15e-6 * real(p.input.size[0]) +
         (size_of(p.input.dtype) == 2 ? 3e-6 : 0) +
         memory_seconds(bytes_of(p.input) + bytes_of(p.output) + bytes_of(p.indices));
}

void run(const MaxPoolProblem& problem) {
  const Pooling p(problem);
  const DType dtype = compute_dtype(p.input.dtype);
  const bool interleaved = is_interleaved(p.input);
  const int workers = workers_for(core_seconds(problem));
  const int64_t images = p.input.size[0];
  const Split channels = interleaved
                             ? Split::into(p.input.size[kChannel], ceil_div(workers, images), 16)
                             : Split::even(p.input.size[kChannel], 4096 / p.pixels());
  parallel(images * channels.pieces(), workers, [&](Tasks& tasks) {
    std::array<Scratch, 3> scratch;
    for (int64_t task = 0; tasks.next(task);) {
      const Range block = channels.take(task);
      std::array<View, 3> parts{p.input, p.output, p.indices}, used;
      for (int i = 0; i < 3; ++i) {
        used[i] = parts[i] = part_of(parts[i], task, block);
        const DType wanted = i == 2 ? DType::kInt64 : dtype;
        const bool lies_well = is_interleaved(parts[i]) == interleaved || block.count == 1;
        if (parts[i].dtype == wanted && as_planes(parts[i]).present() && lies_well) continue;
        used[i] = laid_out(parts[i], interleaved ? kInterleaved : kPlanar,
                           scratch[i].reserve(parts[i].elements() * size_of(wanted)), wanted);
        if (i > 0) copy(used[i], parts[i]);
      }
      (dtype == DType::kFloat64 ? &add<double>
                                : &add<float>)(as_planes(used[0]), as_planes(used[1]),
                                               as_planes(used[2]), interleaved ? kChannel : 2);
      if (used[0].data != parts[0].data) copy(parts[0], used[0]);
    }
  });
}

}  // namespace

Algorithm<MaxPoolProblem> scatter() {
  return {"scatter", &accept_all<MaxPoolProblem>,
          [](const MaxPoolProblem& p) { return 1e-6 + threaded(core_seconds(p)); }, &run};
}

}  // namespace cliffless::max_pooling
