// An op's arguments and results, as the doctor sees them. Nothing here calls an op.
#pragma once

#include <ATen/core/ivalue.h>

#include "doctor/recording.h"

namespace cliffless::adapter {

using Values = c10::ArrayRef<const c10::IValue>;

// Whether its sizes, strides and storage can be read, and its memory is real.
bool is_ordinary(const at::Tensor& tensor);
int64_t distinct_bytes(const at::Tensor& tensor);

// Calls visit(tensor) for each defined tensor, those in lists too.
template <class Visit>
void for_each_tensor(Values values, const Visit& visit) {
  for (const c10::IValue& value : values) {
    if (value.isTensor() && value.toTensor().defined()) visit(value.toTensor());
    if (!value.isList()) continue;
    const auto items = value.toListRef();
    if (!items.empty() && !items[0].isInt())
      for_each_tensor(Values(items.data(), items.size()), visit);
  }
}

struct Signature {
  // Integers count unless they are likely to be positions, as in a view op.
  Signature(Values values, bool with_integers);

  uint64_t hash = 0;
  c10::Device device = c10::kCPU;  // the first that is not the CPU
  int64_t bytes = 0;
};

// With a recording, saves samples of the values that a replay cannot make up.
std::vector<doctor::Argument> describe_arguments(Values values, doctor::Recording* samples,
                                                 bool floats_too);

// The largest share among the large CPU tensors, from a sample.
double denormal_share(Values values);

}  // namespace cliffless::adapter
