// What the kernel tests share: seeded random tensors of any layout between guard pages, and a
// fixture that runs a test on every SIMD target with threads.
#pragma once

#include <gtest/gtest.h>

#include <cstdint>
#include <initializer_list>
#include <limits>
#include <memory>
#include <random>
#include <string>
#include <vector>

#include "cliffless/ops.h"
#include "select/op.h"
#include "simd/machine.h"

namespace cliffless::test {

using Sizes = std::vector<int64_t>;

inline constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();
inline constexpr double kInf = std::numeric_limits<double>::infinity();

enum class Layout { kContiguous, kChannelsLast, kSliced, kPermuted, kExpanded };

class KernelTest : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override;
  void TearDown() override;

  int64_t between(int64_t low, int64_t high) {
    return std::uniform_int_distribution<int64_t>(low, high)(random_);
  }
  bool coin() { return between(0, 1) == 1; }
  template <class T>
  T one_of(std::initializer_list<T> choices) {
    return choices.begin()[between(0, static_cast<int64_t>(choices.size()) - 1)];
  }
  // Mostly just below, at or above a multiple of a vector.
  int64_t near_edge(int64_t most);
  DType any_dtype() { return coin() ? DType::kFloat32 : DType::kFloat64; }
  DType any_float() { return static_cast<DType>(one_of({0, 0, 0, 1, 1, 2, 3})); }
  Layout any_layout() { return static_cast<Layout>(between(0, 4)); }
  Layout any_writable_layout() { return static_cast<Layout>(between(0, 3)); }

  // Tensors live until release(). One end touches a guard page, and gaps hold NaN.
  View random(const Sizes& sizes, DType dtype, Layout layout = Layout::kContiguous, double mean = 0,
              double deviation = 1);
  // Filled with a marker that no kernel computes.
  View blank(const Sizes& sizes, DType dtype, Layout layout = Layout::kContiguous);
  // For a result whose size depends on the data.
  Allocate allocate_into(View& result);
  // Contiguous, in float64. An absent view stays absent.
  View exact_copy(const View& view);
  // Also checks that no gap was written to.
  void release();

  // The algorithms of `op` that accept the problem, without the reference.
  template <class Problem>
  std::vector<Algorithm<Problem>> accepting(const Op<Problem>& op, const Problem& problem) {
    std::vector<Algorithm<Problem>> rows;
    EXPECT_STREQ(op.invalid(problem), nullptr);
    for (size_t i = 0; i + 1 < op.algorithms.size(); ++i) {
      if (op.algorithms[i].runs_on == RunsOn::kOpenCl
              ? !uses_gpu() || op.algorithms[i].refuse(problem) != nullptr || !gpu_has_turn()
              : op.algorithms[i].refuse_on_cpu(problem) != nullptr) {
        continue;
      }
      EXPECT_GT(op.algorithms[i].estimate(problem), 0);
      rows.push_back(op.algorithms[i]);
      ran_.emplace_back(op.algorithms[i].name);
    }
    return rows;
  }
  // Runs each of those on a marked `p.*written`, and compares that with the reference's.
  template <class Problem>
  void check_against_reference(const Op<Problem>& op, const Problem& p, View Problem::*written,
                               double least_rms = 0.1);
  int64_t times_run(const std::string& name) const {
    return std::count(ran_.begin(), ran_.end(), name);
  }
  // See gpu_support.h.
  void expect_gpu_runs(int64_t least) const;

 private:
  bool uses_gpu() const;
  bool gpu_has_turn();

  struct Storage {
    std::shared_ptr<void> pages;
    View all;  // one-dimensional
    View view;
  };

  std::mt19937_64 random_;
  std::vector<Storage> storages_;
  std::vector<std::string> ran_;
  int64_t offered_to_gpu_ = 0;
};

#define ON_EVERY_TARGET(Suite)                                                        \
  INSTANTIATE_TEST_SUITE_P(Simd, Suite, testing::ValuesIn(cliffless::simd_targets()), \
                           [](const auto& info) { return info.param; })

Sizes sizes_of(const View& view);
double element(const View& view, int64_t index);
void set_element(const View& view, int64_t index, double value);
// Fills it as blank() does.
void mark(const View& view);

// Promise 1: the relative L2 error that each dtype may have.
double tolerance(DType dtype);

// NaN and inf lie in the same places, and the rest is within `allowed`, relative to the larger of
// the expected norm and `least_rms` per element. So that a few huge values cannot hide the errors
// of all others, those are measured against themselves and left out of the norm.
testing::AssertionResult close(const View& actual, const View& expected, double allowed,
                               double least_rms = 0);
inline testing::AssertionResult close(const View& actual, const View& expected) {
  return close(actual, expected, tolerance(actual.dtype));
}

template <class Problem>
void KernelTest::check_against_reference(const Op<Problem>& op, const Problem& p,
                                         View Problem::*written, double least_rms) {
  const View& result = p.*written;
  Problem expected = p;
  expected.*written =
      is_float(result.dtype) ? exact_copy(result) : blank(sizes_of(result), result.dtype);
  op.algorithms.back().run(expected);
  for (const auto& algorithm : accepting(op, p)) {
    mark(result);
    algorithm.run(p);
    EXPECT_TRUE(close(result, expected.*written, tolerance(result.dtype), least_rms))
        << algorithm.name << " on " << op.key(p).text();
  }
}

}  // namespace cliffless::test
