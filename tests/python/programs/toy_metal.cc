// A simulation of PyTorch's Metal shader library for the toy device. Kernels are compiled for the
// host, with toy_metal_kernel.h, and run on the toy's queue.
//
// A launch takes TOY_METAL milliseconds longer. TOY_GPU_FAULT is "compile", "launch" or "wrong".
#include <dlfcn.h>

#include <chrono>
#include <cstring>
#include <thread>

#include "gpu/shaders.h"
#include "toy_compiler.h"

extern "C" {
int toy_metal_launches = 0;  // for the tests to read
}

namespace {

class Kernel {
 public:
  Kernel(void* library, const std::string& name)
      : launch_(reinterpret_cast<Launcher>(dlsym(library, ("launch_" + name).c_str()))),
        signature_(reinterpret_cast<std::vector<long> (*)()>(
            dlsym(library, ("signature_" + name).c_str()))()) {
    TORCH_CHECK(signature_.size() <= 31, "Metal has 31 buffers");
  }

  void runCommandBlock(const std::function<void()>& block) { block(); }
  void startEncoding() { values_.clear(); }
  void setArg(unsigned index, const at::TensorBase& tensor) {
    TORCH_CHECK(!tensor.is_cpu() && signature_.at(index) == 0, index, " is no tensor");
    const void* const data = tensor.const_data_ptr();
    keep(index, static_cast<const void*>(&data), sizeof data);
  }
  void setArg(unsigned index, const void* value, uint64_t size) {
    TORCH_CHECK(signature_.at(index) == static_cast<long>(size), index, " has another size");
    keep(index, value, size);
  }
  void dispatch(uint64_t threads, uint64_t group) {
    TORCH_CHECK(setting("TOY_GPU_FAULT") != "launch", "the toy says no");
    TORCH_CHECK(group == 256 && threads > 0 && threads % group == 0, "the groups are not whole");
    std::vector<void*> parameters(signature_.size());
    for (size_t i = 0; i < parameters.size(); ++i) parameters[i] = values_.at(i).data();
    toy_enqueue([kernel = launch_(threads / group, parameters.data())] {
      kernel();
      std::this_thread::sleep_for(std::chrono::milliseconds(std::stoi(setting("TOY_METAL"))));
    });
    ++toy_metal_launches;
  }

 private:
  void keep(unsigned index, const void* value, size_t size) {
    values_[index].resize(size);
    std::memcpy(values_[index].data(), value, size);
  }

  Launcher launch_;
  std::vector<long> signature_;
  std::map<size_t, std::vector<char>> values_;
};

class Library {
 public:
  explicit Library(std::string source) : names_(kernels_in(source)) {
    // C++ has two words for what Metal calls `threadgroup`.
    source = std::regex_replace(source, std::regex("SHARED threadgroup"), "SHARED static");
    source = std::regex_replace(source, std::regex("#include <metal_stdlib>"), "");
    const std::string path = compile_for_host(source, "toy_metal_kernel.h");
    TORCH_CHECK(!path.empty(), "the toy says no");
    library_ = dlopen(path.c_str(), RTLD_NOW);
  }

  std::vector<std::string> getFunctionNames() const { return names_; }
  std::shared_ptr<Kernel> getKernelFunction(const std::string& name) const {
    return std::make_shared<Kernel>(library_, name);
  }

 private:
  std::vector<std::string> names_;
  void* library_;
};

}  // namespace

extern "C" cliffless::adapter::Shaders* compile_shaders(const std::string& source) {
  return new cliffless::adapter::TorchShaders<Library>(source);
}
