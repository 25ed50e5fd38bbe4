// Each function is a few passes over a line. A pass is made over several lines before the next, so
// that one line's work hides the wait for another's statistics.
#include "engines/lines/line-inl.h"
#include "ops/normalize/problem.h"
#include "simd/machine.h"
#include "simd/math-inl.h"

CLIFFLESS_BEGIN_TARGET
namespace {

enum Operand { kInput, kOutput, kGradient, kMean, kScale };

template <class T, lines::Lanes kLanesRun>
struct Normalizer {
  using L = Line<T, kLanesRun>;
  using V = Vec<T>;
  static constexpr int kGroup = 8;

  const lines::Block& block;
  const T *weight, *bias;
  T *weight_sums, *bias_sums;
  T epsilon;

  // Each pass takes a line and its two statistics.
  template <class... Passes>
  HWY_INLINE void passes(const Passes&... each) const {
    const int64_t group =
        L::kWidth * std::clamp<int64_t>(1024 / (L::kWidth * block.piece.count), 1, kGroup);
    for (int64_t top = 0; top < block.lines; top += group) {
      V first[kGroup], second[kGroup];
      const int64_t end = std::min(block.lines, top + group);
      const auto pass = [&](const auto& body) CLIFFLESS_BODY {
        for (int64_t line = top, i = 0; line < end; line += L::kWidth, ++i)
          body(L(block, line), first[i], second[i]);
      };
      (pass(each), ...);
    }
  }

  HWY_INLINE V count() const { return splat(static_cast<T>(block.piece.count)); }

  template <bool kLog>
  HWY_NOINLINE void softmax() const {
    passes(
        [](const L& line, V& peak, V&) CLIFFLESS_BODY {
          peak = line.largest([](auto at) CLIFFLESS_BODY { return at[kInput]; });
        },
        [](const L& line, V peak, V& total) CLIFFLESS_BODY {
          const V sum = line.sum([=](auto at) CLIFFLESS_BODY {
            const V e = exponential_of_negative(at[kInput] - peak);
            at.fetch_ahead(kInput), at.fetch_ahead(kOutput);
            if constexpr (!kLog) at.set(kOutput, e);
            return e;
          });
          total = kLog ? logarithm(sum) : splat(T{1}) / sum;
        },
        [](const L& line, V peak, V total) CLIFFLESS_BODY {
          line.each([=](auto at) CLIFFLESS_BODY {
            at.set(kOutput, kLog ? at[kInput] - peak - total : at[kOutput] * total);
          });
        });
  }

  template <bool kLog>
  HWY_NOINLINE void softmax_backward() const {
    passes(
        [](const L& line, V& total, V&) CLIFFLESS_BODY {
          total = line.sum([](auto at) CLIFFLESS_BODY {
            return kLog ? at[kGradient] : at[kGradient] * at[kInput];
          });
        },
        [](const L& line, V total, V&) CLIFFLESS_BODY {
          line.each([=](auto at) CLIFFLESS_BODY {
            at.set(kOutput, kLog ? hn::NegMulAdd(exponential(at[kInput]), total, at[kGradient])
                                 : at[kInput] * (at[kGradient] - total));
          });
        });
  }

  HWY_NOINLINE void norm(bool centers) const {
    const T *const factors = weight, *const shifts = bias;
    const V share = splat(T{1}) / count(), least = splat(epsilon);
    passes(
        [=](const L& line, V& mean, V&) CLIFFLESS_BODY {
          mean = zeros<T>();
          if (!centers) return;
          // From the distances to one value, so that equal values give just that value.
          const V origin = line.value(kInput);
          mean = hn::MulAdd(line.sum([=](auto at) CLIFFLESS_BODY { return at[kInput] - origin; }),
                            share, origin);
          line.set_value(kMean, mean);
        },
        [=](const L& line, V mean, V& scale) CLIFFLESS_BODY {
          const V squares = line.sum([=](auto at) CLIFFLESS_BODY {
            const V distance = at[kInput] - mean;
            return distance * distance;
          });
          scale = splat(T{1}) / hn::Sqrt(hn::MulAdd(squares, share, least));
          if (centers) line.set_value(kScale, scale);
        },
        [=](const L& line, V mean, V scale) CLIFFLESS_BODY {
          line.each([=](auto at) CLIFFLESS_BODY {
            V y = (at[kInput] - mean) * scale;
            if (factors != nullptr) y = y * at.shared(factors);
            at.set(kOutput, shifts != nullptr ? y + at.shared(shifts) : y);
          });
        });
  }

