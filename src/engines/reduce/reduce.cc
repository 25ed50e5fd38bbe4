#include "engines/reduce/reduce.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include "core/element.h"
#include "core/parallel.h"
#include "engines/move/stage.h"
#include "simd/machine.h"

namespace cliffless::reduce {
namespace {

constexpr int64_t kWidest = 16;  // the lanes of any vector
constexpr int64_t kStageBytes = 32 << 10;

// How the input is cut into blocks: a tile of the results, by a tile of the reduced dimensions.
struct Plan {
  View kept, reduced;
  View positions;  // its offsets are the indices of the reduced elements
  bool along;      // whether lanes run along the reduced elements, or across the results
  bool in_place;   // whether kernels can read the input where it lies
  int64_t most_results, most_values;

  explicit Plan(const Job& job)
      : kept(first_of(job.input, job.dims)),
        reduced(first_of(job.input, ~job.dims)),
        positions(contiguous_like(reduced, nullptr, DType::kUInt8)) {
    const LoopNest<1> outer({&kept}), inner({&reduced});
    const auto dense_run = [](const LoopNest<1>& nest) {
      return nest.loops[0].stride[0] == 1 ? nest.loops[0].size : 1;
    };
    const int64_t results = kept.elements(), values = reduced.elements();
    along = dense_run(inner) >= kWidest ||
            (dense_run(outer) < kWidest && values > results && values >= kWidest);
    const int64_t run = dense_run(along ? inner : outer);
    in_place =
        job.input.dtype == job.kernels.stored && (run >= 256 || run == (along ? values : results));
    const int64_t room = kStageBytes / size_of(job.kernels.stored);
    if (along) {
      // Results that lie side by side are taken together, since they share cache lines.
      most_values = std::min(values, room / std::min(dense_run(outer), kWidest));
      most_results = in_place ? std::max(room / most_values, kWidest) : room / most_values;
    } else {
      const int64_t rows = std::min<int64_t>(values, in_place ? 8 : 16);
      most_results = std::min({results, kMostLanes, in_place ? run : room / rows});
      // A lane's own sum is a plain one, so it stays short.
      most_values = std::clamp<int64_t>(room / most_results, rows, 64);
    }
    most_results = std::min(most_results, kMostLanes);
  }
};

// Two views of one block's corner become the block, with the dimensions of `outer` first.
View joined(const View& outer, const View& inner, void* data) {
  View block{data, outer.dtype};
  for (const View* part : {&outer, &inner}) {
    for (int dim = 0; dim < part->rank; ++dim) {
      if (part->size[dim] == 1) continue;
      block.size[block.rank] = part->size[dim];
      block.stride[block.rank++] = part->stride[dim];
    }
  }
  return block.present() ? block : View::contiguous(data, outer.dtype, {1});
}

// Orders the dimensions of both as those of the positions are, so that ties go to the first.
void order_by_position(View& values, View& positions) {
  for (int i = 1; i < values.rank; ++i) {
    for (int j = i; j > 0 && positions.stride[j] > positions.stride[j - 1]; --j) {
      for (Extents* each : {&values.size, &values.stride, &positions.size, &positions.stride})
        std::swap((*each)[j], (*each)[j - 1]);
    }
  }
}

// One thread's work.
class Worker {
 public:
  Worker(const Job& job, const Plan& plan, const Tiles& chunks)
      : job_(job),
        plan_(plan),
        chunks_(chunks),
        dtype_(job.kernels.dtype),
        values_(job.kernels.stored, plan.most_results * plan.most_values),
        first_(dtype_, kMostLanes),
        results_{stage_of_result(job.kernels.counts), stage_of_result(job.kernels.is_indexed)} {}

  static int64_t bytes_of_states(const Kernels& kernels) {
    return kernels.fields * kMostLanes * size_of(kernels.dtype);
  }

  // The states of a tile of results over some chunks. They last until the next call.
  void* fold(const Kernels& kernels, const View& kept, Range chunks, const void* centers) {
    const int64_t bytes = bytes_of_states(kernels);
    char* const stack = static_cast<char*>(
        stack_.reserve(bytes * (65 - std::countl_zero(static_cast<uint64_t>(chunks.count)))));
    int64_t depth = 0;
    for (int64_t done = 1; done <= chunks.count; ++done) {
      compute(kernels, kept, chunks_[chunks.first + done - 1], centers, stack + bytes * depth++);
      // As a binary counter carries, states of equally many chunks merge.
      int merges = std::countr_zero(static_cast<uint64_t>(done));
      for (; depth > 1 && (merges-- > 0 || done == chunks.count); --depth)
        kernels.merge(stack + bytes * (depth - 2), stack + bytes * (depth - 1), kept.elements());
    }
    return stack;
  }

  void start_centers(const View& kept, void* centers) {
    std::memcpy(centers, first_.fetch(kept), kept.elements() * size_of(dtype_));
  }

  // The states are those of job.center.
  void move_centers(const View& kept, const void* states, void* centers) {
    job_.center.finish(states, whole(kept, centers), {centers, nullptr});
  }

  void finish(const Tiles::Tile& tile, const void* states, const void* centers) {
    const View first = tile.of(1), second = tile.of(2);
    job_.kernels.finish(states, whole(tile.of(0), centers),
                        {results_[0].target(first), results_[1].target(second)});
    results_[0].put(first);
    results_[1].put(second);
  }

 private:
  Stage stage_of_result(bool is_integer) const {
    return {!is_integer            ? dtype_
            : size_of(dtype_) == 4 ? DType::kInt32
                                   : DType::kInt64,
            kMostLanes};
  }

