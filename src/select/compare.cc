#include "select/compare.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/element.h"
#include "core/integer.h"
#include "core/layout.h"

namespace cliffless {
namespace {

using Verdict = Comparison::Verdict;

// The referee looks at this many places, where the results are furthest apart.
constexpr int64_t kRefereedPlaces = 12;
// A difference below this share of the tolerance needs no second look. 16-bit results are often
// further apart, so for them the share is 1.
constexpr double kPlainRounding = 0.02;

// Infinite unless both are finite, or both are the same kind of NaN or inf.
double distance(Exact a, Exact b) {
  if (a == b || (a.is_nan() && b.is_nan())) return 0;
  const double gap = std::abs(a.as<double>() - b.as<double>());
  // Two large integers may round to one float.
  return gap == 0 ? 1 : std::isfinite(gap) ? gap : HUGE_VAL;
}

// The root of a mean of squares that neither overflows nor underflows.
class RootMeanSquare {
 public:
  void add(double value) {
    const double size = std::abs(value);
    ++count_;
    if (size == 0 || std::isinf(largest_)) return;
    const double ratio = std::min(size, largest_) / std::max(size, largest_);
    squares_ = size > largest_ ? 1 + squares_ * ratio * ratio : squares_ + ratio * ratio;
    largest_ = std::max(size, largest_);
  }
  double value() const { return count_ == 0 ? 0 : largest_ * std::sqrt(squares_ / real(count_)); }

 private:
  double largest_ = 0, squares_ = 0;  // the second in units of the first
  int64_t count_ = 0;
};

// Of the finite values.
double typical_size(const Sample& sample) {
  RootMeanSquare size;
  for (int64_t i = 0; i < sample.size(); ++i) {
    if (const auto value = sample[i].as<double>(); std::isfinite(value)) size.add(value);
  }
  return size.value();
}

// `value` as `dtype` stores it, which may be inf.
double rounded(double value, DType dtype) {
  int64_t bits = 0;
  const View cell{&bits, dtype, 1, {1}};
  write(cell, 0, value);
  return read(cell, 0);
}

std::vector<int64_t> furthest_apart(const Sample& a, const Sample& b) {
  std::vector<int64_t> order(a.size());
  std::iota(order.begin(), order.end(), 0);
  const auto end = order.begin() + std::min(a.size(), kRefereedPlaces);
  std::partial_sort(order.begin(), end, order.end(), [&](int64_t i, int64_t j) {
    return distance(a[i], b[i]) > distance(a[j], b[j]);
  });
  order.erase(end, order.end());
  return order;
}

struct Ruling {
  int64_t index;  // in the samples
  Terms exact;
};

// For as many of the places that differ most as the referee will answer for. This loop stays apart
// from the verdict's conditions, on which clang-tidy 16's check of optionals may never finish.
std::vector<Ruling> rulings_on(const Sample& a, const Sample& b, int output, Referee referee) {
  std::vector<Ruling> rulings;
  for (const int64_t i : furthest_apart(a, b)) {
    const std::optional<Terms> exact = referee(output, a.place(i));
    if (!exact) break;
    rulings.push_back({i, *exact});
  }
  return rulings;
}

Comparison compare_output(const Sample& a, const Sample& b, int output, Referee referee) {
  if (!same_form(a.form(), b.form()) || a.size() != b.size())
    return {Verdict::kUndecided, INFINITY};
  RootMeanSquare apart;
  for (int64_t i = 0; i < a.size(); ++i) apart.add(distance(a[i], b[i]));
  if (apart.value() == 0) return {};

  // The smaller, so that a wild result does not excuse itself.
  const double size = std::min(typical_size(a), typical_size(b));
  const DType dtype = a.form().dtype;
  const double tolerance = agreement_tolerance(dtype);
  if (apart.value() <= (size_of(dtype) == 2 ? 1 : kPlainRounding) * tolerance * size)
    return {Verdict::kAgree, apart.value() / size};

  RootMeanSquare terms;
  bool a_wrong = false, b_wrong = false;
  const std::vector<Ruling> rulings = rulings_on(a, b, output, referee);
  for (const auto& [i, exact] : rulings) {
    const double value = rounded(exact.sum, dtype);
    double scale = size;
    if (std::isfinite(exact.magnitude()) && std::isfinite(value)) {
      terms.add(exact.magnitude());
      scale = std::max({size, exact.magnitude(), std::abs(value)});
    }
    a_wrong |= distance(a[i], value) > tolerance * scale;
    b_wrong |= distance(b[i], value) > tolerance * scale;
  }
  const double difference = apart.value() / std::max({size, terms.value(), 1e-300});
  if (difference <= tolerance || (!rulings.empty() && !a_wrong && !b_wrong))
    return {Verdict::kAgree, difference};
  if (a_wrong == b_wrong) return {Verdict::kUndecided, difference};
  return {a_wrong ? Verdict::kServerWrong : Verdict::kChallengerWrong, difference};
}

}  // namespace

double agreement_tolerance(DType dtype) {
  if (!is_float(dtype)) return 0;
  return dtype == DType::kFloat64 ? 1e-9 : dtype == DType::kFloat32 ? 1e-3 : 3e-2;
}

bool same_form(const View& a, const View& b) {
  if (!same_shape(a, b) || a.dtype != b.dtype) return false;
  for (int dim = 0; dim < a.rank && a.elements() > 0; ++dim) {
    if (a.size[dim] > 1 && a.stride[dim] != b.stride[dim]) return false;
  }
  return true;
}

Sample::Sample(const View& output, int64_t most)
    : form_(output), values_(output.present() ? std::min(output.elements(), most) : 0) {
  form_.data = nullptr;
  const View flat = size() > 0 ? merged(output) : output;
  for (int64_t i = 0; i < size(); ++i) values_[i] = read_exact(flat, offset_of(flat, place(i)));
}

int64_t Sample::place(int64_t i) const {
  const int64_t count = form_.elements();
  if (count == size()) return i;
  // Steps of the golden ratio never fall in with a row length.
  const uint64_t turn = static_cast<uint64_t>(i) * 0x9E3779B97F4A7C15;
  return static_cast<int64_t>(static_cast<double>(turn >> 12) * 0x1p-52 * real(count));
}

Comparison compare(std::span<const Sample> server, std::span<const Sample> challenger,
                   Referee referee) {
  if (server.size() != challenger.size()) return {Verdict::kUndecided, INFINITY};
  Comparison all;
  for (size_t i = 0; i < server.size(); ++i) {
    const Comparison one = compare_output(server[i], challenger[i], static_cast<int>(i), referee);
    all.difference = std::max(all.difference, one.difference);
    if (one.verdict == Verdict::kAgree) continue;
    const bool first = all.verdict == Verdict::kAgree;
    all.verdict = first || all.verdict == one.verdict ? one.verdict : Verdict::kUndecided;
  }
  return all;
}

}  // namespace cliffless
