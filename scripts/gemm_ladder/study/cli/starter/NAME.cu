// NAME: C = alpha A B + beta C. A is m x k, B is k x n and C is m x n, all row-major.
//
//       tile_k       tile_n         A block computes one tile of C, a thread one element of it.
//      +------+    +--------+       The block walks along K. At each stop it copies a tile of A
//      |a_tile| x  | b_tile |       and one of B into shared memory, and multiplies them there.
//      +------+    +--------+
//
// Loads per result: K / tile_m + K / tile_n from global memory, 2 K from shared memory.
#include "gemm.cuh"  // Index, block_corner, store_result, and the parameters of NAME.yaml

constexpr int threads = tile_m * tile_n;

// Copies the tile whose top left is matrix[top][left]. What hangs over an edge becomes zero.
template <int rows, int cols>
__device__ void load_tile(float (&tile)[rows][cols], const float* matrix, Index height, Index width,
                          Index top, Index left) {
  for (int i = threadIdx.x; i < rows * cols; i += threads) {
    const Index row = top + i / cols, col = left + i % cols;
    tile[i / cols][i % cols] = row < height && col < width ? matrix[row * width + col] : 0.0f;
  }
}

extern "C" __global__ void __launch_bounds__(threads)
NAME_kernel(Index m, Index n, Index k, float alpha, const float* __restrict__ a,
    const float* __restrict__ b, float beta, float* __restrict__ c) {
  __shared__ float a_tile[tile_m][tile_k];
  __shared__ float b_tile[tile_k][tile_n];

  const Corner corner = block_corner<tile_m, tile_n>(n);
  const int row = threadIdx.x / tile_n;
  const int col = threadIdx.x % tile_n;

  float acc = 0.0f;
  for (Index k0 = 0; k0 < k; k0 += tile_k) {
    load_tile(a_tile, a, m, k, corner.row, k0);
    load_tile(b_tile, b, k, n, k0, corner.col);
    __syncthreads();  // the tiles are whole before anyone reads them

    for (int step = 0; step < tile_k; ++step) acc += a_tile[row][step] * b_tile[step][col];
    __syncthreads();  // and read by all before anyone overwrites them
  }

  const Index c_row = corner.row + row, c_col = corner.col + col;
  if (c_row < m && c_col < n) store_result(&c[c_row * n + c_col], acc, alpha, beta);
}
