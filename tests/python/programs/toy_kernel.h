// Runs a GPU kernel that was compiled for the host. A group's threads are coroutines.
#pragma once
#include <ucontext.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <functional>
#include <tuple>
#include <vector>

// Metal's prelude defines these, and toy_cuda_kernel.h does for CUDA's.
extern unsigned place_in_group, place_of_group;

namespace toy {

static ucontext_t scheduler, threads[256];
static char stacks[256][16 << 10];
static std::function<void()> body;
static bool done[256];

static void barrier() { swapcontext(&threads[place_in_group], &scheduler); }

static void run_group() {
  for (int i = 0; i < 256; ++i) {
    done[i] = false;
    getcontext(&threads[i]);
    threads[i].uc_stack = {stacks[i], 0, sizeof stacks[i]};
    threads[i].uc_link = &scheduler;
    makecontext(
        &threads[i], [] { body(), done[place_in_group] = true; }, 0);
  }
  while (std::count(done, done + 256, false) > 0) {
    for (place_in_group = 0; place_in_group < 256; ++place_in_group) {
      if (!done[place_in_group]) swapcontext(&scheduler, &threads[place_in_group]);
    }
  }
}

// The parameters are copied now, as a driver does.
template <class... Types>
static std::function<void()> bound(void (*kernel)(Types...), unsigned groups, void** parameters) {
  const std::tuple<std::decay_t<Types>...> values{
      *static_cast<std::decay_t<Types>*>(*parameters++)...};
  return [=] {
    body = [&] { std::apply(kernel, values); };
    for (place_of_group = 0; place_of_group < groups; ++place_of_group) run_group();
  };
}

// For each parameter: 0 for a pointer, the size of what a reference names, and -1 for a copy.
template <class... Types>
static std::vector<long> signature(void (* /*kernel*/)(Types...)) {
  return {(std::is_pointer_v<Types>     ? 0
           : std::is_reference_v<Types> ? long{sizeof(Types)}
                                        : -1)...};
}

}  // namespace toy

#define LAUNCHER(name)                                                                 \
  extern "C" std::function<void()> launch_##name(unsigned groups, void** parameters) { \
    return toy::bound(&name, groups, parameters);                                      \
  }                                                                                    \
  extern "C" std::vector<long> signature_##name() { return toy::signature(&name); }