  Block whole(const View& kept, const void* centers) const {
    return {nullptr, 0, kept.elements(), plan_.reduced.elements(), 0, centers, job_.parameter};
  }

  void compute(const Kernels& kernels, const View& kept, const Tiles::Tile& chunk,
               const void* centers, void* states) {
    View values = chunk.of(0), positions = chunk.of(1);
    if (kernels.is_indexed) order_by_position(values, positions);
    Block block = whole(kept, centers);
    block.count = chunk.elements();
    const bool consecutive = is_contiguous(positions);
    const int64_t first = chunk.offset(1);
    block.first = consecutive ? first : 0;

    const bool along = plan_.along && block.count >= kWidest;
    const View rows = merged(along ? kept : values), row = along ? values : kept;
    void* const corner = kept.shifted(chunk.offset(0)).data;
    if (kept.dtype == kernels.stored && rows.rank == 1 && is_contiguous(row)) {
      block.data = corner;
      block.pitch = rows.stride[0];
    } else {
      block.data = values_.fetch(joined(rows, row, corner));
      block.pitch = row.elements();
    }
    (along ? kernels.along : kernels.across)(block, states);

    if (!kernels.is_indexed || consecutive) return;
    with_word(dtype_, [&]<class Word>(Word) {
      Word* const indices = static_cast<Word*>(states) + kMostLanes;
      for (int64_t i = 0; i < block.results; ++i)
        indices[i] =
            static_cast<Word>(first + offset_of(positions, static_cast<int64_t>(indices[i])));
    });
  }

  const Job& job_;
  const Plan& plan_;
  const Tiles& chunks_;
  const DType dtype_;
  Stage values_, first_;
  std::array<Stage, 2> results_;
  Scratch stack_;
};

}  // namespace

View first_of(const View& view, uint32_t dims) {
  View first = view;
  for (int dim = 0; dim < view.rank; ++dim)
    first.size[dim] = (dims >> dim & 1) != 0 ? 1 : view.size[dim];
  return first;
}

double seconds(const Job& job) {
  const Plan plan(job);
  const double passes = job.center.fields > 0 ? 2 : 1;
  const double cycles =
      passes * real(job.input.elements()) * (job.cycles + (plan.in_place ? 0 : 0.4)) +
      real(plan.kept.elements()) * (plan.along ? 4 : 0.3);
  return cycles * kCycle +
         memory_seconds(bytes_of(job.input) + bytes_of(job.results[0]) + bytes_of(job.results[1]));
}

void run(const Job& job) {
  const Plan plan(job);
  const int workers = workers_for(seconds(job));
  const Tiles tiles({&plan.kept, &job.results[0], &job.results[1]}, plan.most_results, 1);
  const Tiles chunks({&plan.reduced, &plan.positions}, plan.most_values, 1);
  const bool two_passes = job.center.fields > 0;
  const int64_t center_bytes =
      job.kernels.is_centered ? kMostLanes * size_of(job.kernels.dtype) : 0;
  // With too few tiles for the workers, each tile's chunks are shared out as well.
  const bool enough = tiles.count() >= 8 * int64_t{workers} || tiles.count() % workers == 0;
  const Split parts = Split::into(chunks.count(), enough ? 1 : workers);

  if (parts.pieces() == 1) {
    return parallel(tiles.count(), workers, [&](Tasks& tasks) {
      Worker worker(job, plan, chunks);
      const Workspace<char> centers(center_bytes);
      for (int64_t task = 0; tasks.next(task);) {
        const Tiles::Tile tile = tiles[task];
        const View kept = tile.of(0);
        if (job.kernels.is_centered) worker.start_centers(kept, centers.data());
        if (two_passes)
          worker.move_centers(kept, worker.fold(job.center, kept, parts[0], centers.data()),
                              centers.data());
        worker.finish(tile, worker.fold(job.kernels, kept, parts[0], centers.data()),
                      centers.data());
      }
    });
  }

  const Workspace<char> centers(tiles.count() * center_bytes);
  const auto centers_of = [&](int64_t tile) { return centers.data() + tile * center_bytes; };
  const auto pass = [&](const Kernels& kernels, FunctionRef<void(int64_t, const void*)> use) {
    const int64_t bytes = Worker::bytes_of_states(kernels), count = parts.pieces();
    const Workspace<char> states(tiles.count() * count * bytes);
    parallel(tiles.count() * count, workers, [&](Tasks& tasks) {
      Worker worker(job, plan, chunks);
      for (int64_t task = 0; tasks.next(task);) {
        const int64_t tile = task % tiles.count(), part = task / tiles.count();
        std::memcpy(&states[(tile * count + part) * bytes],
                    worker.fold(kernels, tiles[tile].of(0), parts[part], centers_of(tile)), bytes);
      }
    });
    for (int64_t tile = 0; tile < tiles.count(); ++tile) {
      char* const own = &states[tile * count * bytes];
      for (int64_t part = 1; part < count; ++part)
        kernels.merge(own, own + part * bytes, tiles[tile].elements());
      use(tile, own);
    }
  };
  Worker worker(job, plan, chunks);
  for (int64_t tile = 0; job.kernels.is_centered && tile < tiles.count(); ++tile)
    worker.start_centers(tiles[tile].of(0), centers_of(tile));
  const auto move_centers = [&](int64_t tile, const void* states) {
    worker.move_centers(tiles[tile].of(0), states, centers_of(tile));
  };
  if (two_passes) pass(job.center, move_centers);
  pass(job.kernels, [&](int64_t tile, const void* states) {
    worker.finish(tiles[tile], states, centers_of(tile));
  });
}

}  // namespace cliffless::reduce
