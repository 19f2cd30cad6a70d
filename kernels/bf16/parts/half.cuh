// What every rung of this ladder shares. A, B and C hold halves; sums are floats, rounded once.
#pragma once
#include "gemm.cuh"
#include "ptx_warp.cuh"

// parameters.cuh makes `Half` one of Bf16 and Fp16, so that one source serves both.

// One tensor-core instruction multiplies 16 x 16 by 16 x 8.
constexpr int mma_m = 16, mma_n = 8, mma_k = 16;

// 16 bytes: the most that a thread moves at once, and a row of one of ldmatrix's matrices.
constexpr int chunk_halves = 8;

// Makes two neighbours of C out of their sums and, if `with_old_c`, what `pair` held.
template <bool with_old_c>
__device__ __forceinline__ void update_pair(unsigned& pair, const float* sums, float alpha,
                                            float beta) {
  float2 result = {alpha * sums[0], alpha * sums[1]};
  if constexpr (with_old_c) {
    const float2 old = to_floats<Half>(pair);
    result.x += beta * old.x, result.y += beta * old.y;
  }
  pair = to_halves<Half>(result.x, result.y);
}

// Four neighbouring lanes exchange words: lane i's word j becomes lane j's word i.
__device__ __forceinline__ void transpose_among_four(unsigned (&words)[4]) {
#pragma unroll
  for (int bit = 1; bit <= 2; bit *= 2)
#pragma unroll
    for (int i = 0; i < 4; ++i)
      if (!(i & bit)) {
        const bool upper = threadIdx.x & bit;
        const unsigned got = __shfl_xor_sync(~0u, upper ? words[i] : words[i + bit], bit);
        words[i] = upper ? got : words[i], words[i + bit] = upper ? words[i + bit] : got;
      }
}

// A warp stores 16 x 32 sums: the fragments of four instructions, side by side. Of each, a lane
// has two neighbours in row lane / 4 and two more eight rows down. Stored as they lie, those would
// fill half a sector at a time, so the four lanes of a row first trade them for a chunk each.
__device__ __forceinline__ void store_fragments(Half* corner, Index n, const float* acc,
                                                float alpha, float beta) {
  const unsigned lane = threadIdx.x % 32;
#pragma unroll
  for (int down = 0; down < 2; ++down) {
    uint4& chunk = *reinterpret_cast<uint4*>(corner + (lane / 4 + 8 * down) * n + lane % 4 * 8);
    unsigned pairs[4] = {};
    if (beta != 0.0f) {  // as in BLAS, the old C is not read otherwise: it may hold NaN
      const uint4 old = chunk;
      pairs[0] = old.x, pairs[1] = old.y, pairs[2] = old.z, pairs[3] = old.w;
      transpose_among_four(pairs);
    }
#pragma unroll
    for (int j = 0; j < 4; ++j) update_pair<true>(pairs[j], &acc[4 * j + 2 * down], alpha, beta);
    transpose_among_four(pairs);
    chunk = {pairs[0], pairs[1], pairs[2], pairs[3]};
  }
}
