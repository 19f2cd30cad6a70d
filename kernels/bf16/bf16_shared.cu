// Rung 2, bf16_shared: a block keeps tiles of A and B in shared memory; ldmatrix deals them out.
//
//   global --16 bytes a thread--> shared --ldmatrix--> fragments --mma--> sums
//
// A warp owns many tensor-core tiles, so each fragment of A meets several of B. One ldmatrix
// fetches 16 x 16 halves and hands each lane just the pairs that mma wants from it.
//
// Loads per result: k / tile_m + k / tile_n halves from global memory, and k / warp_m + k / warp_n
// from shared memory.
#include "parts/warp_tile.cuh"

template <int height, int width>
struct Tile {
  static constexpr int rows = height, chunks = width / chunk_halves;
  uint4 data[rows][chunks];

  __device__ uint4& at(unsigned row, unsigned chunk) { return data[row][chunk]; }
};

extern "C" __global__ void __launch_bounds__(threads, blocks_per_sm)
bf16_shared(Index m, Index n, Index k, float alpha, const Half* __restrict__ a,
            const Half* __restrict__ b, float beta, Half* __restrict__ c) {
  __shared__ Tile<tile_m, tile_k> a_tile;
  __shared__ Tile<tile_k, tile_n> b_tile;
  const Corner corner = block_corner<tile_m, tile_n>(n);

  WarpTile sums;
  for (Index k0 = 0; k0 < k; k0 += tile_k) {
    copy_tile(a_tile, &a[corner.row * k + k0], k);
    copy_tile(b_tile, &b[k0 * n + corner.col], n);
    __syncthreads();  // the tiles are whole before anyone reads them

#pragma unroll
    for (int step = 0; step < steps; ++step) {
      Fragments fragments;
      fragments.load(a_tile, b_tile, step);
      sums.add(fragments);
    }
    __syncthreads();  // and read by all before anyone overwrites them
  }
  sums.store(&c[corner.row * n + corner.col], n, alpha, beta);
}
