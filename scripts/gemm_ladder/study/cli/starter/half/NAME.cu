// NAME: C = alpha A B + beta C in BF16 or FP16, on tensor cores. A is m x k, B is k x n and C is
// m x n, all row-major. Sums are floats, and are rounded once.
//
// A block copies tiles of A and B into shared memory. Each of its warps computes 16 x 16 of C from
// them, with two mma instructions for each 16 along K. kernels/bf16 shows where to go from here.
#include "gemm.cuh"      // Index, block_corner, `Half`, and the parameters of NAME.yaml
#include "ptx_warp.cuh"  // load_matrices, mma, to_halves, to_floats

constexpr int warps_across = tile_n / 16;
constexpr int threads = tile_m / 16 * warps_across * 32;

// Copies the tile whose top left is matrix[top][left]. What hangs over an edge becomes zero.
template <int rows, int cols>
__device__ void load_tile(Half (&tile)[rows][cols], const Half* matrix, Index height, Index width,
                          Index top, Index left) {
  for (int i = threadIdx.x; i < rows * cols; i += threads) {
    const Index row = top + i / cols, col = left + i % cols;
    tile[i / cols][i % cols] = row < height && col < width ? matrix[row * width + col] : Half{};
  }
}

extern "C" __global__ void __launch_bounds__(threads)
NAME_kernel(Index m, Index n, Index k, float alpha, const Half* __restrict__ a,
    const Half* __restrict__ b, float beta, Half* __restrict__ c) {
  __shared__ __align__(16) Half a_tile[tile_m][tile_k];
  __shared__ __align__(16) Half b_tile[tile_k][tile_n];

  const Corner corner = block_corner<tile_m, tile_n>(n);
  const int warp = threadIdx.x / 32, lane = threadIdx.x % 32;
  const int row = warp / warps_across * 16, col = warp % warps_across * 16;

  float acc[8] = {};
  for (Index k0 = 0; k0 < k; k0 += tile_k) {
    load_tile(a_tile, a, m, k, corner.row, k0);
    load_tile(b_tile, b, k, n, k0, corner.col);
    __syncthreads();  // the tiles are whole before anyone reads them

    for (int step = 0; step < tile_k; step += 16) {
      // Each lane points at 8 halves of a 16 x 16 square, and gets its fragment of that square.
      const int down = lane % 16, across = lane / 16 * 8;
      unsigned a_fragment[4], b_fragment[4];
      load_matrices(a_fragment, shared_address(&a_tile[row + down][step + across]));
      load_matrices_transposed(b_fragment, shared_address(&b_tile[step + down][col + across]));
      mma<Half>(&acc[0], a_fragment, &b_fragment[0]);
      mma<Half>(&acc[4], a_fragment, &b_fragment[2]);
    }
    __syncthreads();  // and read by all before anyone overwrites them
  }

#pragma unroll
  for (int i = 0; i < 8; ++i) {  // where mma has left each sum
    const Index c_row = corner.row + row + lane / 4 + i / 2 % 2 * 8;
    const Index c_col = corner.col + col + lane % 4 * 2 + i / 4 * 8 + i % 2;
    if (c_row >= m || c_col >= n) continue;
    Half& result = c[c_row * n + c_col];
    const float old = beta == 0.0f ? 0.0f : to_floats<Half>(result.bits).x;  // it may hold NaN
    result.bits = to_halves<Half>(alpha * acc[i] + beta * old, 0.0f);
  }
}
