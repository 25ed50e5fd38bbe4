// The ops through which cliffless/_graph reaches a Captured. PyTorch's own binding converts their
// arguments, and releases the GIL.
#include <ATen/core/dispatch/ObservedOperators.h>
#include <torch/library.h>

#include "graph/captured.h"

namespace cliffless::adapter {
namespace {

template <class T>
T* at_address(int64_t address) {
  return reinterpret_cast<T*>(address);  // NOLINT(performance-no-int-to-ptr)
}

template <class Kernel>
void define(torch::Library& library, const std::string& schema, Kernel kernel) {
  // Profilers see the ops inside a graph, and not these.
  c10::ObservedOperators::getUnobservedOperatorList().insert("cliffless_graph::" +
                                                             schema.substr(0, schema.find('(')));
  library.def(schema.c_str(), std::move(kernel));
}

}  // namespace

void install_graph_ops() {
  auto& library =
      *new torch::Library(torch::Library::DEF, "cliffless_graph", std::nullopt, __FILE__, __LINE__);
  define(library, "create(bool[] is_weight, int numbers) -> int",
         [](const c10::List<bool>& is_weight, int64_t numbers) -> int64_t {
           return reinterpret_cast<intptr_t>(new Captured(is_weight.vec(), numbers));
         });
  define(library, "destroy(int handle) -> ()",
         [](int64_t handle) { delete at_address<Captured>(handle); });
  define(library, "forget(int handle, int storage) -> ()",
         [](int64_t handle, int64_t storage) { at_address<Captured>(handle)->forget(storage); });
  define(library, "may_run_twice(int handle) -> bool",
         [](int64_t handle) { return at_address<Captured>(handle)->may_run_twice(); });
  define(library, "run(int handle, int arguments) -> Tensor[]?",
         [](int64_t handle, int64_t arguments) {
           return at_address<Captured>(handle)->run(at_address<int64_t>(arguments));
         });
  define(library, "begin_trace(int handle, int arguments) -> bool",
         [](int64_t handle, int64_t arguments) {
           return at_address<Captured>(handle)->begin_trace(at_address<int64_t>(arguments));
         });
  define(library, "end_trace(Tensor[]? outputs) -> str",
         [](const Captured::Outputs& outputs) { return Captured::end_trace(outputs); });
}

}  // namespace cliffless::adapter
