// Records the outermost ops that one thread calls, with the strides that they really gave.
#pragma once

#include <ATen/record_function.h>

#include <unordered_map>

#include "core/function_ref.h"
#include "graph/trace.h"

namespace cliffless::adapter {

class Tracer {
 public:
  // Starts to record on this thread. The inputs are plain, and outlive it.
  explicit Tracer(at::TensorList inputs);
  ~Tracer();
  Tracer(const Tracer&) = delete;
  Tracer& operator=(const Tracer&) = delete;

  static bool is_active();

  // Throws Untraceable.
  Trace finish(at::TensorList outputs);

 private:
  // The weak reference keeps another storage from getting the address.
  struct Known {
    WeakStorage storage;
    int buffer;
    int64_t start;  // of the buffer in the storage, in bytes
  };

  static std::unique_ptr<at::ObserverContext> enter(const at::RecordFunction& function);
  static void leave(const at::RecordFunction& function, at::ObserverContext* context);
  void attempt(FunctionRef<void()> step);

  void begin_op(const at::RecordFunction& function);
  void end_op(const std::vector<c10::IValue>& results);
  void check_unrecorded_result() const;
  void check_view() const;
  bool lower_op(const std::vector<at::Tensor>& results);
  void add_host_op(const std::vector<at::Tensor>& results);

  bool knows(const at::Tensor& tensor) const { return known_.contains(storage_of(tensor)); }
  void bind(const at::Tensor& tensor, int buffer, int64_t start = 0);
  graph::Ref add_buffer(const at::Tensor& tensor, graph::Buffer buffer, int64_t start = 0);
  graph::Ref add_literal(const at::Tensor& tensor);
  graph::Ref ref_of(const at::Tensor& tensor);

  const at::TensorList inputs_;
  Trace trace_;
  std::unordered_map<c10::StorageImpl*, Known> known_;
  std::string failure_;
  at::CallbackHandle callback_;
  const bool had_callbacks_, had_gradients_;
  int depth_ = 0;

  // The outermost op at hand.
  std::optional<c10::OperatorHandle> op_;
  std::vector<c10::IValue> arguments_;
  std::vector<graph::Ref> refs_;  // of the arguments that are tensors, before the op ran
  bool is_random_ = false;
};

}  // namespace cliffless::adapter
