// What a back end has kernels for. It is asked at each call, since it may register them after us.
#include <ATen/core/dispatch/Dispatcher.h>

#include "lowering/lowering.h"

namespace cliffless::adapter::lowering {

bool has_kernel(const c10::OperatorName& name, c10::DispatchKey backend) {
  const std::string& overload = name.overload_name;
  for (const std::string& form :
       {overload, overload + "_out", std::string("out"), std::string("grad_input")}) {
    const auto op = c10::Dispatcher::singleton().findOp({name.name, form});
    if (op && op->hasKernelForDispatchKey(backend)) return true;
  }
  return false;
}

Refusal refuse_backend(c10::DispatchKey backend) {
  static const c10::OperatorName kNeeded[] = {{"aten::index_select", ""},
                                              {"aten::add", "Tensor"},
                                              {"aten::mul", "Tensor"},
                                              {"aten::floor", ""},
                                              {"aten::clamp", ""}};
  for (const auto& name : kNeeded) {
    if (!has_kernel(name, backend)) return "the device has no gathers or arithmetic of its own";
  }
  return nullptr;
}

}  // namespace cliffless::adapter::lowering
