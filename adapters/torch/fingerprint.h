// A hash of a call's arguments, without the tensors' values. It costs far less than describing the
// problem. A collision can only send a call to stock, which serves any call.
#pragma once

#include <ATen/core/Tensor.h>

#include <bit>
#include <ranges>

namespace cliffless::adapter {

class Fingerprint {
 public:
  template <class... Arguments>
  explicit Fingerprint(const Arguments&... arguments) {
    (add(arguments), ...);
  }

  uint64_t value() const { return value_; }

 private:
  template <class T>
  void add(const T& argument) {
    if constexpr (std::is_same_v<T, Fingerprint>) {
      add(argument.value_);
    } else if constexpr (std::is_same_v<T, at::Tensor>) {
      if (!argument.defined()) return add(-1);
      add(argument.scalar_type());
      add(argument.sizes());
      if (argument.layout() == at::kStrided) add(argument.strides());
    } else if constexpr (std::ranges::range<T>) {
      add(argument.size());
      for (const auto& item : argument) add(item);
    } else if constexpr (requires { *argument; }) {
      argument ? add(*argument) : add(-1);
    } else if constexpr (std::is_floating_point_v<T>) {
      add(std::bit_cast<uint64_t>(double{argument}));
    } else {
      value_ = (std::rotl(value_, 23) ^ static_cast<uint64_t>(argument)) * 0x9E3779B97F4A7C15;
    }
  }

  uint64_t value_ = 1;
};

}  // namespace cliffless::adapter
