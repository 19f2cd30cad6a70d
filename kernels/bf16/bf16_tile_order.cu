// Rung 9, bf16_tile_order: tiles are taken down bands, so that a wave covers a squarish part of C.
//
//   rung 8   0 1 2 3 4 5 6 7      rung 9   0 2 4 6 . . . .      Eight tiles read 1 + 8 strips
//            . . . . . . . .               1 3 5 7 . . . .      of A and B there, 2 + 4 here.
//
// By now the card is held back by its power, and bytes that are not moved raise the clock.
//
// Loads per result: as rung 8 from L2, and fewer of them reach DRAM.
#include "parts/ring.cuh"
#include "parts/staged_store.cuh"
#include "tile_order.cuh"

struct Shared {
  Stage slots[stages];
  Staging staging[multiplying_warps];
  RingBarriers barriers;
};

extern "C" __global__ void __launch_bounds__(threads, 1)
bf16_tile_order(const __grid_constant__ Product p) {
  extern __shared__ __align__(1024) char bytes[];
  Shared& shared = *reinterpret_cast<Shared*>(bytes);
  Ring<> ring{shared.slots, shared.barriers};
  ring.set_up();

  const unsigned warp = warp_index();
  const unsigned down = p.m / tile_m, across = p.n / tile_n;
  auto for_each_tile = [&](auto work) {
    for (unsigned tile = blockIdx.x; tile < down * across; tile += gridDim.x) {
      const TilePlace place = place_in_bands<band>(tile, down, across);
      work(place.row * tile_m, place.col * tile_n);
    }
  };

  if (warp < multiplying_warps) {
    become_consumer();
    HeldResults results{p, shared.staging[warp]};
    Sums acc = {};
    for_each_tile([&](int row, int col) {
      ring.multiply(acc, warp, p.k / tile_k, [&](int) { results.store_next(); });
      results.store_rest();
      results.take(acc, {col, row + int(warp) * mma_m});
    });
    results.finish();
  } else if (become_producer(warp)) {
    for_each_tile([&](int row, int col) {
      for (int k0 = 0; k0 < p.k; k0 += tile_k)
        ring.fill([&](Stage& stage, Barrier& full) { load_stage(stage, full, p, row, col, k0); });
    });
  }
}
