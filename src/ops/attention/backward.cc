// Computes each block's weights again from the saved logsumexp. A thread has a head of keys and all
// of its queries to itself, so nothing is summed across threads.
#include "core/parallel.h"
#include "ops/attention/blocks-inl.h"
#include "simd/machine.h"

CLIFFLESS_BEGIN_TARGET
namespace {

using attending::rows_of;

// A matrix whose rows are padded with zeros to whole panels.
template <class T>
class PaddedRows {
 public:
  PaddedRows(int64_t rows, int64_t width)
      : pitch(round_up(width, kPanel<T>)), rows_(rows), memory_(rows * pitch) {
    clear();
  }

  void clear() const { std::fill_n(memory_.data(), rows_ * pitch, T{0}); }
  T* row(int64_t index) const { return &memory_[index * pitch]; }
  View like(const View& other) const {
    return {memory_.data(), kDTypeOf<T>, 2, other.size, {pitch, 1}};
  }

  const int64_t pitch;

 private:
  int64_t rows_;
  Workspace<T> memory_;
};

template <class T>
class Differentiator {
 public:
  Differentiator(const AttentionProblem& problem, const Split& blocks)
      : p_(problem),
        blocks_(blocks),
        pitch_(spread_pitch(round_up(blocks.step, kPanel<T>), kDTypeOf<T>)),
        queries_(blocks.step, p_.width()),
        slopes_(blocks.step, p_.value_width()),
        query_sums_(blocks.step, p_.width()),
        levels_(blocks.step, 1),
        means_(blocks.step, 1),
        query_rows_(blocks.step, p_.width()),
        slope_rows_(blocks.step, p_.value_width()),
        output_rows_(blocks.step, p_.value_width()),
        key_sums_(p_.keys(), p_.width()),
        value_sums_(p_.keys(), p_.value_width()),
        weights_(kBlockKeys * pitch_),
        score_slopes_(kBlockKeys * pitch_),
        keys_(p_.width()),
        values_(p_.value_width()),
        masks_(p_, blocks.step) {}

  void differentiate(int64_t batch, int64_t key_head) {
    for (int64_t head = key_head * p_.group(); head < (key_head + 1) * p_.group(); ++head) {
      for (int64_t block = 0; block < blocks_.pieces(); ++block)
        take_queries(batch, head, blocks_[block]);
    }
    for (const auto& [sums, gradient] :
         {std::pair(&key_sums_, &p_.key_gradient), {&value_sums_, &p_.value_gradient}}) {
      const View rows = rows_of(*gradient, batch, key_head, {0, p_.keys()});
      attending::transfer(rows, sums->like(rows));
      sums->clear();
    }
  }

 private:
  static constexpr int kN = kLanes<T>;

  void take_queries(int64_t batch, int64_t head, Range queries) {
    const auto own = [&](const View& view) { return rows_of(view, batch, head, queries); };
    for (const auto& [rows, view] : {std::pair(&query_rows_, own(p_.query)),
                                     {&slope_rows_, own(p_.output_gradient)},
                                     {&output_rows_, own(p_.output)}})
      attending::transfer(rows->like(view), view);
    queries_.read(query_rows_.like(own(p_.query)));
    queries_.scale(queries.count, static_cast<T>(p_.scale));
    slopes_.read(slope_rows_.like(own(p_.output)));
    levels_.read(own(p_.logsumexp));
    query_sums_.fill(queries.count, 0), means_.fill(queries.count, 0);
    for (int64_t query = 0; query < queries.count; ++query) {
      Vec<T> sum = zeros<T>();
      for (int64_t i = 0; i < p_.value_width(); i += kN)
        sum = hn::MulAdd(load(slope_rows_.row(query) + i), load(output_rows_.row(query) + i), sum);
      *means_.at(query) = sum_of_lanes<T>(sum);
    }
    const Split blocks{p_.causal ? std::min(p_.keys(), queries.end()) : p_.keys(), kBlockKeys};
    for (int64_t block = 0; block < blocks.pieces(); ++block) {
      const Range seen = masks_.fetch(batch, head, queries, blocks[block]);
      if (seen.count == 0) continue;
      const Scalars<T> keys = keys_.fetch(rows_of(p_.key, batch, head / p_.group(), seen));
      const Scalars<T> values = values_.fetch(rows_of(p_.value, batch, head / p_.group(), seen));
      int64_t first = 0;
      while (masks_.keys_of(first) <= 0) first += kPanel<T>;
      for (int64_t panel = first; panel < queries.count; panel += kPanel<T>)
        take_panel(keys, values, seen.count, panel);
      add_product(value_sums_, seen, weights_, slope_rows_, {first, queries.count - first});
      add_product(key_sums_, seen, score_slopes_, query_rows_, {first, queries.count - first});
    }
    query_sums_.write(own(p_.query_gradient));
  }

