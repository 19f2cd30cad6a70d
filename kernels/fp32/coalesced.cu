// Rung 2, coalesced: neighbouring threads take neighbouring columns.
//
//   C   t0 t1 t2 t3    At each step a warp reads one element of A, which all its threads share,
//       .  .  .  .     and 32 neighbours in a row of B, which the hardware fetches as one
//       .  .  .  .     128-byte transaction.
//
// Loads per result: still 2 K from global memory, but in a sixteenth of the transactions.
#include "gemm.cuh"

constexpr int threads = tile_m * tile_n;

extern "C" __global__ void __launch_bounds__(threads, blocks_per_sm)
coalesced(Index m, Index n, Index k, float alpha, const float* __restrict__ a,
          const float* __restrict__ b, float beta, float* __restrict__ c) {
  const Corner corner = block_corner<tile_m, tile_n>(n);
  const int row = threadIdx.x / tile_n;
  const int col = threadIdx.x % tile_n;
  if (corner.row + row >= m || corner.col + col >= n) return;

  const float* a_row = a + (corner.row + row) * k;
  const float* b_col = b + corner.col + col;
  float acc = 0.0f;
#pragma unroll unrolled_steps
  for (Index step = 0; step < k; ++step) acc += a_row[step] * b_col[step * n];

  store_result(&c[(corner.row + row) * n + corner.col + col], acc, alpha, beta);
}
