// The epilogue where the operands have been swapped: the kernel has computed C' = B' A', so a
// warp's 16 rows are 16 columns of the caller's C. That is one sector of each of its rows.
#pragma once
#include "parts/boxes.cuh"

// A warp transposes four 8 x 8 matrices of halves, which it holds as ldmatrix leaves them.
__device__ __forceinline__ void transpose_each(unsigned (&matrices)[4]) {
#pragma unroll
  for (unsigned& matrix : matrices)
    asm volatile("movmatrix.sync.aligned.m8n8.trans.b16 %0, %0;" : "+r"(matrix));
}

// In each square of 16 x 16, a lane ends up with a whole row of one of the four matrices.
template <bool with_old_c>
__device__ __forceinline__ void store_swapped(const Product& p, const Sums& acc, BoxCorner corner) {
  const int lane = threadIdx.x % 32;
  const int row = corner.col + lane % 4 / 2 * 8 + lane / 4, col = corner.row + lane % 2 * 8;
  const int rows_left = col < p.m ? p.n - row : 0;
  Half* in_c = p.c_at({col, row, corner.matrix});
#pragma unroll
  for (int down = 0; down < tile_n; down += 16, in_c += 16 * p.c_stride) {
    uint4& chunk = *reinterpret_cast<uint4*>(in_c);
    const uint4 old = with_old_c && down < rows_left ? chunk : uint4{};
    unsigned pairs[4] = {old.x, old.y, old.z, old.w};
    if constexpr (with_old_c) transpose_among_four(pairs), transpose_each(pairs);
#pragma unroll
    for (int v = 0; v < 4; ++v)
      update_pair<with_old_c>(pairs[v], &acc[down / 2 + 2 * v], p.alpha, p.beta);
    transpose_each(pairs), transpose_among_four(pairs);
    if (down < rows_left) chunk = {pairs[0], pairs[1], pairs[2], pairs[3]};
  }
}
