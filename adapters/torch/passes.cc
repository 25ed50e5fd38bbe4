#include "passes.h"

#include <ATen/SavedTensorHooks.h>
#include <ATen/SequenceNumber.h>
#include <c10/core/AutogradState.h>
#include <torch/csrc/autograd/function.h>
#include <torch/csrc/autograd/graph_task.h>

#include <atomic>

namespace cliffless::adapter {
namespace {

std::atomic<int> latest_graph_task{-1};
std::atomic<int64_t> backward_passes{0};
// As this thread last saw them in a backward pass.
thread_local uint64_t nodes_at_backward = 0;
thread_local int64_t passes_at_backward = 0;

// Checkpointing runs its forward pass under hooks for saved tensors, or in an autograd.Function.
// The latter switches forward-mode gradients off, which no_grad does not.
bool may_be_computed_again(const c10::AutogradState& state) {
  return !at::SavedTensorDefaultHooks::get_tls_state().stack.empty() ||
         (!state.get_fw_grad_mode() && !state.get_inference_mode());
}

}  // namespace

void watch_passes() {
  const int task = torch::autograd::get_current_graph_task_id();
  if (task < 0) return;
  if (latest_graph_task.load(std::memory_order_relaxed) != task) {
    latest_graph_task = task;
    ++backward_passes;
  }
  nodes_at_backward = at::sequence_number::peek();
  passes_at_backward = backward_passes;
}

Pass current_pass() {
  const int64_t passes = backward_passes;
  const c10::AutogradState& state = c10::AutogradState::get_tls_state();
  const bool again = may_be_computed_again(state);
  const uint64_t next = at::sequence_number::peek();
  // A call that is recorded has made its own node already.
  const uint64_t own = next > 0 ? next - 1 : 0;
  // The node that accumulates a leaf's gradient has no place in the order.
  if (const auto node = torch::autograd::get_current_node();
      node && node->sequence_nr() != UINT64_MAX) {
    return {Pass::Kind::kBackward, node->thread_id(), node->sequence_nr(), passes,
            again || state.get_grad_mode() ? std::optional(own) : std::nullopt};
  }
  const bool records = again || (state.get_grad_mode() && next != nodes_at_backward);
  // Many programs record graphs and never run one backward. They would wait for ever.
  const bool awaits = again || (records && passes > 0);
  // A GPU's backward passes run on another thread, and so leave no mark among this one's nodes.
  const bool marked = passes > 0 && passes == passes_at_backward;
  return {awaits ? Pass::Kind::kForward : Pass::Kind::kPlain, at::RecordFunction::currentThreadId(),
          marked    ? nodes_at_backward
          : records ? own
                    : next,
          passes};
}

}  // namespace cliffless::adapter
