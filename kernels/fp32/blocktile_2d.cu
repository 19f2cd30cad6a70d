// Rung 5, blocktile_2d: a thread computes a rectangle of results, and reuses both A and B.
//
//   C   t0 t0 t1 t1    Each thread owns thread_m x thread_n results. At each step it reads
//       t0 t0 t1 t1    thread_m values of A and thread_n of B into registers, and adds their
//       t2 t2 t3 t3    outer product: many multiplications for few loads.
//       t2 t2 t3 t3
//
// Loads per result: K / tile_m + K / tile_n from global, K / thread_m + K / thread_n from shared.
#include "tiles.cuh"

constexpr int threads_across = tile_n / thread_n;
constexpr int threads = tile_m / thread_m * threads_across;

extern "C" __global__ void __launch_bounds__(threads, blocks_per_sm)
blocktile_2d(Index m, Index n, Index k, float alpha, const float* __restrict__ a,
             const float* __restrict__ b, float beta, float* __restrict__ c) {
  __shared__ __align__(16) float a_tile[tile_m][tile_k];
  __shared__ __align__(16) float b_tile[tile_k][tile_n];

  const Corner corner = block_corner<tile_m, tile_n>(n);
  const int row = threadIdx.x / threads_across * thread_m;
  const int col = threadIdx.x % threads_across * thread_n;

  float acc[thread_m][thread_n] = {};
  for (Index k0 = 0; k0 < k; k0 += tile_k) {
    copy_tile<threads>(a_tile, window_at<tile_m, tile_k>(a, m, k, corner.row, k0));
    copy_tile<threads>(b_tile, window_at<tile_k, tile_n>(b, k, n, k0, corner.col));
    __syncthreads();  // the tiles are whole before anyone reads them

#pragma unroll
    for (int step = 0; step < tile_k; ++step) {
      float a_values[thread_m], b_values[thread_n];
#pragma unroll
      for (int i = 0; i < thread_m; ++i) a_values[i] = a_tile[row + i][step];
#pragma unroll
      for (int j = 0; j < thread_n; ++j) b_values[j] = b_tile[step][col + j];
#pragma unroll
      for (int i = 0; i < thread_m; ++i)
#pragma unroll
        for (int j = 0; j < thread_n; ++j) acc[i][j] += a_values[i] * b_values[j];
    }
    __syncthreads();  // and read by all before anyone overwrites them
  }

#pragma unroll
  for (int i = 0; i < thread_m; ++i)
#pragma unroll
    for (int j = 0; j < thread_n; ++j) {
      const Index c_row = corner.row + row + i, c_col = corner.col + col + j;
      if (c_row < m && c_col < n) store_result(&c[c_row * n + c_col], acc[i][j], alpha, beta);
    }
}
