// The adapter's entry point. Nothing is ever deregistered, since that crashes threads that are
// computing: while Cliffless is disabled, hooks and allocator pass calls through.
#include <ATen/Parallel.h>
#include <c10/util/Exception.h>
#include <dlfcn.h>

#include <string>

#include "allocator.h"
#include "cliffless/threads.h"
#include "composite.h"
#include "core/platform.h"
#include "entry.h"
#include "graph/captured.h"
#include "serve.h"

#if AT_PARALLEL_OPENMP && !defined(_OPENMP)
#error "This torch uses OpenMP: without -fopenmp, at::parallel_for would silently use one thread."
#endif

namespace cliffless::adapter {
namespace {

class TorchThreads final : public ThreadHost {
 public:
  // In a child that was forked while they were there.
  static inline bool are_lost = false;

 private:
  int count() const override {
    return are_lost || at::in_parallel_region() ? 1 : at::get_num_threads();
  }

  void run(int workers, void (*body)(void*, int), void* context) const override {
    at::parallel_for(0, workers, 1, [&](int64_t first, int64_t end) {
      for (int64_t worker = first; worker < end; ++worker) body(context, static_cast<int>(worker));
    });
  }
};

// GCC's OpenMP threads do not survive a fork, but its record of them does, so a child hangs in its
// first parallel loop. We use threads for calls that stock runs on one, which would add such hangs:
// in the child, and by starting the threads in the parent. So the forking thread ends its workers
// first, and each process starts new ones when it needs them.
void end_workers_before_forks() {
  using Pause = int (*)(int);
  constexpr int kSoftPause = 1;
  Dl_info torch{};
  dladdr(reinterpret_cast<void*>(&at::get_num_threads), &torch);
  static const auto pause = reinterpret_cast<Pause>(
      dlsym(dlopen(torch.dli_fname, RTLD_LAZY | RTLD_NOLOAD), "omp_pause_resource_all"));
  static bool ended = false;
  // Workers free memory as they end. The handler that is registered last runs first, before the
  // pool locks itself.
  Pool::global();
  platform::at_fork([] { ended = pause != nullptr && pause(kSoftPause) == 0; }, nullptr,
                    [] { TorchThreads::are_lost = TorchThreads::are_lost || !ended; });
}

// Registering warns of "Overriding a previously registered kernel", which is the intention.
class Silence final : public c10::WarningHandler {
  void process(const c10::Warning& /*warning*/) override {}
};

void install(const char* torch_build) {
  machine();
  // Slow huge pages are found out here, and not in the program's first call.
  if (void* page = platform::map_pages(platform::kHugePage, platform::Pages::kHugeIfQuick))
    platform::unmap_pages(page, platform::kHugePage);
  open_plans(torch_build);
  set_thread_host(new TorchThreads);
  end_workers_before_forks();
  install_allocator();
  Silence silence;
  const c10::WarningUtils::WarningHandlerGuard guard(&silence);
  static auto* const library =
      new torch::Library(torch::Library::IMPL, "aten", c10::DispatchKey::CPU, __FILE__, __LINE__);
  for (const Hooks::Install install_hooks : Hooks::all()) install_hooks(*library);
  static auto* const composites =
      new torch::Library(torch::Library::IMPL, "aten", c10::DispatchKey::CompositeImplicitAutograd,
                         __FILE__, __LINE__);
  for (const Hooks::Install install_hooks : CompositeHooks::all()) install_hooks(*composites);
  install_graph_ops();
}

}  // namespace
}  // namespace cliffless::adapter

const char* cliffless_install(const char* torch_build) {
  static const std::string failure = [&]() -> std::string {
    try {
      cliffless::adapter::install(torch_build);
      return "";
    } catch (const std::exception& error) {
      return error.what();
    }
  }();
  return failure.empty() ? nullptr : failure.c_str();
}