  HWY_NOINLINE void norm_backward() const {
    const V share = splat(T{1}) / count();
    const auto weighted = [factors = weight](auto at) CLIFFLESS_BODY {
      return factors != nullptr ? at[kGradient] * at.shared(factors) : at[kGradient];
    };
    T *const of_weight = weight_sums, *const of_bias = bias_sums;
    passes(
        [=](const L& line, V& shift, V& slope) CLIFFLESS_BODY {
          const V mean = line.value(kMean);
          shift = share * line.sum(weighted);
          slope = share * line.value(kScale) * line.sum([=](auto at) CLIFFLESS_BODY {
            return weighted(at) * (at[kInput] - mean);
          });
        },
        [=](const L& line, V shift, V slope) CLIFFLESS_BODY {
          const V mean = line.value(kMean), scale = line.value(kScale);
          line.each([=](auto at) CLIFFLESS_BODY {
            const V normal = (at[kInput] - mean) * scale;
            if (of_weight != nullptr) {
              at.add_to(of_weight, at[kGradient] * normal);
              at.add_to(of_bias, at[kGradient]);
            }
            at.set(kOutput, scale * hn::NegMulAdd(normal, slope, weighted(at) - shift));
          });
        });
  }

  void run(NormalizeProblem::Function function) const {
    switch (function) {
      using enum NormalizeProblem::Function;
      case kSoftmax:
        return softmax<false>();
      case kLogSoftmax:
        return softmax<true>();
      case kSoftmaxBackward:
        return softmax_backward<false>();
      case kLogSoftmaxBackward:
        return softmax_backward<true>();
      case kLayerNormBackward:
        return norm_backward();
      default:
        return norm(function == kLayerNorm);
    }
  }
};

template <class T, lines::Lanes kLanesRun>
void normalize_as(const NormalizeProblem& p, const lines::Job& job) {
  const int64_t length = job.length(), width = Line<T, kLanesRun>::kWidth;
  Stage weights(kDTypeOf<T>, length), biases(kDTypeOf<T>, length);
  const auto *weight = static_cast<const T*>(weights.fetch(p.weight)),
             *bias = static_cast<const T*>(biases.fetch(p.bias));
  const lines::Plan plan(job);
  // Each share sums the parameters' gradients apart.
  const int64_t sums =
      p.weight_gradient.present() || p.bias_gradient.present() ? length * width : 0;
  const Workspace<T> shares(2 * sums * plan.shares());
  std::fill_n(shares.data(), 2 * sums * plan.shares(), T{0});
  lines::run(plan, [&](lines::Blocks& blocks) HWY_ATTR {
    while (const lines::Block* block = blocks.next()) {
      T* const own = sums > 0 ? &shares[2 * sums * block->share] : nullptr;
      Normalizer<T, kLanesRun>{*block, weight, bias, own, own + sums, static_cast<T>(p.epsilon)}
          .run(p.function);
    }
  });
  for (int64_t i = 0; sums > 0 && i < 2 * length; ++i) {
    double total = 0;
    for (int64_t share = 0; share < plan.shares(); ++share) {
      for (int64_t lane = 0; lane < width; ++lane)
        total += shares[2 * sums * share + i * width + lane];
    }
    write_if_present(i < length ? p.weight_gradient : p.bias_gradient, i % length, total);
  }
}

}  // namespace

void normalize_lines(const NormalizeProblem& p, const lines::Job& job) {
  using enum lines::Lanes;
  const auto as = [&]<class T>(T) {
    job.lanes == kAlong ? normalize_as<T, kAlong>(p, job) : normalize_as<T, kAcross>(p, job);
  };
  p.input.dtype == DType::kFloat64 ? as(double{}) : as(float{});
}

CLIFFLESS_END_TARGET

#if HWY_ONCE
namespace cliffless::normalizing {
namespace {

lines::Job job_of(const NormalizeProblem& p) {
  using enum lines::Use;
  const auto operand = [&](const View& view, lines::Use use) {
    return lines::Operand{lines::line_last(view, p.dim), compute_dtype(p.input.dtype), use};
  };
  const lines::Use statistics = p.is_backward() ? kRead : kWrite;
  lines::Job job{p.input.rank - 1,
                 {operand(p.input, kRead), operand(p.output, kWrite), operand(p.gradient, kRead),
                  operand(p.mean, statistics), operand(p.scale, statistics)}};
  job.lanes = lines::lanes_for(job, 4 * machine().lanes(p.input.dtype));
  const bool has_exp = p.function <= NormalizeProblem::kLogSoftmax ||
                       p.function == NormalizeProblem::kLogSoftmaxBackward;
  job.cycles = real(job.length()) * (has_exp ? 9 : 4) / real(machine().lanes(p.input.dtype)) +
               (job.lanes == lines::Lanes::kAlong ? 25 : 2);
  return job;
}

}  // namespace

Algorithm<NormalizeProblem> rows() {
  return {"rows", &accept_all<NormalizeProblem>,
          [](const NormalizeProblem& p) { return 2e-6 + threaded(lines::seconds(job_of(p))); },
          [](const NormalizeProblem& p) { CLIFFLESS_DISPATCH(normalize_lines, p, job_of(p)); }};
}

}  // namespace cliffless::normalizing
#endif
