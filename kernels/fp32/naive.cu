// Rung 1, naive: one thread computes one element of C.
//
//   C   t0 . . .     Neighbouring threads take neighbouring rows. At each step a warp reads
//       t1 . . .     32 elements of A that lie a whole row apart, so every one of them is a
//       t2 . . .     memory transaction of its own.
//
// Loads per result: 2 K from global memory.
//
// The sizes that no line here defines (tile_m, tile_n, ...) are in naive.yaml.
#include "gemm.cuh"

constexpr int threads = tile_m * tile_n;

extern "C" __global__ void __launch_bounds__(threads, blocks_per_sm)
naive(Index m, Index n, Index k, float alpha, const float* __restrict__ a,
      const float* __restrict__ b, float beta, float* __restrict__ c) {
  const Corner corner = block_corner<tile_m, tile_n>(n);
  const int row = threadIdx.x % tile_m;
  const int col = threadIdx.x / tile_m;
  if (corner.row + row >= m || corner.col + col >= n) return;

  const float* a_row = a + (corner.row + row) * k;
  const float* b_col = b + corner.col + col;
  float acc = 0.0f;
#pragma unroll unrolled_steps
  for (Index step = 0; step < k; ++step) acc += a_row[step] * b_col[step * n];

  store_result(&c[(corner.row + row) * n + corner.col + col], acc, alpha, beta);
}
