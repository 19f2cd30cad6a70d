// Rung 7, warptile: a warp owns a compact tile, laid out so that shared memory has no conflicts.
//
//   warp's tile   t0 t1 t2 t3 | t0 t1 t2 t3    A thread's results are 4 x 4 patches, spread over
//                 t4 t5 t6 t7 | t4 t5 t6 t7    the warp's tile. Neighbouring lanes then read
//                 ------------+------------    neighbouring float4s, which lie in different banks.
//                 t0 t1 t2 t3 | t0 t1 t2 t3    In rung 6 they are thread_n floats apart, and
//                 t4 t5 t6 t7 | t4 t5 t6 t7    meet in the same banks.
//
// Loads per result: as rung 6, and each is served in as few passes as its bytes allow.
#include "float4.cuh"

constexpr int lanes_down = warp_m / thread_m;
constexpr int lanes_across = warp_n / thread_n;
constexpr int warps_across = tile_n / warp_n;
constexpr int threads = tile_m / warp_m * warps_across * 32;
static_assert(lanes_down * lanes_across == 32, "a warp's lanes must cover its tile");

extern "C" __global__ void __launch_bounds__(threads, blocks_per_sm)
warptile(Index m, Index n, Index k, float alpha, const float* __restrict__ a,
         const float* __restrict__ b, float beta, float* __restrict__ c) {
  // A warp stores 16 rows of A, two float4s of each. The padding moves the second 16 banks on.
  __shared__ __align__(16) float a_tile[tile_k][tile_m + 4];
  __shared__ __align__(16) float b_tile[tile_k][tile_n];

  const Corner corner = block_corner<tile_m, tile_n>(n);
  const int warp = threadIdx.x / 32, lane = threadIdx.x % 32;
  const int row = warp / warps_across * warp_m + lane / lanes_across * 4;
  const int col = warp % warps_across * warp_n + lane % lanes_across * 4;

  float acc[thread_m][thread_n] = {};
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
      alignas(16) float a_values[thread_m], b_values[thread_n];
#pragma unroll
      for (int i = 0; i < thread_m; i += 4)
        copy_float4(&a_values[i], &a_tile[step][row + i * lanes_down]);
#pragma unroll
      for (int j = 0; j < thread_n; j += 4)
        copy_float4(&b_values[j], &b_tile[step][col + j * lanes_across]);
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
      const Index c_row = corner.row + row + i / 4 * 4 * lanes_down + i % 4;
      const Index c_col = corner.col + col + j * lanes_across;
      if (c_row < m) store_results(&c[c_row * n + c_col], n - c_col, &acc[i][j], alpha, beta);
    }
}
