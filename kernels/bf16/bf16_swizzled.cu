// Rung 3, bf16_swizzled: each row of a tile keeps its chunks in another order, in other banks.
//
//   banks    0-3  4-7  8-11 ...      ldmatrix reads the same 16-byte chunk of eight rows at once.
//   row 0    [0]   1    2    3       Rows are a multiple of 128 bytes long, so in rung 2 all eight
//   row 1     1   [0]   3    2       lie in the same four banks, and take turns. Stored at
//   row 2     2    3   [0]   1       chunk XOR row % 8, they cover all 32 banks, and unlike
//   row 3     3    2    1   [0]      padding it costs no memory.
//
// Loads per result: as rung 2, in an eighth of the passes through shared memory.
#include "parts/swizzled_tile.cuh"
#include "parts/warp_tile.cuh"

extern "C" __global__ void __launch_bounds__(threads, blocks_per_sm)
bf16_swizzled(Index m, Index n, Index k, float alpha, const Half* __restrict__ a,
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
