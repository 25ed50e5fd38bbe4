// What one eager run of a captured function did, as a graph for those shapes.
#pragma once

#include <ATen/core/dispatch/Dispatcher.h>

#include "graph/graph.h"

namespace cliffless::adapter {

// The call behind a graph::HostOp.
struct AtenCall {
  // Where one of the node's inputs goes.
  struct Place {
    int argument;
    int item = -1;  // in a list
  };

  c10::OperatorHandle op;
  std::vector<c10::IValue> arguments;  // without those tensors
  std::vector<Place> places;
  bool in_inference_mode = c10::InferenceMode::is_enabled();
};

struct Trace {
  graph::Graph graph;
  std::vector<graph::Ref> inputs;
  std::vector<int> returned_inputs;  // for each output, the input that is the same object, or -1
  std::vector<AtenCall> calls;
  std::vector<at::Tensor> literals;
};

// Why a function cannot run as a graph.
struct Untraceable : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// Dynamo passes a Python float that may change as such a tensor.
inline bool is_number(const at::Tensor& tensor) {
  return tensor.dim() == 0 && tensor.scalar_type() == at::kDouble;
}

// Whether a graph can hold it.
bool is_plain(const at::Tensor& tensor);

inline c10::StorageImpl* storage_of(const at::Tensor& tensor) {
  return tensor.unsafeGetTensorImpl()->unsafe_storage().unsafeGetStorageImpl();
}

using WeakStorage = c10::weak_intrusive_ptr<c10::StorageImpl>;

}  // namespace cliffless::adapter
