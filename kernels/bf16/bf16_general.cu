// Rung 10, bf16_general: any shape, layout and stack. This is what `auto` runs on Hopper.
//
// A call is these launches, in order (bf16_general.py):
//
//   pad        only for an operand with unaligned rows that many tiles read: copy it for TMA
//   multiply   whole tiles, wave after wave; then those left over, split along K to fill the SMs
//   reduce     only after such a split-K: add the partial sums in FP32, and round once
//
// The loop is that of bf16_clusters. TMA reads zeros beyond K, so it has no ragged end. Each launch
// is a programmatic dependent launch (PDL), which hides about a microsecond. The launcher compiles
// the kernel for the product at hand:
//
//   loads      by TMA; or, for unaligned rows that few tiles read, by teams of warps
//   epilogue   by TMA, during the next tile; or by the warp, if C is unaligned or A and B swapped
//   tile       from 128 x 256 in pairs, down to 64 x 64 with four blocks to an SM
//
// Matrices that are smaller still take `multiply_small`, which does without the ring.
#include "parts/problem.cuh"
#include "parts/reduce.cuh"
#include "parts/small.cuh"
#include "parts/swapped_store.cuh"
#include "parts/unaligned_store.cuh"

// All up to here overlaps with the launch before.
__device__ __forceinline__ Work first_work(const Problem& p) {
  const Work work = p.schedule.piece(blockIdx.x / cluster_m);
  follow_previous_launch();
  return work;
}

// Calls visit(a, b) for each stage of each of the block's pieces.
template <class Visit>
__device__ __forceinline__ void for_each_stage(const Problem& p, Visit visit) {
  Work work = first_work(p);
  // Every other tile goes through K backwards, and so begins with what L2 has just seen.
  for (bool backwards = false; p.schedule.has(work); backwards ^= true) {
    const BoxCorner& at = work.corner;
    BoxesOfA a(p.a, p.product.m, at.row, at.matrix);
    BoxesOfB b(p.b, p.product.n, at.col, at.matrix);
#pragma unroll(is_short_stage && all_by_tma ? 4 : 1)
    for (int i = 0; i < work.stage_count; ++i) {
      const int k0 = (work.first_stage + (backwards ? work.stage_count - 1 - i : i)) * tile_k;
      a.k0 = b.k0 = k0;
      visit(a, b);
    }
    work = p.schedule.after(work);
  }
}

// One thread orders what TMA can load.
__device__ __forceinline__ void order_stage(const Problem& p, Stage& stage, BoxesOfA a, BoxesOfB b,
                                            Barrier& landed) {
  arrive_expecting(landed, a_by_tma * a.bytes(p.a) + b_by_tma * b.bytes(p.b));
  if constexpr (a_by_tma) a.order<1>(stage.a, p.product.a_map, p.a.edge_map, landed);
  if constexpr (b_by_tma) b.order<cluster_m>(stage.b, p.product.b_map, p.b.edge_map, landed);
}

__device__ __forceinline__ void produce(const Problem& p, Ring<cluster_m>& ring) {
  for_each_stage(p, [&](BoxesOfA a, BoxesOfB b) {
    ring.fill([&](Stage& stage, Barrier& full) { order_stage(p, stage, a, b, full); });
  });
  // A block must outlive the arrivals that its neighbour sends it.
  for (int i = 0; cluster_m > 1 && i < stages; ++i) ring.fill([](Stage&, Barrier&) {});
}

// The unaligned boxes are dealt out to the teams in turn, from stage to stage.
__device__ __forceinline__ void produce_in_teams(const Problem& p, Ring<cluster_m>& ring,
                                                 Shared& shared, unsigned warp) {
  constexpr int of_a = !a_by_tma * boxes_down;
  Overhangs& overhangs = shared.overhangs[warp / box_warps];
  int mine = warp / box_warps;  // counted from this stage's first
  for_each_stage(p, [&](BoxesOfA a, BoxesOfB b) {
    if (mine >= unaligned_boxes) {
      ring.advance();
    } else {
      ring.fill([&](Stage& stage, Barrier& full) {
        if (mine == 0 && warp % box_warps == 0 && elect_one()) order_stage(p, stage, a, b, full);
        if (of_a && mine < of_a) a.load(mine, stage.a, overhangs, p.a.source);
        else if constexpr (!b_by_tma) b.load(mine - of_a, stage.b, overhangs, p.b.source);
        arrive(full);
      });
      mine += teams;
    }
    mine -= unaligned_boxes;
  });
}

