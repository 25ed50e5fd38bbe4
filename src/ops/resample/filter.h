// Resizing and average pooling are one computation: along each axis in turn, every output is a
// weighted sum of adjacent inputs. Their gradients are the same with the sums transposed.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "cliffless/view.h"
#include "core/integer.h"

namespace cliffless::resampling {

// The sums along one axis. Neither end of their ranges ever moves back from one output to the next.
class Filter {
 public:
  struct Sum {
    int64_t first;    // input
    int64_t count;    // may be 0
    int64_t weights;  // where they start in weights()
  };

  Filter() = default;
  explicit Filter(int64_t inputs) : inputs_(inputs) {}
  static Filter identity(int64_t size);

  void add_output(int64_t first, std::span<const double> weights);
  Filter transposed() const;

  const std::vector<Sum>& sums() const { return sums_; }
  std::span<const double> weights() const { return weights_; }
  std::span<double> weights() { return weights_; }
  // The inputs that some outputs read, and at least one.
  Range reach(Range outputs) const;

 private:
  int64_t inputs_ = 1;
  std::vector<Sum> sums_;
  std::vector<double> weights_;
};

// An average adds first and divides once, so that the mean of whole numbers is as exact as can be.
// Its gradient divides first.
enum class Division : uint8_t { kNone, kOfOutputs, kOfInputs };

// What planning needs, and what is cheap to know.
struct Shape {
  View input;  // both as volumes
  View output;
  std::array<double, 3> taps{};  // per output, on average; 0 where an axis is left as it is
  Division division = Division::kNone;
};

struct Resampling : Shape {
  std::array<Filter, 3> filters;
  // An element's divisor is the product of these along its axes. An empty list stands for ones.
  std::array<std::vector<double>, 3> divisors;
};

Shape transposed(const Shape& shape);
Resampling transposed(const Resampling& resampling);

}  // namespace cliffless::resampling
