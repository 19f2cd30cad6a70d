// tiled16: a second matmul. `basic`, with 16 x 16 tiles in shared memory.
//
//      +------+    +------+     Each thread loads one element of each tile, and then uses 16 of
//      |a_tile| x  |b_tile|     each. Where a tile hangs over an edge it loads zero, so no matrix
//      +------+    +------+     is padded, and a block walks only as far as K goes.
//
// Loads per result: K / 8 from global memory, 2 K from shared memory.
#include "gemm.cuh"

extern "C" __global__ void __launch_bounds__(tile * tile)
tiled16(Index m, Index n, Index k, float alpha, const float* __restrict__ a,
        const float* __restrict__ b, float beta, float* __restrict__ c) {
  __shared__ float a_tile[tile][tile];
  __shared__ float b_tile[tile][tile];

  const Corner corner = block_corner<tile, tile>(n);
  const int x = threadIdx.x, y = threadIdx.y;
  const Index row = corner.row + y, col = corner.col + x;

  float acc = 0.0f;
  for (Index k0 = 0; k0 < k; k0 += tile) {
    a_tile[y][x] = row < m && k0 + x < k ? a[row * k + k0 + x] : 0.0f;
    b_tile[y][x] = k0 + y < k && col < n ? b[(k0 + y) * n + col] : 0.0f;
    __syncthreads();  // the tiles are whole before anyone reads them

#pragma unroll
    for (int step = 0; step < tile; ++step) acc += a_tile[y][step] * b_tile[step][x];
    __syncthreads();  // and read by all before anyone overwrites them
  }

  if (row < m && col < n) store_result(&c[row * n + col], acc, alpha, beta);
}