__device__ __forceinline__ void consume(const Problem& p, Ring<cluster_m>& ring, Staging& staging,
                                        unsigned warp) {
  Work work = first_work(p);
  __builtin_assume(p.product.c_has_map == c_by_tma);  // HeldResults has code for both
  HeldResults results{p.product, staging};
  Sums acc = {};
  for (Work next; p.schedule.has(work); work = next) {
    ring.start<a_k_major, b_k_major>(acc, warp, work.stage_count, [&](int i) {
      if (c_by_tma && i % store_every == store_every - 1) results.store_next();
    });
    if constexpr (c_by_tma) results.store_rest();
    next = p.schedule.after(work);  // while the last stage is being multiplied
    ring.finish(acc, work.stage_count);

    BoxCorner corner = work.corner;
    corner.row += warp * mma_m;
    if (corner.row >= p.product.m) continue;
    if (work.piece >= p.schedule.whole_tiles) {
      store_partial_sums(p.product, p.schedule, acc, work.piece, corner);
    } else if constexpr (c_by_tma) {
      results.take(acc, corner);
    } else if constexpr (is_swapped) {
      if (p.product.beta == 0.0f) store_swapped<false>(p.product, acc, corner);
      else store_swapped<true>(p.product, acc, corner);
    } else {
      results.take(acc, corner);
      store_unaligned(results);
#pragma unroll
      for (float& sum : acc) sum = 0;  // so that their registers are free during that store
    }
  }
  if constexpr (c_by_tma) results.finish();
}

__device__ __forceinline__ void multiply_tiles(const Problem& p) {
  extern __shared__ __align__(1024) char bytes[];
  Shared& shared = *reinterpret_cast<Shared*>(bytes);
  const unsigned warp = warp_index();
  if (warp == multiplying_warps && elect_one()) {
    if (a_by_tma) prefetch_map(p.product.a_map);
    if (b_by_tma) prefetch_map(p.product.b_map);
    if (p.a.edge_bytes) prefetch_map(p.a.edge_map);
    if (p.b.edge_bytes) prefetch_map(p.b.edge_map);
    if (c_by_tma) prefetch_map(p.product.c_map);
  }
  if (threadIdx.x < stages) {
    init_barrier(shared.barriers.full[threadIdx.x], 1 + 32 * box_warps * unaligned_boxes);
    init_barrier(shared.barriers.free[threadIdx.x], multiplying_warps * cluster_m);
    publish_barriers();
  }
  if constexpr (cluster_m > 1) sync_cluster();
  else __syncthreads();

  Ring<cluster_m> ring{shared.slots, shared.barriers};
  if (warp < multiplying_warps) {
    if constexpr (all_by_tma) become_consumer();
    else grow_registers<128>();
    consume(p, ring, shared.staging[warp], warp);
  } else if constexpr (all_by_tma) {
    if (become_producer(warp)) produce(p, ring);
  } else {
    shrink_registers<72>();
    produce_in_teams(p, ring, shared, warp - multiplying_warps);
  }
}

// A block loads one box, and TMA stores it where `multiply` will load it from.
extern "C" __global__ void __launch_bounds__(32 * box_warps)
pad(const __grid_constant__ Problem p) {
  __shared__ Box box;
  __shared__ Overhangs overhangs;
  const bool of_a = blockIdx.x < p.a.pad_blocks;
  const Source source = of_a ? p.a.source : p.b.source;
  const TensorMap& map = of_a ? p.product.a_map : p.product.b_map;
  const unsigned index = of_a ? blockIdx.x : blockIdx.x - p.a.pad_blocks;
  const unsigned across = cdiv(source.cols, box_side), down = cdiv(source.rows, box_side);
  const BoxCorner at = {int(index % across) * box_side, int(index / across % down) * box_side,
                        int(index / across / down)};
  if (threadIdx.x == 0) prefetch_map(map);
  follow_previous_launch();

  source.load(box, overhangs, at);
  __syncthreads();
  if (threadIdx.x == 0) store_box(map, at, &box), wait_for_stores<0>();
}

// Two entries, because clusters of one block are placed on the SMs worse than plain blocks are.
extern "C" __global__ void __launch_bounds__(block_threads, blocks_per_sm)
multiply(const __grid_constant__ Problem p) {
  if constexpr (cluster_m == 1 && !is_small) multiply_tiles(p);
}

extern "C" __global__ void __launch_bounds__(block_threads, 1) __cluster_dims__(cluster_m)
multiply_in_clusters(const __grid_constant__ Problem p) {
  if constexpr (cluster_m > 1 && !is_small) multiply_tiles(p);
}

extern "C" __global__ void __launch_bounds__(32 * small_warps, 4)
multiply_small(const __grid_constant__ Problem p) {
  if constexpr (is_small) {
    __shared__ OfSmallWarp of_warps[small_warps];
    const unsigned warp = warp_index();
    multiply_small_tile(p, of_warps[warp], blockIdx.x * small_warps + warp);
  }
}

// Told of only two blocks to an SM, ptxas spends registers on keeping all the loads in flight.
extern "C" __global__ void __launch_bounds__(32 * reduce_warps, 2)
reduce(const __grid_constant__ Problem p) {
  __shared__ Sheet sheets[reduce_warps];
  switch (p.schedule.sharers) {
    case 1: return add_splits<1>(p.product, p.schedule, sheets);
    case 2: return add_splits<2>(p.product, p.schedule, sheets);
    case 4: return add_splits<4>(p.product, p.schedule, sheets);
    default: return add_splits<8>(p.product, p.schedule, sheets);
  }
}
