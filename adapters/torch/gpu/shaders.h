// One Metal source, compiled and launched by PyTorch's own shader library. Only a Mac's torch has
// that library. The tests compile this file against a simulation of it.
#pragma once

#include <ATen/core/TensorBase.h>

#include <ATen/native/mps/MetalShaderLibrary.h>

#include <map>
#include <memory>
#include <span>
#include <string>

namespace cliffless::adapter {

class Shaders {
 public:
  // A tensor, or else a value.
  struct Parameter {
    at::TensorBase tensor;
    const void* value = nullptr;
    size_t size = 0;
  };
  // It throws with the compiler's log.
  using Compile = Shaders* (*)(const std::string& source);

  virtual ~Shaders() = default;
  // On the current MPS stream.
  virtual void launch(const char* kernel, uint64_t threads, uint64_t group,
                      std::span<const Parameter> parameters) = 0;
};

template <class Library = at::native::mps::DynamicMetalShaderLibrary>
class TorchShaders final : public Shaders {
 public:
  // Making a kernel's pipeline is the second half of compiling it, so that happens here too.
  explicit TorchShaders(const std::string& source) : library_(source) {
    for (const std::string& name : library_.getFunctionNames())
      kernels_[name] = library_.getKernelFunction(name);
  }

  void launch(const char* name, uint64_t threads, uint64_t group,
              std::span<const Parameter> parameters) override {
    auto& kernel = *kernels_.at(name);
    kernel.runCommandBlock([&] {
      kernel.startEncoding();
      for (unsigned i = 0; i < parameters.size(); ++i) {
        const auto& [tensor, value, size] = parameters[i];
        tensor.defined() ? kernel.setArg(i, tensor) : kernel.setArg(i, value, size);
      }
      kernel.dispatch(threads, group);
    });
  }

 private:
  Library library_;
  std::map<std::string, decltype(library_.getKernelFunction(""))> kernels_;
};

}  // namespace cliffless::adapter
