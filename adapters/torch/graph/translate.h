// What ATen's ops are in a graph's terms.
#pragma once

#include "core/function_ref.h"
#include "graph/trace.h"

namespace cliffless::adapter {

// `names` are separated by spaces, and have no "aten::".
bool is_one_of(std::string_view op, std::string_view names);

// Whether an argument is no tensor of the graph, but absent or a Python number.
inline bool is_constant_argument(const at::Tensor& tensor) {
  return !tensor.defined() || tensor.unsafeGetTensorImpl()->is_wrapped_number();
}

// Adds nodes of ours that compute `output`, which is dense. Returns false if there are none for
// this call. An in-place op is translated like its plain form.
bool translate(graph::Graph& graph, const c10::FunctionSchema& schema,
               const std::vector<c10::IValue>& arguments,
               FunctionRef<graph::Ref(const at::Tensor&)> ref_of, const graph::Ref& output);

// Of all the settings that translate() looks at.
int64_t translation_settings();

graph::HostOp::Takes layouts_taken_by(const c10::OperatorHandle& op);
// For an op that is tagged as random: false if its probability of dropout is 0.
bool may_draw(const c10::FunctionSchema& schema, const std::vector<c10::IValue>& arguments);

}  // namespace cliffless::adapter
