// bf16_clusters: rung 9, but two blocks that need the same tile of B each fetch half, for both.
//
//                  B's boxes  0  1  2  3     A cluster's blocks run at the same time on
//   block 0   A0   fetches    x     x        neighbouring SMs, and TMA can deliver one
//   block 1   A1   fetches       x     x     read of L2 to both: a multicast.
//
// It is no rung, because at large sizes it gains a percent at most.
// bf16_general needs it where rows lie across cache lines, which doubles the cost of each box.
//
// Loads per result: k / (cluster_m tile_m) + k / tile_n halves from L2, a third less than rung 9.
#include "parts/ring.cuh"
#include "parts/staged_store.cuh"
#include "tile_order.cuh"

struct Shared {
  Stage slots[stages];
  Staging staging[multiplying_warps];
  RingBarriers barriers;
};

__device__ __forceinline__ void load_stage_together(Stage& stage, Barrier& full, const Product& p,
                                                    int row, int col, int k0) {
  constexpr int all_blocks = (1 << cluster_m) - 1;
  arrive_expecting(full, sizeof(Stage));  // whoever sends them
#pragma unroll
  for (int i = 0; i < boxes_down; ++i)
    load_box(&stage.a[i], p.a_map, {k0, row + i * box_side}, full);
#pragma unroll
  for (int first = 0; first < boxes_across; first += cluster_m) {
    const int j = first + blockIdx.x % cluster_m;
    multicast_box(&stage.b[j], p.b_map, {col + j * box_side, k0}, full, all_blocks);
  }
}

extern "C" __global__ void __launch_bounds__(threads, 1) __cluster_dims__(cluster_m)
bf16_clusters(const __grid_constant__ Product p) {
  extern __shared__ __align__(1024) char bytes[];
  Shared& shared = *reinterpret_cast<Shared*>(bytes);
  Ring<cluster_m> ring{shared.slots, shared.barriers};
  ring.set_up();

  const unsigned warp = warp_index();
  const unsigned down = p.m / tile_m, across = p.n / tile_n;
  static_assert(band % cluster_m == 0, "a cluster's tiles must lie one above the other");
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
        ring.fill([&](Stage& stage, Barrier& full) {
          load_stage_together(stage, full, p, row, col, k0);
        });
    });
  }
  sync_cluster();  // no block leaves while another may still arrive at its barriers
}
