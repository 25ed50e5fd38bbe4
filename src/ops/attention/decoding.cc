// A few queries against a long cache. Lanes run along the width, and all queries that share a head
// of keys meet each key while it is in L1, so the cache is read once. Threads take stretches of it.
#include "core/parallel.h"
#include "ops/attention/blocks-inl.h"
#include "simd/machine.h"

CLIFFLESS_BEGIN_TARGET
namespace {

using attending::rows_of;

// Of one stretch, for each query: the largest score, the sum of the weights, and the weighted
// values.
template <class T>
struct Stretches {
  Split keys;
  int64_t rows, pitch;
  Workspace<T> memory;

  T* of(int64_t head, int64_t stretch, int64_t row) const {
    return &memory[((head * keys.pieces() + stretch) * rows + row) * pitch];
  }
  int64_t peak() const { return pitch - 2; }
  int64_t total() const { return pitch - 1; }
};

template <class T>
class Decoder {
 public:
  Decoder(const AttentionProblem& problem, const Stretches<T>& stretches)
      : p_(problem),
        stretches_(stretches),
        rows_(stretches.rows),
        pitch_(round_up(stretches.keys.step, kN)),
        queries_(rows_ * p_.width()),
        scores_(rows_ * pitch_),
        mask_(p_.mask.present() ? pitch_ : 0),
        staged_(kChunk * std::max(p_.width(), p_.value_width())) {}

  // `head` counts through the batch too.
  void decode(int64_t head, int64_t stretch) {
    const int64_t batch = head / p_.key.size[1], key_head = head % p_.key.size[1],
                  first_head = key_head * p_.group();
    const Range keys = stretches_.keys[stretch];
    const View queries = p_.query.sliced(0, batch, 1).sliced(1, first_head, p_.group());
    attending::transfer(contiguous_like(queries, queries_.data(), kDTypeOf<T>), queries);
    each_chunk(rows_of(p_.key, batch, key_head, keys),
               [&](const T* from, int64_t pitch, Range chunk)
                   HWY_ATTR { score(from, pitch, chunk); });
    for (int64_t row = 0; row < rows_; ++row) {
      if (p_.mask.present()) {
        const View mask =
            rows_of(p_.mask, batch, first_head + row / p_.queries(), {row % p_.queries(), 1})
                .sliced(1, keys.first, keys.count);
        attending::transfer(contiguous_like(mask, mask_.data(), kDTypeOf<T>), mask);
      }
      weigh(&scores_[row * pitch_], keys.count, stretches_.of(head, stretch, row));
    }
    each_chunk(rows_of(p_.value, batch, key_head, keys),
               [&](const T* from, int64_t pitch, Range chunk)
                   HWY_ATTR { add_values(from, pitch, chunk, stretches_.of(head, stretch, 0)); });
  }

 private:
  static constexpr int kN = kLanes<T>;
  static constexpr int64_t kChunk = 32;

  template <class Body>
  HWY_INLINE void each_chunk(const View& rows, const Body& body) const {
    const bool in_place = rows.dtype == kDTypeOf<T> && rows.stride[1] == 1;
    for (int64_t first = 0; first < rows.size[0]; first += kChunk) {
      const View chunk = rows.sliced(0, first, std::min(kChunk, rows.size[0] - first));
      if (!in_place)
        attending::transfer(contiguous_like(chunk, staged_.data(), kDTypeOf<T>), chunk);
      body(in_place ? chunk.as<T>() : staged_.data(), in_place ? rows.stride[0] : rows.size[1],
           Range{first, chunk.size[0]});
    }
  }

