// Each step rounds where PyTorch's does, since the numbers must be equal to the last bit. What is
// made in double and rounded to float uses our own functions. It differs about once in 10^8.
#include "ops/random/transform.h"

#include "simd/convert-inl.h"
#include "simd/float_math-inl.h"

CLIFFLESS_BEGIN_TARGET
namespace {

using drawing::kBlock;
using Integers = Vec<int32_t>;

// Uniform in [0, 1), from the low 24 bits of one word or the low 53 of two.
template <class T>
HWY_INLINE Vec<T> units(const uint32_t* words) {
  if constexpr (sizeof(T) == 4) {
    const Integers bits = hn::BitCast(Tag<int32_t>(), hn::And(load(words), splat(0xFFFFFFU)));
    return hn::ConvertTo(Tag<float>(), bits) * splat(0x1p-24F);
  } else {
    const auto both = hn::BitCast(Tag<uint64_t>(), load(words));
    const Doubles high =
        hn::Or(hn::BitCast(Tag<T>(), hn::And(both, splat<uint64_t>(0x1FFFFF))), splat(0x1p31));
    const Doubles low = hn::Or(hn::BitCast(Tag<T>(), hn::ShiftRight<32>(both)), splat(0.5));
    return high - splat(0x1p31 + 0.5) + low;
  }
}

// Calls body(index, units) for each vector.
template <class T, class Body>
HWY_INLINE void for_each_unit(const uint32_t* words, int64_t count, const Body& body) {
  for (int64_t i = 0; i < count; i += kLanes<T>) body(i, units<T>(words + i * sizeof(T) / 4));
}

template <class Stored>
HWY_NOINLINE void uniform(const RandomProblem& p, void* values, const uint32_t* words,
                          int64_t count) {
  using T = ComputeType<Stored>;
  const auto from = static_cast<T>(p.first), to = static_cast<T>(p.second);
  const T end = widen(narrow<Stored>(to));
  for_each_unit<T>(words, count, [=](int64_t i, Vec<T> unit) CLIFFLESS_BODY {
    Vec<T> value = hn::MulAdd(unit, splat<T>(to - from), splat(from));
    if constexpr (sizeof(Stored) == 2) value = widen_bits<Stored>(narrow_bits<Stored>(value));
    store(hn::IfThenElse(value == splat(end), splat(from), value), static_cast<T*>(values) + i);
  });
}

template <class T>
HWY_NOINLINE void bernoulli(T* values, const uint32_t* words, const T* chances, int64_t count) {
  Mask<T> bad = hn::FirstN(Tag<T>(), 0);
  for_each_vector<T>(count, [&](int64_t i, auto lanes) CLIFFLESS_BODY {
    const Vec<T> chance = lanes.load(chances + i), one = splat<T>(1);
    bad = hn::Or(bad, hn::Not(hn::And(chance >= zeros<T>(), chance <= one)));
    store(hn::IfThenElseZero(units<T>(words + i * sizeof(T) / 4) < chance, one), values + i);
  });
  if (!hn::AllFalse(Tag<T>(), bad)) drawing::throw_bad_chance();
}

// The 53 bits are compared as two words.
HWY_NOINLINE void bernoulli(float* values, const uint32_t* words, double chance, int64_t count) {
  const auto bound = static_cast<uint64_t>(std::ceil(chance * 0x1p53));
  const Integers high_bound = splat(static_cast<int32_t>(bound >> 32));
  for (int64_t i = 0; i < count; i += kLanes<float>) {
    Vec<uint32_t> pair[] = {load(words + 2 * i), load(words + 2 * i + kLanes<float>)};
    deinterleave<uint32_t>(pair);
    const auto borrow =
        hn::VecFromMask(Tag<uint32_t>(), pair[1] < splat(static_cast<uint32_t>(bound)));
    const Integers high = hn::BitCast(Tag<int32_t>(), hn::And(pair[0], splat(0x1FFFFFU)) + borrow);
    store(hn::IfThenElseZero(hn::RebindMask(Tag<float>(), high < high_bound), splat(1.0F)),
          values + i);
  }
}

template <class T>
HWY_NOINLINE void integers(const RandomProblem& p, T* values, const uint32_t* words,
                           int64_t count) {
  const auto lowest = static_cast<uint64_t>(p.lowest);
  if (p.words() == 2) {
    for (int64_t i = 0; i < count; ++i)
      values[i] =
          static_cast<T>((uint64_t{words[2 * i]} << 32 | words[2 * i + 1]) % p.range + lowest);
    return;
  }
  // The quotient by this reciprocal is at most 1 too small.
  const auto range = static_cast<uint32_t>(p.range), reciprocal = UINT32_MAX / range;
  CLIFFLESS_SIMD_LOOP
  for (int64_t i = 0; i < count; ++i) {
    const uint32_t rest =
        words[i] - static_cast<uint32_t>(uint64_t{words[i]} * reciprocal >> 32) * range;
    values[i] = static_cast<T>(std::min(rest, rest - range) + lowest);
  }
}

HWY_NOINLINE void exponentials(const RandomProblem& p, double* values, const uint32_t* words,
                               int64_t count) {
  const double factor = -1 / p.first;
  const bool to_last_bit = p.output.dtype == DType::kFloat64;
  for_each_unit<double>(words, count, [=](int64_t i, Doubles unit) CLIFFLESS_BODY {
    store(to_last_bit ? unit : splat(factor) * log1p_inside(hn::Neg(unit)), values + i);
  });
  for (int64_t i = 0; to_last_bit && i < count; ++i) values[i] = factor * std::log1p(-values[i]);
}

// The highest power comes first.
template <class V, size_t kCount>
HWY_INLINE V horner(V x, const double (&coefficients)[kCount]) {
  V sum = constant(x, coefficients[0]);
  CLIFFLESS_UNROLL
  for (size_t i = 1; i < kCount; ++i) sum = hn::MulAdd(sum, x, constant(x, coefficients[i]));
  return sum;
}

// The cosine and sine of an angle, after it has been turned on by the quarters in the low bits.
template <class V, class Bits>
HWY_INLINE void turn_by_quarters(V& cosine, V& sine, Bits quarters) {
  using T = LaneOf<V>;
  constexpr int kSign = 8 * sizeof(T) - 1;
  const auto odd = hn::RebindMask(Tag<T>(), hn::TestBit(quarters, splat<LaneOf<Bits>>(1)));
  const V flip = hn::And(hn::BitCast(Tag<T>(), hn::ShiftLeft<kSign - 1>(quarters)), splat<T>(-0.0));
  const V turned = hn::IfThenElse(odd, hn::Neg(sine), cosine);
  sine = hn::Xor(hn::IfThenElse(odd, cosine, sine), flip);
  cosine = hn::Xor(turned, flip);
}

// The coefficients are those of logf, sinf and cosf in Moshier's Cephes library.
HWY_INLINE Floats cephes_logarithm(Floats x) {
  static constexpr double kLog[] = {7.0376836292e-2,  -1.1514610310e-1, 1.1676998740e-1,
                                    -1.2420140846e-1, 1.4249322787e-1,  -1.6668057665e-1,
                                    2.0000714765e-1,  -2.4999993993e-1, 3.3333331174e-1};
  const Logarithm<Floats> parts(x);
  const Floats r = parts.rest, square = r * r;
  const Floats cubic =
      hn::MulAdd(horner(r, kLog) * r, square, parts.exponent * splat(-2.12194440e-4F));
  return hn::MulAdd(parts.exponent, splat(0.693359375F),
                    r + hn::NegMulAdd(square, splat(0.5F), cubic));
}

HWY_INLINE void cephes_cosine_and_sine(Floats angle, Floats& cosine, Floats& sine) {
  static constexpr double kSine[] = {-1.9515295891e-4, 8.3321608736e-3, -1.6666654611e-1};
  static constexpr double kCosine[] = {2.443315711809948e-5, -1.388731625493765e-3,
                                       4.166664568298827e-2};
  const Integers eighths =
      hn::ConvertTo(Tag<int32_t>(), angle * constant(angle, 4 / std::numbers::pi));
  const Integers quarters = hn::ShiftRight<1>(eighths + splat(1));
  const Floats whole = hn::ConvertTo(Tag<float>(), quarters + quarters);
  Floats x = angle;
  for (const float part : {0.78515625F, 2.4187564849853515625e-4F, 3.77489497744594108e-8F})
    x = hn::NegMulAdd(whole, splat(part), x);
  const Floats square = x * x;
  sine = hn::MulAdd(horner(square, kSine) * square, x, x);
  cosine = hn::MulSub(horner(square, kCosine) * square, square, square * splat(0.5F)) + splat(1.0F);
  turn_by_quarters(cosine, sine, quarters);
}

HWY_NOINLINE void polynomial_blocks(const RandomProblem& p, float* values, const uint32_t* words,
                                    int64_t count) {
  constexpr int kN = kLanes<float>;
  const Tag<float> d;
  const Floats mean = splat(static_cast<float>(p.first)), deviation = constant(mean, p.second);
  for (int64_t done = 0; done < count / 2; done += kN) {
    // A vector of 16 lanes takes its halves from two blocks.
    const int64_t i = done / 8 * kBlock + done % 8, next = i + std::max(kN, 8);
    const Floats a = units<float>(words + i), b = units<float>(words + next);
    const Floats radius = kN == 16 ? hn::ConcatLowerLower(d, b, a) : a;
    const Floats angle = kN == 16 ? hn::ConcatUpperUpper(d, b, a) : b;
    const Floats length = hn::Sqrt(splat(-2.0F) * cephes_logarithm(splat(1.0F) - radius));
    Floats x, y;
    cephes_cosine_and_sine(angle * constant(angle, 2 * std::numbers::pi), x, y);
    x = hn::MulAdd(length * x, deviation, mean), y = hn::MulAdd(length * y, deviation, mean);
    store(kN == 16 ? hn::ConcatLowerLower(d, y, x) : x, values + i);
    store(kN == 16 ? hn::ConcatUpperUpper(d, y, x) : y, values + next);
  }
}

template <class T>
HWY_NOINLINE void library_blocks(const RandomProblem& p, T* values, const uint32_t* words,
                                 int64_t count) {
  for_each_unit<T>(words, count,
                   [=](int64_t i, Vec<T> unit) CLIFFLESS_BODY { store(unit, values + i); });
  const auto mean = static_cast<T>(p.first), deviation = static_cast<T>(p.second);
  for (T* block = values; block < values + count; block += kBlock) {
    for (T* at = block; at < block + kBlock / 2; ++at) {
      const T length = std::sqrt(-2 * std::log(1 - *at));
      const auto angle = static_cast<T>(2 * std::numbers::pi * at[kBlock / 2]);
      *at = std::fma(length * std::cos(angle), deviation, mean);
      at[kBlock / 2] = std::fma(length * std::sin(angle), deviation, mean);
    }
  }
}

// Taylor's series of the cosine, or of the sine over its angle, for angles up to pi / 4.
template <int kLowest>
HWY_INLINE Doubles taylor(Doubles square) {
  double coefficient = 1 / std::tgamma(kLowest + 17);
  Doubles sum = splat(coefficient);
  CLIFFLESS_UNROLL
  for (int k = kLowest + 16; k > 1; k -= 2)
    sum = hn::MulAdd(sum, square, splat(coefficient *= -k * (k - 1)));
  return sum;
}

HWY_NOINLINE void pairs(const RandomProblem& p, double* values, const uint32_t* words,
                        int64_t count) {
  constexpr int kN = kLanes<double>;
  constexpr double kShifter = 0x1.8p52;
  if (p.output.dtype == DType::kFloat64) {
    for_each_unit<double>(words, count,
                          [=](int64_t i, Doubles unit) CLIFFLESS_BODY { store(unit, values + i); });
    for (double* at = values; at < values + count; at += 2) {
      const auto [x, y] = drawing::normal_pair(at[0], at[1]);
      at[0] = std::fma(x, p.second, p.first), at[1] = std::fma(y, p.second, p.first);
    }
    return;
  }
  const Tag<double> d;
  const Doubles mean = splat(p.first), deviation = splat(p.second);
  // Two short loops overlap their iterations better than a long one.
  for (int64_t i = 0; i < count; i += 2 * kN) {
    const Doubles a = units<double>(words + 2 * i), b = units<double>(words + 2 * (i + kN));
    store(hn::InterleaveLower(d, a, b), values + i);
    const Logarithm<Doubles> parts(splat(1.0) - hn::InterleaveUpper(d, a, b));
    store(hn::Sqrt(splat(-2.0) * parts.value()), values + i + kN);
  }
  for (int64_t i = 0; i < count; i += 2 * kN) {
    const Doubles unit = load(values + i), length = load(values + i + kN);
    const Doubles shifted = hn::MulAdd(unit, splat(4.0), splat(kShifter)),
                  n = shifted - splat(kShifter);
    const Doubles angle = less_half_turns(unit * splat(2 * std::numbers::pi), n * splat(0.5));
    Doubles x = taylor<0>(angle * angle), y = angle * taylor<1>(angle * angle);
    turn_by_quarters(x, y, bits_of(shifted));
    x = hn::MulAdd(length * x, deviation, mean), y = hn::MulAdd(length * y, deviation, mean);
    store(hn::InterleaveLower(d, x, y), values + i);
    store(hn::InterleaveUpper(d, x, y), values + i + kN);
  }
}

}  // namespace

