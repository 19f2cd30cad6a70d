// Rung 6, vectorized: every load and store moves four floats.
//
//   A   a b c d   ->   a_tile   a e     Global memory is read and written a float4 at a time.
//       e f g h                 b f     A's tile is stored transposed, so that the thread_m values
//                               c g     that a thread needs at each step are neighbours too,
//                               d h     like those of B.
//
// Loads per result: as many floats as rung 5, in a quarter of the instructions.
#include "float4.cuh"

constexpr int threads_across = tile_n / thread_n;
constexpr int threads = tile_m / thread_m * threads_across;

extern "C" __global__ void __launch_bounds__(threads, blocks_per_sm)
vectorized(Index m, Index n, Index k, float alpha, const float* __restrict__ a,
           const float* __restrict__ b, float beta, float* __restrict__ c) {
  __shared__ __align__(16) float a_tile[tile_k][tile_m];
  __shared__ __align__(16) float b_tile[tile_k][tile_n];

  const Corner corner = block_corner<tile_m, tile_n>(n);
  const int row = threadIdx.x / threads_across * thread_m;
  const int col = threadIdx.x % threads_across * thread_n;

  float acc[thread_m][thread_n] = {};
  for (Index k0 = 0; k0 < k; k0 += tile_k) {
    TileCopy<threads, tile_m, tile_k> a_copy;
    TileCopy<threads, tile_k, tile_n> b_copy;
    a_copy.load(window_at<tile_m, tile_k>(a, m, k, corner.row, k0));
    b_copy.load(window_at<tile_k, tile_n>(b, k, n, k0, corner.col));
    a_copy.store_transposed(a_tile);
    b_copy.store(b_tile);
    __syncthreads();  // the tiles are whole before anyone reads them

#pragma unroll
    for (int step = 0; step < tile_k; ++step) {
      alignas(16) float a_values[thread_m], b_values[thread_n];
#pragma unroll
      for (int i = 0; i < thread_m; i += 4) copy_float4(&a_values[i], &a_tile[step][row + i]);
#pragma unroll
      for (int j = 0; j < thread_n; j += 4) copy_float4(&b_values[j], &b_tile[step][col + j]);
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
    for (int j = 0; j < thread_n; j += 4) {
      const Index c_row = corner.row + row + i, c_col = corner.col + col + j;
      if (c_row < m) store_results(&c[c_row * n + c_col], n - c_col, &acc[i][j], alpha, beta);
    }
}
