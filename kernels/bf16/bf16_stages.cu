// Rung 4, bf16_stages: the next tiles are on their way while the tensor cores work on this one.
//
//   slot 0   multiply 0 | fetch 3    |            | multiply 3     cp.async copies from global to
//   slot 1              | multiply 1 | fetch 4    |                shared memory, past registers,
//   slot 2   fetch 2    |            | multiply 2 | fetch 5        and its thread goes on at once.
//
// Loads per result: as rung 3, but nobody waits for them.
#include "parts/swizzled_tile.cuh"
#include "parts/warp_tile.cuh"

struct Stage {
  Tile<tile_m, tile_k> a;
  Tile<tile_k, tile_n> b;
};

extern "C" __global__ void __launch_bounds__(threads, blocks_per_sm)
bf16_stages(Index m, Index n, Index k, float alpha, const Half* __restrict__ a,
            const Half* __restrict__ b, float beta, Half* __restrict__ c) {
  extern __shared__ __align__(128) char shared[];
  Stage* ring = reinterpret_cast<Stage*>(shared);
  const Corner corner = block_corner<tile_m, tile_n>(n);

  auto fetch_a = [&](Stage& stage, Index k0) {
    if (k0 < k) copy_tile_async(stage.a, &a[corner.row * k + k0], k);
  };
  auto fetch_b = [&](Stage& stage, Index k0) {
    if (k0 < k) copy_tile_async(stage.b, &b[k0 * n + corner.col], n);
    commit_copies();  // even if empty, so that the count of groups in flight holds to the end
  };
  for (int slot = 0; slot < stages - 1; ++slot)
    fetch_a(ring[slot], slot * tile_k), fetch_b(ring[slot], slot * tile_k);

  WarpTile sums;
  int slot = 0, spent_slot = stages - 1;
  for (Index k0 = 0; k0 < k; k0 += tile_k) {
    wait_for_copies<stages - 2>();
    __syncthreads();  // this stage is whole, and the one before it is read by all
    const Index ahead = k0 + (stages - 1) * tile_k;
    fetch_a(ring[spent_slot], ahead), fetch_b(ring[spent_slot], ahead);

#pragma unroll
    for (int step = 0; step < steps; ++step) {
      Fragments fragments;
      fragments.load(ring[slot].a, ring[slot].b, step);
      sums.add(fragments);
    }
    spent_slot = slot, slot = (slot + 1) % stages;
  }
  sums.store(&c[corner.row * n + corner.col], n, alpha, beta);
}