void transform_words(const RandomProblem& p, void* values, const uint32_t* words,
                     const void* chances, int64_t count) {
  auto* const floats = static_cast<float*>(values);
  auto* const doubles = static_cast<double*>(values);
  const DType dtype = drawing::dtype_of_values(p);
  switch (p.function) {
    case RandomProblem::kUniform:
      if (p.output.dtype == DType::kFloat16) return uniform<Float16>(p, values, words, count);
      if (p.output.dtype == DType::kBFloat16) return uniform<BFloat16>(p, values, words, count);
      return (dtype == DType::kFloat32 ? uniform<float> : uniform<double>)(p, values, words, count);
    case RandomProblem::kNormal:
      if (p.normals == RandomProblem::kPairs) return pairs(p, doubles, words, count);
      if (p.normals == RandomProblem::kPolynomialBlocks)
        return polynomial_blocks(p, floats, words, count);
      if (dtype == DType::kFloat32) return library_blocks(p, floats, words, count);
      return library_blocks(p, doubles, words, count);
    case RandomProblem::kInteger:
      if (dtype == DType::kInt32) return integers(p, static_cast<int32_t*>(values), words, count);
      return integers(p, static_cast<int64_t*>(values), words, count);
    case RandomProblem::kExponential:
      return exponentials(p, doubles, words, count);
    case RandomProblem::kBernoulli:
      if (chances == nullptr) return bernoulli(floats, words, p.first, count);
      if (dtype == DType::kFloat32)
        return bernoulli(floats, words, static_cast<const float*>(chances), count);
      return bernoulli(doubles, words, static_cast<const double*>(chances), count);
  }
}

CLIFFLESS_END_TARGET

#if HWY_ONCE
namespace cliffless::drawing {

DType dtype_of_values(const RandomProblem& p) {
  if (p.function == RandomProblem::kInteger) {
    const bool narrow = p.words() == 1 && p.lowest > -(1 << 30) && p.lowest < 1 << 30;
    return narrow && p.output.dtype != DType::kInt64 ? DType::kInt32 : DType::kInt64;
  }
  if (p.function == RandomProblem::kBernoulli && !p.chances.present()) return DType::kFloat32;
  return p.words() == 1 ? DType::kFloat32 : DType::kFloat64;
}

void transform(const RandomProblem& p, void* values, const uint32_t* words, const void* chances,
               int64_t count) {
  CLIFFLESS_DISPATCH(transform_words, p, values, words, chances, count);
}

}  // namespace cliffless::drawing
#endif
