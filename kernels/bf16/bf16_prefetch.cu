// Rung 5, bf16_prefetch: a step's fragments are loaded while the step before it is multiplied.
//
//   ldmatrix   1 | 2 | 3 | barrier, 0 of the next stage | 1 |     In rung 4 the tensor cores stand
//   mma        0 | 1 | 2 |          3                   | 0 |     idle after each barrier, until
//                                                                 the first fragments are in.
//
// Loads per result: as rung 4.
#include "parts/swizzled_tile.cuh"
#include "parts/warp_tile.cuh"

struct Stage {
  Tile<tile_m, tile_k> a;
  Tile<tile_k, tile_n> b;
};

extern "C" __global__ void __launch_bounds__(threads, blocks_per_sm)
bf16_prefetch(Index m, Index n, Index k, float alpha, const Half* __restrict__ a,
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

  Fragments fragments[2];
  wait_for_copies<stages - 2>();
  __syncthreads();
  fragments[0].load(ring[0].a, ring[0].b, 0);

  WarpTile sums;
  int slot = 0, spent_slot = stages - 1;
  for (Index k0 = 0; k0 < k; k0 += tile_k) {
#pragma unroll
    for (int step = 0; step < steps; ++step) {
      if (step == steps - 1) {
        wait_for_copies<stages - 2>();
        __syncthreads();  // the next stage is whole, and this one is read by all
        spent_slot = slot, slot = (slot + 1) % stages;
      }
      fragments[(step + 1) % 2].load(ring[slot].a, ring[slot].b, (step + 1) % steps);
      // Half of the copies at a time, so that they do not hold up the next ldmatrix.
      const Index ahead = k0 + (stages - 1) * tile_k;
      if (step == 0) fetch_a(ring[spent_slot], ahead);
      if (step == 1) fetch_b(ring[spent_slot], ahead);
      sums.add(fragments[step % 2]);
    }
  }
  sums.store(&c[corner.row * n + corner.col], n, alpha, beta);
}
