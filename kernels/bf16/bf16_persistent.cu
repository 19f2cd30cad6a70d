// Rung 8, bf16_persistent: a block stays on its SM, and stores one tile while it starts the next.
//
//   producer       load tile 0 | load tile 1      | load tile 2        The ring never drains, and
//   consumers        multiply 0  |r| multiply 1     |r| multiply 2     the consumers pause only to
//   TMA                            | store 0 |        | store 1 |      round their sums (r).
//
// In rung 7 an SM's tensor cores wait while a block stores, ends, and the next one fills its ring.
//
// Loads per result: as rung 7.
#include "parts/ring.cuh"
#include "parts/staged_store.cuh"

struct Shared {
  Stage slots[stages];
  Staging staging[multiplying_warps];
  RingBarriers barriers;
};

extern "C" __global__ void __launch_bounds__(threads, 1)
bf16_persistent(const __grid_constant__ Product p) {
  extern __shared__ __align__(1024) char bytes[];
  Shared& shared = *reinterpret_cast<Shared*>(bytes);
  Ring<> ring{shared.slots, shared.barriers};
  ring.set_up();

  const unsigned warp = warp_index();
  const unsigned down = p.m / tile_m, across = p.n / tile_n;
  auto for_each_tile = [&](auto work) {
    for (unsigned tile = blockIdx.x; tile < down * across; tile += gridDim.x)
      work(tile / across * tile_m, tile % across * tile_n);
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
