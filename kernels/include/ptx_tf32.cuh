// The tensor cores' instructions in TF32. Their registers and bytes are laid out as in FP16, with
// one float in the place of two halves.
#pragma once
#include "ptx_warp.cuh"

// To nearest, with the 13 bits that tensor cores ignore cleared.
__device__ __forceinline__ unsigned to_tf32(float x) {
  unsigned bits;
  asm("cvt.rna.tf32.f32 %0, %1;" : "=r"(bits) : "f"(x));
  return bits;
}

// A warp adds a 16 x 8 times an 8 x 8 matrix to 16 x 8 floats.
__device__ __forceinline__ void mma_tf32(float* d, const unsigned (&a)[4], const unsigned* b) {
  asm("mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32 "
      "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
      : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3])
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]));
}

#if __CUDA_ARCH__ == 900
#include "ptx_sm90.cuh"

// A warpgroup starts d = a b, or d += a b, with a 64 x 8 in registers and b 8 x 128 in shared.
__device__ __forceinline__ void wgmma_tf32(float (&d)[64], const unsigned (&a)[4],
                                           unsigned long long b, bool accumulate) {
  asm volatile("{ .reg .pred accumulate; setp.ne.b32 accumulate, %69, 0;"
               "  wgmma.mma_async.sync.aligned.m64n128k8.f32.tf32.tf32 {" SUMS_128 "},"
               "  {%64, %65, %66, %67}, %68, accumulate, 1, 1; }"
               : D_128
               : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "l"(b), "r"(int(accumulate)));
}
#endif
