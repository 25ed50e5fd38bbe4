// A block of queries meets one block of keys after the other. The softmax is kept relative to the
// largest score so far, so no more than one panel's scores are ever stored.
#include "core/parallel.h"
#include "ops/attention/blocks-inl.h"
#include "simd/machine.h"

CLIFFLESS_BEGIN_TARGET
namespace {

using attending::rows_of;

template <class T>
class Attender {
 public:
  Attender(const AttentionProblem& problem, int64_t queries)
      : p_(problem),
        queries_(queries, p_.width()),
        outputs_(queries, p_.value_width()),
        peaks_(queries, 1),
        totals_(queries, 1),
        scores_(1, kBlockKeys),
        keys_(p_.width()),
        values_(p_.value_width()),
        masks_(p_, queries) {}

  void attend(int64_t batch, int64_t head, Range queries) {
    queries_.read(rows_of(p_.query, batch, head, queries));
    queries_.scale(queries.count, static_cast<T>(p_.scale));
    outputs_.fill(queries.count, 0), peaks_.fill(queries.count, -INFINITY),
        totals_.fill(queries.count, 0);
    const Split blocks{p_.causal ? std::min(p_.keys(), queries.end()) : p_.keys(), kBlockKeys};
    for (int64_t block = 0; block < blocks.pieces(); ++block) {
      const Range seen = masks_.fetch(batch, head, queries, blocks[block]);
      if (seen.count == 0) continue;
      const Scalars<T> keys = keys_.fetch(rows_of(p_.key, batch, head / p_.group(), seen));
      const Scalars<T> values = values_.fetch(rows_of(p_.value, batch, head / p_.group(), seen));
      for (int64_t panel = 0; panel < queries.count; panel += kPanel<T>) {
        if (const int64_t count = masks_.keys_of(panel); count > 0)
          take_in(keys, values, count, panel);
      }
    }
    for (int64_t panel = 0; panel < queries.count; panel += kPanel<T>) finish(panel);
    outputs_.write(rows_of(p_.output, batch, head, queries));
    peaks_.write(rows_of(p_.logsumexp, batch, head, queries));
  }

 private:
  static constexpr int kN = kLanes<T>;

  static HWY_INLINE Vec<T> finite(Vec<T> peak) {
    return hn::IfThenZeroElse(peak == splat<T>(-INFINITY), peak);
  }

  HWY_NOINLINE void take_in(Scalars<T> keys, Scalars<T> values, int64_t count,
                            int64_t panel) const {
    T *const scores = scores_.at(0), *const outputs = outputs_.at(panel);
    multiply_panel(keys, queries_.at(panel), kPanel<T>, count, p_.width(),
                   [=](int64_t key, int v, Vec<T> sum)
                       CLIFFLESS_BODY { store(sum, scores + key * kPanel<T> + v * kN); });
    masks_.apply(scores, kPanel<T>, panel);
    T shrinking[kPanel<T>];
    weigh(count, panel, shrinking);
    if (const T* const kept = masks_.kept(panel)) {
      for (int64_t i = 0; i < count * kPanel<T>; i += kN)
        store(load(scores + i) * load(kept + i), scores + i);
    }
    multiply_panel(values.transposed(), scores, kPanel<T>, p_.value_width(), count,
                   [&](int64_t i, int v, Vec<T> sum) CLIFFLESS_BODY {
                     T* const at = outputs + i * kPanel<T> + v * kN;
                     store(hn::MulAdd(load(at), load(shrinking + v * kN), sum), at);
                   });
  }

  // Turns scores into weights, and gives the factors by which the earlier weights shrink.
  HWY_NOINLINE void weigh(int64_t count, int64_t panel, T* shrinking) const {
    T *const scores = scores_.at(0), *const end = scores + count * kPanel<T>;
    T *const peaks = peaks_.at(panel), *const totals = totals_.at(panel);
    Vec<T> peak[2] = {load(peaks), load(peaks + kN)}, sum[2] = {zeros<T>(), zeros<T>()};
    for (const T* row = scores; row < end; row += kPanel<T>)
      peak[0] = hn::Max(peak[0], load(row)), peak[1] = hn::Max(peak[1], load(row + kN));
    const Vec<T> level[2] = {finite(peak[0]), finite(peak[1])};
    for (T* row = scores; row < end; row += kPanel<T>) {
      const Vec<T> low = exponential_of_negative(load(row) - level[0]),
                   high = exponential_of_negative(load(row + kN) - level[1]);
      store(low, row), store(high, row + kN);
      sum[0] = sum[0] + low, sum[1] = sum[1] + high;
    }
    CLIFFLESS_UNROLL
    for (int v = 0; v < 2; ++v) {
      const Vec<T> factor = exponential_of_negative(load(peaks + v * kN) - level[v]);
      store(factor, shrinking + v * kN);
      store(hn::MulAdd(load(totals + v * kN), factor, sum[v]), totals + v * kN);
      store(peak[v], peaks + v * kN);
    }
  }

  // The peaks become the logsumexp.
  void finish(int64_t panel) const {
    for (int lane = 0; lane < kPanel<T>; lane += kN) {
      Vec<T> total = load(totals_.at(panel) + lane);
      total = hn::IfThenElse(total == zeros<T>(), splat<T>(1), total);
      store(finite(load(peaks_.at(panel) + lane)) + logarithm(total), peaks_.at(panel) + lane);
      total = total / splat(static_cast<T>(p_.kept_scale));
      T* at = outputs_.at(panel) + lane;
      for (int64_t i = p_.value_width(); i > 0; --i, at += kPanel<T>) store(load(at) / total, at);
    }
  }

  const AttentionProblem& p_;
  const Panels<T> queries_, outputs_, peaks_, totals_, scores_;
  const StagedRows<T> keys_, values_;
  BlockMasks<T> masks_;
};

template <class T>
void attend_as(const AttentionProblem& p, int workers) {
  const Split blocks = query_blocks(p, workers);
  const int64_t heads = p.query.size[1];
  parallel(p.query.size[0] * heads * blocks.pieces(), workers, [&](Tasks& tasks) HWY_ATTR {
    Attender<T> attender(p, blocks.step);
    for (int64_t task = 0; tasks.next(task);) {
      const Range queries = blocks.take(task);
      attender.attend(task / heads, task % heads, queries);
    }
  });
}

}  // namespace

void attend_in_tiles(const AttentionProblem& p, int workers) {
  p.query.dtype == DType::kFloat64 ? attend_as<double>(p, workers) : attend_as<float>(p, workers);
}

CLIFFLESS_END_TARGET

#if HWY_ONCE
namespace cliffless::attending {
namespace {

double core_seconds(const AttentionProblem& p) {
  const DType dtype = compute_dtype(p.query.dtype);
  const double waste = real(round_up(p.queries(), 2 * machine().lanes(dtype))) / real(p.queries());
  return multiply_add_seconds(
             scores_of(p) * waste * (1.15 * real(p.width() + p.value_width()) + 20), dtype) +
         real(p.query.size[0] * p.query.size[1]) * 6e-7 +
         real(p.query.elements() + p.output.elements()) * kCycle;
}

}  // namespace

Algorithm<AttentionProblem> tiled() {
  return {"tiled", &accept_all<AttentionProblem>,
          [](const AttentionProblem& p) { return 1e-6 + threaded(core_seconds(p)); },
          [](const AttentionProblem& p) {
            CLIFFLESS_DISPATCH(attend_in_tiles, p, workers_for(core_seconds(p)));
          }};
}

}  // namespace cliffless::attending
#endif
