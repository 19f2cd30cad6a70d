// Rung 3, shared_memory: a block loads each tile of A and B once, and all its threads reuse it.
//
//       tile_k       tile_n         The block walks along K. At each stop it copies a tile of A
//      +------+    +--------+       and one of B into shared memory, waits, and every thread adds
//      |a_tile| x  | b_tile |       tile_k products to its one element of C.
//      +------+    +--------+
//
// Loads per result: K / tile_m + K / tile_n from global memory, 2 K from shared memory.
#include "tiles.cuh"

constexpr int threads = tile_m * tile_n;

extern "C" __global__ void __launch_bounds__(threads, blocks_per_sm)
shared_memory(Index m, Index n, Index k, float alpha, const float* __restrict__ a,
              const float* __restrict__ b, float beta, float* __restrict__ c) {
  __shared__ __align__(16) float a_tile[tile_m][tile_k];
  __shared__ __align__(16) float b_tile[tile_k][tile_n];

  const Corner corner = block_corner<tile_m, tile_n>(n);
  const int row = threadIdx.x / tile_n;
  const int col = threadIdx.x % tile_n;

  float acc = 0.0f;
  for (Index k0 = 0; k0 < k; k0 += tile_k) {
    copy_tile<threads>(a_tile, window_at<tile_m, tile_k>(a, m, k, corner.row, k0));
    copy_tile<threads>(b_tile, window_at<tile_k, tile_n>(b, k, n, k0, corner.col));
    __syncthreads();  // the tiles are whole before anyone reads them

#pragma unroll
    for (int step = 0; step < tile_k; ++step) acc += a_tile[row][step] * b_tile[step][col];
    __syncthreads();  // and read by all before anyone overwrites them
  }

  const Index c_row = corner.row + row, c_col = corner.col + col;
  if (c_row < m && c_col < n) store_result(&c[c_row * n + c_col], acc, alpha, beta);
}
