// The instructions that only this kernel needs.
#pragma once
#include "ptx_sm90.cuh"

// The same value. But the compiler cannot work out before the main loop what follows from it, and
// then keep that in registers which the loop needs.
template <class Integer>
__device__ __forceinline__ Integer from_here_on(Integer value) {
  if constexpr (sizeof(value) == 8) asm volatile("" : "+l"(value));
  else asm volatile("" : "+r"(value));
  return value;
}

__device__ __forceinline__ float infinity() { return __int_as_float(0x7F800000); }

// Over this lane and those before it.
__device__ __forceinline__ int sum_up_to_lane(int value) {
#pragma unroll
  for (int apart = 1; apart < 32; apart *= 2) {
    const int before = __shfl_up_sync(~0u, value, apart);
    if (threadIdx.x % 32 >= apart) value += before;
  }
  return value;
}

// Unlike fmaxf, it keeps NaN.
__device__ __forceinline__ float max_or_nan(float x, float y) {
  float larger;
  asm("max.NaN.f32 %0, %1, %2;" : "=f"(larger) : "f"(x), "f"(y));
  return larger;
}

// The bits of |x|, but those of -0 for zero, which is what rounding down makes of 0 + -0. They
// order as magnitudes do, with zero last both for a signed maximum and for an unsigned minimum.
__device__ __forceinline__ int magnitude_bits(float x) {
  float magnitude;
  asm("add.rm.f32 %0, %1, 0f80000000;" : "=f"(magnitude) : "f"(fabsf(x)));
  return __float_as_int(magnitude);
}

// As to_halves, but what would be Inf becomes the largest finite half.
template <class Half>
__device__ __forceinline__ unsigned to_finite_halves(float first, float second) {
  unsigned halves;
  if constexpr (Half::is_bf16)
    asm("cvt.rn.satfinite.bf16x2.f32 %0, %1, %2;" : "=r"(halves) : "f"(second), "f"(first));
  else
    asm("cvt.rn.satfinite.f16x2.f32 %0, %1, %2;" : "=r"(halves) : "f"(second), "f"(first));
  return halves;
}

// As copy_async, for one float or two.
template <int floats>
__device__ __forceinline__ void copy_floats(float* to, const float* from, bool inside) {
  asm volatile("{ .reg .pred skip; setp.eq.b32 skip, %2, 0;"
               "  cp.async.ca.shared.global [%0], [%1], %3, skip; }"
               :: "r"(shared_address(to)), "l"(from), "r"(int(inside)), "n"(4 * floats) : "memory");
}

// Under a predicate. The compiler would branch around each, and then wait for each in its turn.
__device__ __forceinline__ float4 load_if(bool wanted, const float* from) {
  float4 x = {};
  asm volatile("{ .reg .pred p; setp.ne.b32 p, %5, 0; @p ld.global.v4.f32 {%0, %1, %2, %3}, [%4]; }"
               : "+f"(x.x), "+f"(x.y), "+f"(x.z), "+f"(x.w) : "l"(from), "r"(int(wanted))
               : "memory");
  return x;
}

__device__ __forceinline__ void store_if(bool wanted, float* to, float x) {
  asm volatile("{ .reg .pred p; setp.ne.b32 p, %2, 0; @p st.global.f32 [%1], %0; }"
               :: "f"(x), "l"(to), "r"(int(wanted)) : "memory");
}

__device__ __forceinline__ void store_if(bool wanted, float* to, float4 x) {
  asm volatile("{ .reg .pred p; setp.ne.b32 p, %5, 0; @p st.global.v4.f32 [%4], {%0, %1, %2, %3}; }"
               :: "f"(x.x), "f"(x.y), "f"(x.z), "f"(x.w), "l"(to), "r"(int(wanted))
               : "memory");
}

// Counts this thread in at the barrier once its `copy_async`s have landed.
__device__ __forceinline__ void arrive_after_copies(Barrier& barrier) {
  asm volatile("cp.async.mbarrier.arrive.noinc.shared::cta.b64 [%0];"
               :: "r"(shared_address(&barrier)) : "memory");
}

#define SUMS_32 "%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15"
#define SUMS_96 SUMS_64 \
  ", %32, %33, %34, %35, %36, %37, %38, %39, %40, %41, %42, %43, %44, %45, %46, %47"
#define D_32 D_16(0)
#define D_96 D_64, D_16(32)
#define FROM_REGISTERS(type, n, operands, add)                                        \
  asm volatile("{ .reg .pred accumulate; setp.ne.b32 accumulate, " add ", 0;"         \
               "  wgmma.mma_async.sync.aligned.m64n" #n "k16.f32." type "." type      \
               "  {" SUMS_##n "}, " operands ", accumulate, 1, 1, 0; }"               \
               : D_##n                                                                \
               : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "l"(b), "r"(int(accumulate)))
#define OF_WIDTH(n, ...)                                                 \
  if constexpr (2 * sums == n) {                                         \
    if constexpr (Half::is_bf16) FROM_REGISTERS("bf16", n, __VA_ARGS__); \
    else FROM_REGISTERS("f16", n, __VA_ARGS__);                          \
  }

// A warpgroup starts d = a b, or d += a b: a is 64 x 16 in registers, b 16 x (2 * sums) in shared.
template <class Half, int sums>
__device__ __forceinline__ void wgmma_from_registers(float (&d)[sums], const unsigned (&a)[4],
                                                     unsigned long long b, bool accumulate) {
  static_assert(sums % 16 == 0 && sums <= 64, "b has 32, 64, 96 or 128 columns");
  OF_WIDTH(32, "{%16, %17, %18, %19}, %20", "%21")
  OF_WIDTH(64, "{%32, %33, %34, %35}, %36", "%37")
  OF_WIDTH(96, "{%48, %49, %50, %51}, %52", "%53")
  OF_WIDTH(128, "{%64, %65, %66, %67}, %68", "%69")
}
