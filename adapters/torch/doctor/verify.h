#pragma once

#include <ATen/core/dispatch/Dispatcher.h>

#include <optional>

#include "doctor/arguments.h"

namespace cliffless::adapter {

// Checks one call against the CPU, on fresh contiguous copies of its arguments.
class Verification {
 public:
  // False for an op that is random, returns a view or leaves memory unset.
  static bool suits(const c10::OperatorHandle& op);

  // Before the call, which may change its arguments. Nothing if they cannot be copied.
  static std::optional<Verification> prepare(const c10::OperatorHandle& op, Values arguments);

  // The relative error of the first result against float64; 0 if it is right, and nothing if it
  // cannot be told.
  std::optional<double> error(Values results) const;

 private:
  explicit Verification(const c10::OperatorHandle& op) : op_(op) {}
  at::Tensor replay(at::ScalarType least) const;

  c10::OperatorHandle op_;
  std::vector<c10::IValue> arguments_;
};

}  // namespace cliffless::adapter
