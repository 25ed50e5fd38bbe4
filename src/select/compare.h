// Whether two candidates computed the same result, and which of them is right if they did not.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "cliffless/view.h"
#include "core/exact.h"
#include "core/function_ref.h"
#include "core/terms.h"

namespace cliffless {

// The largest relative L2 difference at which two results agree. It is loose enough for stock's
// least exact kernel; a real fault is off by far more.
double agreement_tolerance(DType dtype);

// Whether two results have one shape, dtype and layout.
bool same_form(const View& a, const View& b);

// Evenly spread values of one output. Reading all of them would cost more than most kernels.
class Sample {
 public:
  // How many values a contest compares.
  static constexpr int64_t kUsualSize = 1024;

  Sample() = default;
  Sample(const View& output, int64_t most);

  // The output's shape, dtype and layout, without its memory.
  const View& form() const { return form_; }
  int64_t size() const { return std::ssize(values_); }
  // The row-major position of value `i` in the output.
  int64_t place(int64_t i) const;
  Exact operator[](int64_t i) const { return values_[i]; }

 private:
  View form_;
  std::vector<Exact> values_;
};

// Computes the float64 reference value at a row-major position of one of a call's outputs. Returns
// nullopt if the op has no such reference, or if it would take too long.
using Referee = FunctionRef<std::optional<Terms>(int output, int64_t place)>;

struct Comparison {
  enum class Verdict : uint8_t {
    kAgree,        // the two differ by rounding alone
    kServerWrong,  // and the challenger is right
    kChallengerWrong,
    kUndecided,  // they disagree, and the referee has no answer or finds both wrong
  };
  Verdict verdict = Verdict::kAgree;
  // Relative L2, in the output that differs most. Where a sum's terms cancel, it is relative to the
  // terms. Infinite if same_form() is false, or if NaN and inf are in different places.
  double difference = 0;
};

// `server` and `challenger` each hold one Sample for each output of the call.
Comparison compare(std::span<const Sample> server, std::span<const Sample> challenger,
                   Referee referee);

}  // namespace cliffless