  HWY_NOINLINE void score(const T* from, int64_t pitch, Range chunk) const {
    const int64_t width = p_.width();
    for (int64_t first = 0; first < chunk.count; first += kN) {
      const T* keys[kN];
      CLIFFLESS_UNROLL
      for (int k = 0; k < kN; ++k) keys[k] = from + HWY_MIN(first + k, chunk.count - 1) * pitch;
      for (int64_t row = 0; row < rows_; ++row) {
        Vec<T> sums[1][kN];
        clear<T>(sums);
        const T* const query = &queries_[row * width];
        for_each_vector<T>(width, [&](int64_t i, auto lanes) CLIFFLESS_BODY {
          const Vec<T> factor = lanes.load(query + i);
          CLIFFLESS_UNROLL
          for (int k = 0; k < kN; ++k)
            sums[0][k] = hn::MulAdd(lanes.load(keys[k] + i), factor, sums[0][k]);
        });
        for (int64_t k = row; k < kN; k += rows_)
          fetch_row(from + (first + k + kChunk) * pitch, width);
        transpose<T>(sums[0]);
        CLIFFLESS_UNROLL
        for (int k = kN - 1; k > 0; --k) sums[0][(k - 1) / 2] = sums[0][(k - 1) / 2] + sums[0][k];
        store(sums[0][0] * splat(static_cast<T>(p_.scale)),
              &scores_[row * pitch_ + chunk.first + first]);
      }
    }
  }

  static HWY_INLINE void fetch_row(const T* row, int64_t width) {
    for (int64_t i = 0; i < width; i += 64 / sizeof(T)) hwy::Prefetch(row + i);
  }

  HWY_NOINLINE void weigh(T* scores, int64_t count, T* result) const {
    const Vec<T> never = splat<T>(-INFINITY);
    for (int64_t i = 0; p_.mask.present() && i < count; i += kN) {
      const Vec<T> given = load(&mask_[i]);
      store(load(scores + i) + (p_.mask.dtype == DType::kBool
                                    ? hn::IfThenElseZero(given == zeros<T>(), never)
                                    : given),
            scores + i);
    }
    std::fill(scores + count, scores + round_up(count, kN), -INFINITY);
    Vec<T> peak = never, sum = zeros<T>();
    for (int64_t i = 0; i < count; i += kN) peak = hn::Max(peak, load(scores + i));
    peak = hn::MaxOfLanes(Tag<T>(), peak);
    const Vec<T> level = hn::IfThenZeroElse(peak == never, peak);
    for (int64_t i = 0; i < count; i += kN) {
      const Vec<T> weight = exponential_of_negative(load(scores + i) - level);
      store(weight, scores + i);
      sum = sum + weight;
    }
    std::fill_n(result, stretches_.pitch, T{0});
    result[stretches_.peak()] = hn::GetLane(peak);
    result[stretches_.total()] = sum_of_lanes<T>(sum);
  }

  HWY_NOINLINE void add_values(const T* from, int64_t pitch, Range chunk, T* results) const {
    const int64_t width = p_.value_width();
    for (int64_t row = 0; row < rows_; ++row, results += stretches_.pitch) {
      const T* const weights = &scores_[row * pitch_ + chunk.first];
      const auto columns = [&]<int kVectors>(int64_t i, auto lanes) CLIFFLESS_BODY {
        Vec<T> sums[1][kVectors];
        clear<T>(sums);
        multiply_add<T>(
            chunk.count, [&](int /*row*/, int64_t k) CLIFFLESS_BODY { return weights[k]; },
            [&](int64_t k, int v)
                CLIFFLESS_BODY { return lanes.load(from + k * pitch + i + v * kN); },
            sums);
        CLIFFLESS_UNROLL
        for (int v = 0; v < kVectors; ++v)
          store(load(results + i + v * kN) + sums[0][v], results + i + v * kN);
      };
      for (int64_t k = row; k < kChunk; k += rows_) fetch_row(from + (k + kChunk) * pitch, width);
      int64_t i = 0;
      for (; i + 8 * kN <= width; i += 8 * kN) columns.template operator()<8>(i, Whole<T>());
      for (; i + 4 * kN <= width; i += 4 * kN) columns.template operator()<4>(i, Whole<T>());
      for (; i < width; i += kN) columns.template operator()<1>(i, Partial<T>(width - i));
    }
  }

