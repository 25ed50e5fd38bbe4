// Lets a host compiler take the Metal spelling of a kernel. Like Metal's, these functions have no
// forms for float64 or for mixed types. Address spaces are erased.
#include "toy_kernel.h"

using uchar = unsigned char;
using half = _Float16;

template <class To, class From>
To as_type(From value) {
  return std::bit_cast<To>(value);
}

namespace metal {

#define TOY_OF_FLOATS(name)                \
  template <std::same_as<float>... Floats> \
  auto name(Floats... values) {            \
    return std::name(values...);           \
  }
TOY_OF_FLOATS(ceil)
TOY_OF_FLOATS(fabs)
TOY_OF_FLOATS(floor)
TOY_OF_FLOATS(fma)
TOY_OF_FLOATS(fmax)
TOY_OF_FLOATS(fmin)
TOY_OF_FLOATS(isfinite)
TOY_OF_FLOATS(rint)
TOY_OF_FLOATS(sqrt)
using std::max, std::min;

inline uint mulhi(uint a, uint b) { return static_cast<uint>(ulong{a} * b >> 32); }
inline uint popcount(uint bits) { return std::popcount(bits); }

enum class mem_flags { mem_threadgroup };
inline void threadgroup_barrier(mem_flags /*flags*/) { toy::barrier(); }

}  // namespace metal

#define __METAL_VERSION__ 310
#define device
#define thread
#define threadgroup
#define constant const
// Metal reserves these.
#define vertex @
#define fragment @
#define double @
