// What an op's name says about it.
#pragma once

#include <string_view>

namespace cliffless::doctor {

struct Traits {
  bool is_operator = false;  // a dispatcher op, as opposed to an autograd node or a compiled region
  bool covered = false;      // Cliffless has a kernel for it
  // The same for an op that most others use too, so it says nothing about one that calls it.
  bool cheap_covered = false;
  bool lowered = false;       // Cliffless can write it in other ops, on a device that lacks it
  bool syncs = false;         // its result is needed on the host, so it waits for the device
  bool asks_copy = false;     // whoever calls it expects a copy
  bool lays_out = false;      // it copies only to change the layout
  bool is_copy = false;       // aten::copy_
  bool falls_back = false;    // it starts PyTorch's CPU fallback
  bool multiplies = false;    // mm or bmm, with an addend or without
  bool is_view = false;       // or it only allocates, so it queues no work on a device
  bool communicates = false;  // a collective, such as all-reduce
  bool needs_device = false;  // it belongs to a GPU's library
  bool by_value = false;      // its speed depends on the values of its floating-point arguments
  const char* backend = nullptr;

  static Traits of(std::string_view name);
};

inline constexpr std::string_view kCollectives =
    "*c10d* nccl* rccl* xccl:* hccl:* gloo:* ucc:* mpi:*";

// For the scope that PyTorch's DataLoader opens around each batch.
inline bool is_loader_scope(std::string_view name) {
  return name.starts_with("enumerate(DataLoader)");
}

// For the scope around an optimiser's step, as in "Optimizer.step#Adam.step": "Adam". Else empty.
std::string_view optimizer_of(std::string_view scope);

// `patterns` are separated by spaces. Each may start or end with a *.
bool matches(std::string_view stem, std::string_view patterns);

// "aten::add_" gives "add". Other namespaces stay.
std::string_view stem_of(std::string_view name);

}  // namespace cliffless::doctor
