// The ops through which cliffless/_graph reaches a Captured. PyTorch's own binding converts their
// arguments, and releases the GIL.
#include <ATen/core/dispatch/ObservedOperators.h>
#include <torch/library.h>

#include "graph/captured.h"

namespace cliffless::adapter {
namespace {

Captured& captured_at(int64_t handle) {
  return *reinterpret_cast<Captured*>(handle);  // NOLINT(performance-no-int-to-ptr)
}

template <class Kernel>
void define(torch::Library& library, const std::string& schema, Kernel kernel) {
  // Profilers see the ops inside a graph, and not these.
  c10::ObservedOperators::getUnobservedOperatorList().insert("cliffless_graph::" + schema.substr(0, schema.find('(')));
  library.def(schema.c_str(), std::move(kernel));
}

}  // namespace

void install_graph_ops() {
  auto& library = *new torch::Library(torch::Library::DEF, "cliffless_graph", std::nullopt, __FILE__, __LINE__);
  define(library, "create(bool[] is_weight) -> int", [](const c10::List<bool>& is_weight) -> int64_t {
    return reinterpret_cast<intptr_t>(new Captured(is_weight.vec()));
  });
  define(library, "destroy(int handle) -> ()", [](int64_t handle) { delete &captured_at(handle); });
  define(library, "forget(int handle, int storage) -> ()", [](int64_t handle, int64_t storage) { captured_at(handle).forget(storage); });
  define(library, "run(int handle, Tensor[] inputs, int[] numbers) -> Tensor[]?",
         [](int64_t handle, at::TensorList inputs, at::IntArrayRef numbers) {
           return captured_at(handle).run(inputs, numbers);
         });
  define(library, "begin_trace(int handle, Tensor[] inputs, int[] numbers) -> bool",
         [](int64_t handle, at::TensorList inputs, at::IntArrayRef numbers) {
           return captured_at(handle).begin_trace(inputs, numbers);
         });
  define(library, "end_trace(Tensor[]? outputs) -> str",
         [](const Captured::Outputs& outputs) { return Captured::end_trace(outputs); });
}

}  // namespace cliffless::adapter
