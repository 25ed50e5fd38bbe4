#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>

#include "cliffless/view.h"

namespace cliffless {

// Names a problem. It is built on every call, so it holds only numbers and pointers to string
// literals; text() makes the readable form that logs, statistics and the plan store show:
//
//   conv f32 x=3300x16x30 w=20x16x5 stride=1 padding=0 dilation=1 groups=1 layout=contiguous
class Key {
 public:
  static constexpr uint32_t kAll = ~0U;

  explicit Key(const char* op) { word("", op); }

  // `label` is printed in front of the value as it is, so it brings its own space and equals sign.
  Key& word(const char* label, const char* literal) {
    words_ |= uint64_t{1} << count_;
    return number(label, reinterpret_cast<intptr_t>(literal));
  }
  Key& flag(const char* label, bool on) { return on ? word(label, "") : *this; }
  Key& number(const char* label, int64_t value) {
    labels_.at(count_) = label;
    values_[count_++] = value;
    return *this;
  }

  // Bit i of `varying` says that value i, such as a batch size, changes from call to call.
  Key& numbers(const char* label, std::span<const int64_t> values, uint32_t varying = 0) {
    for (size_t i = 0; i < values.size(); ++i) {
      varying_ |= uint64_t{varying >> i & 1} << count_;
      number(i == 0 ? label : "x", values[i]);
    }
    return *this;
  }
  Key& shape(const char* label, const View& view, uint32_t varying = 0) {
    return numbers(label, {view.size.data(), static_cast<size_t>(view.rank)}, varying);
  }

  // With varying values rounded down to 1, 2, 3, 4, 6, 8, 12, 16, 24...: the name of a plan.
  Key bucketed() const;

  std::string text() const;

  bool operator==(const Key& other) const;
  struct Hash {
    size_t operator()(const Key& key) const;
  };

 private:
  static constexpr int kCapacity = 44;

  int count_ = 0;
  uint64_t words_ = 0;
  uint64_t varying_ = 0;
  std::array<int64_t, kCapacity> values_;
  std::array<const char*, kCapacity> labels_;
};

}  // namespace cliffless
