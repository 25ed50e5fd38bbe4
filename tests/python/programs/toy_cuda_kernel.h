// Lets a host compiler take the CUDA spelling of a kernel.
#include "toy_kernel.h"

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
#define __syncthreads toy::barrier

unsigned place_in_group, place_of_group;
static struct {
  unsigned& x;
} threadIdx{place_in_group}, blockIdx{place_of_group};