  const AttentionProblem& p_;
  const Stretches<T>& stretches_;
  const int64_t rows_, pitch_;
  const Workspace<T> queries_, scores_, mask_, staged_;
};

// Merges all stretches of a head into its first, and writes that.
template <class T>
void merge_stretches(const AttentionProblem& p, const Stretches<T>& all, int64_t head) {
  for (int64_t row = 0; row < all.rows; ++row) {
    T* const first = all.of(head, 0, row);
    T peak = -INFINITY, total = 0;
    for (int64_t s = 0; s < all.keys.pieces(); ++s)
      peak = std::max(peak, all.of(head, s, row)[all.peak()]);
    if (peak == -INFINITY) peak = 0;
    for (int64_t s = 0; s < all.keys.pieces(); ++s) {
      const T* const own = all.of(head, s, row);
      const T factor = std::exp(own[all.peak()] - peak);
      total += factor * own[all.total()];
      for (int64_t i = 0; i < p.value_width(); i += kLanes<T>)
        store(hn::MulAdd(load(own + i), splat(factor), s == 0 ? zeros<T>() : load(first + i)),
              first + i);
    }
    if (total == 0) total = 1;
    for (int64_t i = 0; i < p.value_width(); i += kLanes<T>)
      store(load(first + i) / splat(total), first + i);
    const int64_t query_head = head % p.key.size[1] * p.group() + row / p.queries();
    *rows_of(p.logsumexp, head / p.key.size[1], query_head, {row % p.queries(), 1})
         .template as<T>() = peak + std::log(total);
  }
  const View output = p.output.sliced(0, head / p.key.size[1], 1)
                          .sliced(1, head % p.key.size[1] * p.group(), p.group());
  attending::transfer(output, {all.of(head, 0, 0),
                               kDTypeOf<T>,
                               4,
                               output.size,
                               {0, p.queries() * all.pitch, all.pitch, 1}});
}

template <class T>
void decode_as(const AttentionProblem& p, int workers) {
  const int64_t heads = p.key.size[0] * p.key.size[1];
  const int64_t pieces = std::max(
      ceil_div(p.keys(), 1024), heads % workers == 0 || heads > 8 * workers ? 1 : int64_t{workers});
  Stretches<T> all{Split::into(p.keys(), pieces, 32), p.group() * p.queries(),
                   round_up(p.value_width(), kLanes<T>) + kLanes<T>};
  all.memory = Workspace<T>(heads * all.keys.pieces() * all.rows * all.pitch);
  const bool is_whole = all.keys.pieces() == 1;
  parallel(heads * all.keys.pieces(), workers, [&](Tasks& tasks) HWY_ATTR {
    Decoder<T> decoder(p, all);
    for (int64_t task = 0; tasks.next(task);) {
      decoder.decode(task / all.keys.pieces(), task % all.keys.pieces());
      if (is_whole) merge_stretches(p, all, task);
    }
  });
  for (int64_t head = 0; head < heads && !is_whole; ++head) merge_stretches(p, all, head);
}

}  // namespace

void decode(const AttentionProblem& p, int workers) {
  p.query.dtype == DType::kFloat64 ? decode_as<double>(p, workers) : decode_as<float>(p, workers);
}

CLIFFLESS_END_TARGET

#if HWY_ONCE
namespace cliffless::attending {
namespace {

double core_seconds(const AttentionProblem& p) {
  const double arithmetic = multiply_add_seconds(
      scores_of(p) * (1.3 * real(p.width() + p.value_width()) + 60), compute_dtype(p.query.dtype));
  return arithmetic + 0.5 * memory_seconds(bytes_of(p.key) + bytes_of(p.value)) +
         real(p.key.size[0] * p.key.size[1]) * 4e-7;
}

}  // namespace

Algorithm<AttentionProblem> decoding() {
  return {"decoding",
          [](const AttentionProblem& p) -> Refusal {
            if (p.causal || p.kept.present()) return "it has no causal mask and no dropout";
            return p.queries() > 16 ? "there are many queries" : nullptr;
          },
          [](const AttentionProblem& p) { return 1e-6 + threaded(core_seconds(p)); },
          [](const AttentionProblem& p) {
            CLIFFLESS_DISPATCH(decode, p, workers_for(core_seconds(p)));
          }};
}

}  // namespace cliffless::attending
#endif
