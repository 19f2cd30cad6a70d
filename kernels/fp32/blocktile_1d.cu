// Rung 4, blocktile_1d: a thread computes a column of results, and reuses B from a register.
//
//   C   t0 t1 t2 t3    Each thread owns thread_m results, one above the other. They all need the
//       t0 t1 t2 t3    same element of B at each step, so it is read from shared memory once.
//       t0 t1 t2 t3
//
// Loads per result: K / tile_m + K / tile_n from global memory, K + K / thread_m from shared.
#include "tiles.cuh"

constexpr int threads = tile_m / thread_m * tile_n;

extern "C" __global__ void __launch_bounds__(threads, blocks_per_sm)
blocktile_1d(Index m, Index n, Index k, float alpha, const float* __restrict__ a,
             const float* __restrict__ b, float beta, float* __restrict__ c) {
  __shared__ __align__(16) float a_tile[tile_m][tile_k];
  __shared__ __align__(16) float b_tile[tile_k][tile_n];

  const Corner corner = block_corner<tile_m, tile_n>(n);
  const int row = threadIdx.x / tile_n * thread_m;
  const int col = threadIdx.x % tile_n;

  float acc[thread_m] = {};
  for (Index k0 = 0; k0 < k; k0 += tile_k) {
    copy_tile<threads>(a_tile, window_at<tile_m, tile_k>(a, m, k, corner.row, k0));
    copy_tile<threads>(b_tile, window_at<tile_k, tile_n>(b, k, n, k0, corner.col));
    __syncthreads();  // the tiles are whole before anyone reads them

#pragma unroll
    for (int step = 0; step < tile_k; ++step) {
      const float b_value = b_tile[step][col];
#pragma unroll
      for (int i = 0; i < thread_m; ++i) acc[i] += a_tile[row + i][step] * b_value;
    }
    __syncthreads();  // and read by all before anyone overwrites them
  }

#pragma unroll
  for (int i = 0; i < thread_m; ++i) {
    const Index c_row = corner.row + row + i, c_col = corner.col + col;
    if (c_row < m && c_col < n) store_result(&c[c_row * n + c_col], acc[i], alpha, beta);
  }
}
