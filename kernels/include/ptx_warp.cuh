// Instructions that CUDA C++ has no word for: on every card in FP16, and from sm_80 up in BF16.
#pragma once
#include "async.cuh"

// The two half types. Only the instructions below look inside one.
struct Fp16 {
  static constexpr bool is_bf16 = false;
  unsigned short bits;
};

struct Bf16 {
  static constexpr bool is_bf16 = true;
  unsigned short bits;
};

__device__ __forceinline__ unsigned shared_address(const void* pointer) {
  return __cvta_generic_to_shared(pointer);
}

__device__ __forceinline__ void prefetch(const void* address) {
  asm volatile("prefetch.global.L1 [%0];" ::"l"(address));
}

// Two floats rounded to halves in one register, `first` in its low half; and back.
template <class Half = Fp16>
__device__ __forceinline__ unsigned to_halves(float first, float second) {
  unsigned halves;
  if constexpr (Half::is_bf16)
    asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(halves) : "f"(second), "f"(first));
  else
#if __CUDA_ARCH__ >= 800
    asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(halves) : "f"(second), "f"(first));
#else
    asm("{ .reg .f16 x, y; cvt.rn.f16.f32 x, %1; cvt.rn.f16.f32 y, %2; mov.b32 %0, {x, y}; }"
        : "=r"(halves)
        : "f"(first), "f"(second));
#endif
  return halves;
}

template <class Half = Fp16>
__device__ __forceinline__ float2 to_floats(unsigned halves) {
  float2 floats;
  if constexpr (Half::is_bf16)  // the upper 16 bits of a float
    floats = {__uint_as_float(halves << 16), __uint_as_float(halves & 0xFFFF0000)};
  else
    asm("{ .reg .f16 x, y; mov.b32 {x, y}, %2; cvt.f32.f16 %0, x; cvt.f32.f16 %1, y; }"
        : "=f"(floats.x), "=f"(floats.y)
        : "r"(halves));
  return floats;
}

// A warp loads four 8 x 8 matrices of halves. Each lane gives the address of one row, and gets
// from each matrix the pair of halves at row lane / 4, column lane % 4 * 2.
__device__ __forceinline__ void load_matrices(unsigned (&to)[4], unsigned row_address) {
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(to[0]), "=r"(to[1]), "=r"(to[2]), "=r"(to[3])
               : "r"(row_address)
               : "memory");
}

__device__ __forceinline__ void load_matrices_transposed(unsigned (&to)[4], unsigned row_address) {
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(to[0]), "=r"(to[1]), "=r"(to[2]), "=r"(to[3])
               : "r"(row_address)
               : "memory");
}

// A warp adds a 16 x 16 times a 16 x 8 matrix of halves to 16 x 8 floats.
#define MMA(type)                                                             \
  asm("mma.sync.aligned.m16n8k16.row.col.f32." type "." type ".f32 "          \
      "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"       \
      : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3])                        \
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]))
template <class Half = Fp16>
__device__ __forceinline__ void mma(float* d, const unsigned (&a)[4], const unsigned* b) {
#if __CUDA_ARCH__ >= 800
  if constexpr (Half::is_bf16) MMA("bf16");
  else MMA("f16");
#else  // Turing sums 8 terms at a time
  static_assert(!Half::is_bf16, "tensor cores take BF16 from sm_80 up");
  for (int i = 0; i < 2; ++i)
    asm("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 "
        "{%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %2, %3};"
        : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3])
        : "r"(a[2 * i]), "r"(a[2 * i + 1]), "r"(b[i]));
#endif
}
#undef MMA
