// matmul_int32: the tiles of rungs 6 and 7, with products that wrap as NumPy's int32 does.
//
//   tile   t0 t1 | t0 t1    A thread's results are 4 x 4 patches, spread over the tile so that
//          t2 t3 | t2 t3    neighbours read neighbouring float4s. An SM multiplies only 64
//          ------+------    integers a cycle, so small tiles with no pipeline come near that
//          t0 t1 | t0 t1    limit.
//
// Loads per result: K / tile_m + K / tile_n from global memory.
#include "float4.cuh"

constexpr int threads_down = tile_m / thread_m, threads_across = tile_n / thread_n;
constexpr int threads = threads_down * threads_across;

// A copy does not mind what its bits mean, so A and B travel as floats through the ladder's code.
// The arithmetic is unsigned: that gives the same bits and may wrap, which signed may not.
extern "C" __global__ void __launch_bounds__(threads, blocks_per_sm)
matmul_int32(Index m, Index n, Index k, unsigned alpha, const float* __restrict__ a,
             const float* __restrict__ b, unsigned beta, unsigned* __restrict__ c) {
  __shared__ __align__(16) float a_tile[tile_k][tile_m + 4];
  __shared__ __align__(16) float b_tile[tile_k][tile_n];

  const Corner corner = block_corner<tile_m, tile_n>(n);
  const int row = threadIdx.x / threads_across * 4;
  const int col = threadIdx.x % threads_across * 4;

  unsigned acc[thread_m][thread_n] = {};
  for (Index k0 = 0; k0 < k; k0 += tile_k) {
    TileCopy<threads, tile_m, tile_k, 2> a_copy;
    TileCopy<threads, tile_k, tile_n> b_copy;
    a_copy.load(window_at<tile_m, tile_k>(a, m, k, corner.row, k0));
    b_copy.load(window_at<tile_k, tile_n>(b, k, n, k0, corner.col));
    a_copy.store_transposed(a_tile);
    b_copy.store(b_tile);
    __syncthreads();  // the tiles are whole before anyone reads them

#pragma unroll
    for (int step = 0; step < tile_k; ++step) {
      alignas(16) float a_bits[thread_m], b_bits[thread_n];
#pragma unroll
      for (int i = 0; i < thread_m; i += 4)
        copy_float4(&a_bits[i], &a_tile[step][row + i * threads_down]);
#pragma unroll
      for (int j = 0; j < thread_n; j += 4)
        copy_float4(&b_bits[j], &b_tile[step][col + j * threads_across]);
#pragma unroll
      for (int i = 0; i < thread_m; ++i)
#pragma unroll
        for (int j = 0; j < thread_n; ++j)
          acc[i][j] += __float_as_uint(a_bits[i]) * __float_as_uint(b_bits[j]);
    }
    __syncthreads();  // and read by all before anyone overwrites them
  }

#pragma unroll
  for (int i = 0; i < thread_m; ++i)
#pragma unroll
    for (int j = 0; j < thread_n; ++j) {
      const Index c_row = corner.row + row + i / 4 * 4 * threads_down + i % 4;
      const Index c_col = corner.col + col + j / 4 * 4 * threads_across + j % 4;
      if (c_row >= m || c_col >= n) continue;
      unsigned& result = c[c_row * n + c_col];
      result = beta == 0 ? alpha * acc[i][j] : alpha * acc[i][j] + beta * result;
    }
}
