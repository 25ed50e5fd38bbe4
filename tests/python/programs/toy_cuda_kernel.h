// Lets a host compiler take the CUDA spelling of a kernel. A group's threads are coroutines.
#include <ucontext.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <functional>
#include <tuple>

using std::ceil, std::fabs, std::floor, std::fma, std::fmax, std::fmin, std::isfinite, std::max,
    std::min, std::rint, std::sqrt;

#define __global__
#define __device__
#define __forceinline__ inline
#define __launch_bounds__(threads, groups)
#define __shared__ static
#define __umulhi(a, b) static_cast<unsigned>(static_cast<unsigned long>(a) * (b) >> 32)
#define __popcll __builtin_popcountll
#define __uint_as_float std::bit_cast<float>
#define __float_as_uint std::bit_cast<unsigned>
#define __syncthreads() swapcontext(&toy::threads[threadIdx.x], &toy::scheduler)

static struct {
  unsigned x;
} threadIdx, blockIdx;

namespace toy {

static ucontext_t scheduler, threads[256];
static char stacks[256][16 << 10];
static std::function<void()> body;
static bool done[256];

static void run_group() {
  for (int i = 0; i < 256; ++i) {
    done[i] = false;
    getcontext(&threads[i]);
    threads[i].uc_stack = {stacks[i], 0, sizeof stacks[i]};
    threads[i].uc_link = &scheduler;
    makecontext(
        &threads[i], [] { body(), done[threadIdx.x] = true; }, 0);
  }
  while (std::count(done, done + 256, false) > 0) {
    for (threadIdx.x = 0; threadIdx.x < 256; ++threadIdx.x) {
      if (!done[threadIdx.x]) swapcontext(&scheduler, &threads[threadIdx.x]);
    }
  }
}

// The parameters are copied now, as a driver does.
template <class... Types>
static std::function<void()> bound(void (*kernel)(Types...), unsigned groups, void** parameters) {
  const std::tuple<Types...> values{*static_cast<Types*>(*parameters++)...};
  return [=] {
    body = [&] { std::apply(kernel, values); };
    for (blockIdx.x = 0; blockIdx.x < groups; ++blockIdx.x) run_group();
  };
}

}  // namespace toy

#define LAUNCHER(name)                                                                 \
  extern "C" std::function<void()> launch_##name(unsigned groups, void** parameters) { \
    return toy::bound(&name, groups, parameters);                                      \
  }
