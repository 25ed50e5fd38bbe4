// What every kernel starts with: the names that OpenCL C 1.2, Metal 3.1 and CUDA C spell
// differently, element types, and indexing. No compiler may fuse a product and a sum, so all round
// alike.
#define GROUP 256

#ifdef __OPENCL_VERSION__
#pragma OPENCL FP_CONTRACT OFF
#if DTYPE == 1
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#endif
#define KERNEL __kernel __attribute__((reqd_work_group_size(GROUP, 1, 1))) void
#define FUNCTION static inline __attribute__((always_inline))
#define GLOBAL __global
#define SHARED __local    // declares a group's array
#define LOCAL __local     // qualifies a pointer to one
#define THREAD            // qualifies a pointer to a thread's own variable
#define VALUE(Type) Type  // declares a kernel's parameter that is not a tensor
#define RESTRICT restrict
#define BARRIER() barrier(CLK_LOCAL_MEM_FENCE)
#define LOCAL_ID ((int)get_local_id(0))
#define GROUP_ID ((int)get_group_id(0))
#elif defined(__METAL_VERSION__)
#include <metal_stdlib>
#pragma clang fp contract(off)
// Not the whole namespace, whose many short names would clash with ours.
using metal::ceil;
using metal::fabs;
using metal::floor;
using metal::fma;
using metal::fmax;
using metal::fmin;
using metal::isfinite;
using metal::max;
using metal::min;
using metal::rint;
using metal::sqrt;
uint place_in_group [[thread_position_in_threadgroup]];
uint place_of_group [[threadgroup_position_in_grid]];
#define KERNEL [[kernel, max_total_threads_per_threadgroup(GROUP)]] void
#define FUNCTION static inline __attribute__((always_inline))
#define GLOBAL device
#define SHARED threadgroup
#define LOCAL threadgroup
#define THREAD thread
#define VALUE(Type) constant Type&
#define RESTRICT
#define BARRIER() metal::threadgroup_barrier(metal::mem_flags::mem_threadgroup)
#define LOCAL_ID ((int)place_in_group)
#define GROUP_ID ((int)place_of_group)
#define mul_hi metal::mulhi
#define as_float as_type<float>
#define as_uint as_type<uint>
FUNCTION uint popcount(ulong bits) {
  return metal::popcount((uint)bits) + metal::popcount((uint)(bits >> 32));
}
#else
typedef unsigned char uchar;
typedef unsigned short ushort;
typedef unsigned int uint;
typedef unsigned long ulong;
#define KERNEL extern "C" __global__ __launch_bounds__(GROUP, 3) void
#define FUNCTION static __device__ __forceinline__
#define GLOBAL
#define SHARED __shared__
#define LOCAL
#define THREAD
#define VALUE(Type) Type
#define RESTRICT __restrict__
#define BARRIER() __syncthreads()
#define LOCAL_ID ((int)threadIdx.x)
#define GROUP_ID ((int)blockIdx.x)
#define mul_hi __umulhi
#define popcount __popcll
#define as_float __uint_as_float
#define as_uint __float_as_uint
#endif

#define GLOBAL_ID (GROUP_ID * GROUP + LOCAL_ID)
#define UNROLL _Pragma("unroll")

// Data is an element as it is stored, and Real what it is computed in. DTYPE counts as DType does.
#if DTYPE == 1
typedef double Real;
#else
typedef float Real;
#endif
#define NOT_A_NUMBER ((Real)as_float(0x7FC00000u))

// Metal converts float16 as it does any other type.
#if DTYPE <= 1 || (DTYPE == 2 && defined(__METAL_VERSION__))
#if DTYPE == 2
typedef half Data;
#else
typedef Real Data;
#endif
FUNCTION Real load(GLOBAL const Data* data, int at) { return (Real)data[at]; }
FUNCTION void store(GLOBAL Data* data, int at, Real value) { data[at] = (Data)value; }
#elif DTYPE == 2 && defined(__OPENCL_VERSION__)
typedef ushort Data;
FUNCTION Real load(GLOBAL const Data* data, int at) {
  return vload_half(0, (GLOBAL const half*)(data + at));
}
FUNCTION void store(GLOBAL Data* data, int at, Real value) {
  vstore_half_rte(value, 0, (GLOBAL half*)(data + at));
}
#elif DTYPE == 2
typedef ushort Data;
FUNCTION Real load(const Data* data, int at) {
  float value;
  asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(data[at]));
  return value;
}
FUNCTION void store(Data* data, int at, Real value) {
  ushort bits;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
  data[at] = bits;
}
#elif DTYPE == 3
typedef ushort Data;
FUNCTION Real load(GLOBAL const Data* data, int at) { return as_float((uint)data[at] << 16); }
FUNCTION void store(GLOBAL Data* data, int at, Real value) {
  const uint bits = as_uint(value);
  data[at] = (Data)(value != value ? 0x7FC0 : (bits + 0x7FFF + (bits >> 16 & 1)) >> 16);
}
#endif

// For a quotient whose last bit decides something. OpenCL's own may be off by 2.5 units.
FUNCTION Real divided(Real a, Real b) {
  const Real quotient = a / b;
#if defined(__OPENCL_VERSION__) && DTYPE != 1
  const Real refined = quotient + fma(-quotient, b, a) / b;
  if (isfinite(refined)) return refined;
#endif
  return quotient;
}

// These three mirror arguments.h.
typedef struct {
  int value;
  uint multiplier, shift;
} Divisor;
typedef struct {
  int offset, rank;
  Divisor size[6];
  int stride[6];
} Layout;
typedef struct {
  int offset, stride, present;
} Strip;

// A tensor is two parameters: its memory, and where its elements are.
#define TENSOR(Type, name) GLOBAL Type *RESTRICT name##_data, VALUE(Layout) name
#define VECTOR(Type, name) GLOBAL Type *RESTRICT name##_data, VALUE(Strip) name
#define HAS(vector) (vector.present != 0)
#define LOAD(name, at) load(name##_data, name.offset + (at))
#define STORE(name, at, value) store(name##_data, name.offset + (at), value)
#define ITEM(name, index) name##_data[name.offset + (index)*name.stride]

// Takes the lowest digit off a mixed-radix number. GPUs have no integer division.
FUNCTION int take(THREAD int* rest, Divisor radix) {
  const int quotient = (int)((mul_hi((uint)*rest, radix.multiplier) + (uint)*rest) >> radix.shift);
  const int digit = *rest - quotient * radix.value;
  *rest = quotient;
  return digit;
}

// Of the element with row-major position `index`, without the layout's own offset.
FUNCTION int offset_of(Layout layout, int index) {
  int at = 0;
  UNROLL
  for (int dim = 5; dim > 0; --dim) {
    if (dim < layout.rank) at += take(&index, layout.size[dim]) * layout.stride[dim];
  }
  return at + index * layout.stride[0];
}
