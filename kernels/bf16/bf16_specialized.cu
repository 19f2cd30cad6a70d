// Rung 7, bf16_specialized: one warpgroup only loads, and the others only multiply.
//
//   producer     wait until a slot is free, order its boxes, wait ...     Warp specialisation.
//                      ^ free                  v full                     No barrier stops the
//   consumers    wait until a slot is full, multiply, release it ...      whole block any more.
//
// In rung 6 the tensor cores run dry at every stage, while all warps meet and one orders the next.
//
// Loads per result: as rung 6.
#include "parts/ring.cuh"

struct Shared {
  Stage slots[stages];
  RingBarriers barriers;
};

extern "C" __global__ void __launch_bounds__(threads, 1)
bf16_specialized(const __grid_constant__ Product p) {
  extern __shared__ __align__(1024) char bytes[];
  Shared& shared = *reinterpret_cast<Shared*>(bytes);
  Ring<> ring{shared.slots, shared.barriers};
  ring.set_up();

  const unsigned warp = warp_index();
  const Corner corner = block_corner<tile_m, tile_n>(p.n);

  if (warp < multiplying_warps) {
    become_consumer();
    Sums acc = {};
    ring.multiply(acc, warp, p.k / tile_k, [](int) {});
    store_from_registers(p, acc, corner.row + warp * mma_m, corner.col);
  } else if (become_producer(warp)) {
    for (int k0 = 0; k0 < p.k; k0 += tile_k)
      ring.fill([&](Stage& stage, Barrier& full) {
        load_stage(stage, full, p, corner.row, corner.col, k0);
      });
  }
}