  // Leaves the panel's weights after dropout, and the gradients of its scaled products.
  HWY_NOINLINE void take_panel(Scalars<T> keys, Scalars<T> values, int64_t all,
                               int64_t panel) const {
    const int64_t count = masks_.keys_of(panel), pitch = pitch_;
    T *const weights = &weights_[panel], *const slopes = &score_slopes_[panel],
             *const sums = query_sums_.at(panel);
    product_into(weights, keys, queries_.at(panel), count, p_.width());
    product_into(slopes, values, slopes_.at(panel), count, p_.value_width());
    masks_.apply(weights, pitch, panel);
    const T* const kept = masks_.kept(panel);
    const Vec<T> scale = splat(static_cast<T>(p_.scale)),
                 kept_scale = splat(static_cast<T>(p_.kept_scale));
    const T* const levels = levels_.at(panel);
    T* const means = means_.at(panel);
    const auto factor_at = [&](int64_t key, int lane) CLIFFLESS_BODY {
      return kept != nullptr ? load(kept + key * kPanel<T> + lane) * kept_scale : kept_scale;
    };
    // With all keys at hand, the mean is taken of the very terms from which it is then subtracted.
    // Where one weight is nearly 1, their rounding errors then cancel.
    for (int lane = 0; lane < kPanel<T> && p_.keys() <= kBlockKeys; lane += kN) {
      Vec<T> total = zeros<T>(), sum = total;
      for (int64_t key = 0; key < count; ++key) {
        const Vec<T> weight =
            exponential_of_negative(load(weights + key * pitch + lane) - load(levels + lane));
        total = total + weight;
        sum = hn::MulAdd(weight, load(slopes + key * pitch + lane) * factor_at(key, lane), sum);
      }
      store(hn::IfThenZeroElse(total == zeros<T>(), sum / total), means + lane);
    }
    for (int64_t key = 0; key < count; ++key) {
      CLIFFLESS_UNROLL
      for (int lane = 0; lane < kPanel<T>; lane += kN) {
        const int64_t at = key * pitch + lane;
        const Vec<T> weight = exponential_of_negative(load(weights + at) - load(levels + lane));
        const Vec<T> factor = factor_at(key, lane);
        store(weight * scale * (in_register<T>(load(slopes + at) * factor) - load(means + lane)),
              slopes + at);
        store(weight * factor, weights + at);
      }
    }
    for (int64_t key = count; key < all; ++key)
      std::fill_n(weights + key * pitch, kPanel<T>, T{0}),
          std::fill_n(slopes + key * pitch, kPanel<T>, T{0});
    add_to(sums, kPanel<T>, keys.transposed(), slopes, pitch, p_.width(), count);
  }

  HWY_NOINLINE void product_into(T* to, Scalars<T> a, const T* panel, int64_t rows,
                                 int64_t depth) const {
    multiply_panel(a, panel, kPanel<T>, rows, depth,
                   [to, pitch = pitch_](int64_t r, int v, Vec<T> sum)
                       CLIFFLESS_BODY { store(sum, to + r * pitch + v * kN); });
  }

  static HWY_NOINLINE void add_to(T* sums, int64_t sums_pitch, Scalars<T> a, const T* panel,
                                  int64_t pitch, int64_t rows, int64_t depth) {
    multiply_panel(a, panel, pitch, rows, depth, [=](int64_t r, int v, Vec<T> sum) CLIFFLESS_BODY {
      T* const at = sums + r * sums_pitch + v * kN;
      store(load(at) + sum, at);
    });
  }

  void add_product(const PaddedRows<T>& sums, Range keys, const Workspace<T>& block,
                   const PaddedRows<T>& rows, Range queries) const {
    for (int64_t i = 0; i < sums.pitch; i += kPanel<T>)
      add_to(sums.row(keys.first) + i, sums.pitch, {&block[queries.first], pitch_, 1},
             rows.row(queries.first) + i, rows.pitch, keys.count, queries.count);
  }

  const AttentionProblem& p_;
  const Split blocks_;
  const int64_t pitch_;  // of a block's weights
  // A slope is a gradient of the output. A mean is its dot product with the output.
  const Panels<T> queries_, slopes_, query_sums_, levels_, means_;
  const PaddedRows<T> query_rows_, slope_rows_, output_rows_, key_sums_, value_sums_;
  const Workspace<T> weights_, score_slopes_;
  const StagedRows<T> keys_, values_;
  BlockMasks<T> masks_;
};

template <class T>
void differentiate_as(const AttentionProblem& p, int workers) {
  const int64_t heads = p.key.size[1];
  parallel(p.key.size[0] * heads, workers, [&](Tasks& tasks) HWY_ATTR {
    Differentiator<T> differentiator(p, Split::even(p.queries(), kBlockQueries * 2 / 3, 32));
    for (int64_t task = 0; tasks.next(task);)
      differentiator.differentiate(task / heads, task % heads);
  });
}

}  // namespace

void differentiate_in_tiles(const AttentionProblem& p, int workers) {
  p.query.dtype == DType::kFloat64 ? differentiate_as<double>(p, workers)
                                   : differentiate_as<float>(p, workers);
}

CLIFFLESS_END_TARGET

#if HWY_ONCE
namespace cliffless::attending {
namespace {

double core_seconds(const AttentionProblem& p) {
  const DType dtype = compute_dtype(p.query.dtype);
  const double waste = real(round_up(p.queries(), 2 * machine().lanes(dtype))) / real(p.queries());
  return multiply_add_seconds(
             scores_of(p) * waste * (1.15 * real(3 * p.width() + 2 * p.value_width()) + 24),
             dtype) +
         real(p.query.size[0] * p.query.size[1]) * 1e-6 +
         2 * real(p.query.elements() + p.output.elements()) * kCycle;
}

}  // namespace

Algorithm<AttentionProblem> tiled_backward() {
  return {"tiled", &accept_all<AttentionProblem>,
          [](const AttentionProblem& p) {
            return 2e-6 + std::max(threaded(core_seconds(p)),
                                   core_seconds(p) / real(p.key.size[0] * p.key.size[1]));
          },
          [](const AttentionProblem& p) {
            CLIFFLESS_DISPATCH(differentiate_in_tiles, p, workers_for(core_seconds(p)));
          }};
}

}  // namespace cliffless::attending
#endif
