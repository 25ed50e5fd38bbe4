#include "gpu/nvrtc.h"

#include <dlfcn.h>
#include <glob.h>

#include <memory>

#include "core/platform.h"
#include "gpu/cuda.h"
#include "gpu/runtime.h"

namespace cliffless::gpu::nvrtc {
namespace {

std::filesystem::path& torch_folder() {
  static auto* const folder = new std::filesystem::path;
  return *folder;
}

std::vector<std::string> matching(const std::filesystem::path& pattern) {
  glob_t found{};
  glob(pattern.c_str(), 0, nullptr, &found);  // NOLINT(concurrency-mt-unsafe)
  std::vector<std::string> paths(found.gl_pathv, found.gl_pathv + found.gl_pathc);
  globfree(&found);
  return paths;
}

std::vector<std::string> places() {
  if (!cuda::stand_in().empty()) return {cuda::stand_in()};
  if (std::string named = platform::environment("CLIFFLESS_NVRTC"); !named.empty()) return {named};
  std::vector<std::string> paths;
  if (!torch_folder().empty()) {
    for (const char* folder : {".", "../../nvidia/*/lib"}) {
      for (const std::string& path : matching(torch_folder() / folder / "libnvrtc.so.*"))
        paths.push_back(path);
    }
  }
  paths.insert(paths.end(), {"libnvrtc.so.13", "libnvrtc.so.12"});
  return paths;
}

struct Compiler {
  Compiler() {
    // It asks for its built-ins by name alone, and pip's folders are on no search path.
    Dl_info self{};
    if (dladdr(reinterpret_cast<void*>(version), &self) == 0) return;
    const auto folder = std::filesystem::path(self.dli_fname).parent_path();
    for (const std::string& path : matching(folder / "libnvrtc-builtins.so.*"))
      dlopen(path.c_str(), RTLD_LAZY | RTLD_LOCAL);
  }

  static const Compiler& get() {
    static const Compiler compiler;
    return compiler;
  }

  const Library library{places()};
  int (*version)(int* major, int* minor) = library.find("nvrtcVersion");
  int (*create)(void** program, const char* source, const char* name, int headers,
                const char* const* header_texts,
                const char* const* header_names) = library.find("nvrtcCreateProgram");
  int (*destroy)(void** program) = library.find("nvrtcDestroyProgram");
  int (*compile)(void* program, int count,
                 const char* const* options) = library.find("nvrtcCompileProgram");
  int (*log_size)(void* program, size_t* size) = library.find("nvrtcGetProgramLogSize");
  int (*log)(void* program, char* text) = library.find("nvrtcGetProgramLog");
  int (*code_size)(void* program, size_t* size) = library.find("nvrtcGetCUBINSize");
  int (*code)(void* program, char* image) = library.find("nvrtcGetCUBIN");
};

}  // namespace

void look_near(const std::filesystem::path& torch_libraries) { torch_folder() = torch_libraries; }

std::string version() {
  int major = 0, minor = 0;
  Compiler::get().version(&major, &minor);
  return std::to_string(major) + "." + std::to_string(minor);
}

std::string compile(const std::string& source, int architecture) {
  const Compiler& c = Compiler::get();
  void* program = nullptr;
  if (c.create(&program, source.c_str(), "kernel.cu", 0, nullptr, nullptr) != 0)
    throw std::runtime_error("NVRTC cannot create a program");
  const std::shared_ptr<void> owner(program, [&c](void* p) { c.destroy(&p); });
  const std::string target = "--gpu-architecture=sm_" + std::to_string(architecture);
  const char* const options[] = {target.c_str(), "--fmad=false", "-w"};
  const bool compiled = c.compile(program, std::size(options), options) == 0;
  size_t size = 0;
  (compiled ? c.code_size : c.log_size)(program, &size);
  std::string result(size, '\0');
  if (size > 0) (compiled ? c.code : c.log)(program, result.data());
  if (compiled && size > 0) return result;
  throw std::runtime_error("NVRTC says: " +
                           result.substr(0, result.find_first_of(std::string_view("\n\0", 2))));
}

}  // namespace cliffless::gpu::nvrtc
