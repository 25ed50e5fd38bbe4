// What every kernel starts with: the names that CUDA C and OpenCL C 1.2 spell differently, element
// types, and indexing. Neither compiler may fuse a product and a sum, so both round alike.
#define GROUP 256

#ifdef __OPENCL_VERSION__
#pragma OPENCL FP_CONTRACT OFF
#if DTYPE == 1
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#endif
#define KERNEL __kernel __attribute__((reqd_work_group_size(GROUP, 1, 1))) void
#define FUNCTION static inline __attribute__((always_inline))
#define GLOBAL __global
#define SHARED __local  // declares a group's array
#define LOCAL __local   // qualifies a pointer to one
#define RESTRICT restrict
#define BARRIER() barrier(CLK_LOCAL_MEM_FENCE)
#define LOCAL_ID ((int)get_local_id(0))
#define GROUP_ID ((int)get_group_id(0))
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

#if DTYPE <= 1
typedef Real Data;
FUNCTION Real load(GLOBAL const Data* data, int at) { return data[at]; }
FUNCTION void store(GLOBAL Data* data, int at, Real value) { data[at] = value; }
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
  data[at] = value != value ? 0x7FC0 : (bits + 0x7FFF + (bits >> 16 & 1)) >> 16;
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
  int offset, stride;
} Strip;

// A tensor is two parameters: its memory, and where its elements are.
#define TENSOR(Type, name) GLOBAL Type *RESTRICT name##_data, Layout name
#define VECTOR(Type, name) GLOBAL Type *RESTRICT name##_data, Strip name
#define LOAD(name, at) load(name##_data, name.offset + (at))
#define STORE(name, at, value) store(name##_data, name.offset + (at), value)
#define ITEM(name, index) name##_data[name.offset + (index)*name.stride]

// Takes the lowest digit off a mixed-radix number. GPUs have no integer division.
FUNCTION int take(int* rest, Divisor radix) {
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
