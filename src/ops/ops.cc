#include "ops/ops.h"

namespace cliffless {

std::span<OpInfo* const> all_ops() {
#define CLIFFLESS_ADDRESS(name, Problem) &name##_op(),
  static OpInfo* const ops[] = {CLIFFLESS_OPS(CLIFFLESS_ADDRESS)};
  return ops;
}

OpInfo& find_op(std::string_view name) {
  std::string known;
  for (OpInfo* op : all_ops()) {
    if (name == op->name) return *op;
    known += (known.empty() ? "" : ", ") + std::string(op->name);
  }
  throw Error("unknown op '" + std::string(name) + "'; the ops are " + known);
}

}  // namespace cliffless
