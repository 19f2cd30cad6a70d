// Sums that pass through shared memory on their way to C, so that it is written row by row.
#pragma once
#include "parts/unaligned_store.cuh"

constexpr int sheet_fragments = 4;

// 16 x 32 sums, swizzled so that a warp meets no bank conflict along a row or down a column.
struct Sheet {
  __align__(8) float data[mma_m][32];

  __device__ float& at(unsigned row, unsigned col) {
    return data[row][col ^ (row % 4 * 8 + row / 4 * 2)];
  }

  __device__ __forceinline__ void put(const float4 (&sums)[sheet_fragments]) {
#pragma unroll
    for (int j = 0; j < sheet_fragments; ++j) {
      const unsigned row = threadIdx.x % 32 / 4, col = j * mma_n + threadIdx.x % 4 * 2;
      reinterpret_cast<float2&>(at(row, col)) = {sums[j].x, sums[j].y};
      reinterpret_cast<float2&>(at(row + 8, col)) = {sums[j].z, sums[j].w};
    }
  }
};

// A lane stores every `step`th result of one column of C, as far as `rows_left` go.
template <int step, int count>
__device__ __forceinline__ void store_column(const Product& p, float (&sums)[count], BoxCorner top,
                                             int rows_left) {
  Half* in_c = p.c_at(top);
#pragma unroll
  for (float& sum : sums) sum *= p.alpha;
  if (p.beta != 0.0f)
#pragma unroll
    for (int i = 0; i < count; ++i)
      if (i * step < rows_left)
        sums[i] += p.beta * to_floats<Half>(in_c[i * step * p.c_stride].bits).x;
#pragma unroll
  for (int i = 0; i < count; ++i, in_c += step * p.c_stride) {
    const unsigned short bits = to_halves<Half>(sums[i], 0.0f);
    store_if(i * step < rows_left, in_c, Half{bits});
  }
}
