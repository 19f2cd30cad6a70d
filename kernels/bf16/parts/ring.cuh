// The ring of stages between a producer, which loads, and the consumer warps, which multiply.
//
// Each slot has two barriers: `full` counts the bytes that land in it, and `free` the warps that
// are done with it. In a cluster a producer also fills its neighbours' slots, so `free` counts
// their warps too.
#pragma once
#include "parts/boxes.cuh"

// The last warpgroup is the producer. One thread of it works, and it needs few registers.
constexpr int threads = 32 * (multiplying_warps + 4);
constexpr bool trades_registers = tile_m * tile_n > 128 * 128;
static_assert(tile_m <= 128, "an SM has the registers for two consumers");

__device__ __forceinline__ void become_consumer() {
  if constexpr (trades_registers) grow_registers<232>();
}

// True in the one thread that goes on.
__device__ __forceinline__ bool become_producer(unsigned warp) {
  if constexpr (trades_registers) shrink_registers<40>();
  return warp == multiplying_warps && elect_one();
}

// A stage of the smallest tile is so short that the loops' own instructions would set the pace.
constexpr bool is_short_stage = tile_m * tile_n == box_side * box_side;

struct RingBarriers {
  Barrier full[stages], free[stages];
};

// A thread's place in the ring.
template <int cluster_blocks = 1>
struct Ring {
  Stage* slots;
  RingBarriers& barriers;
  unsigned slot = 0, lap = 0;

  // By all threads, before any other use.
  __device__ __forceinline__ void set_up() {
    if (threadIdx.x < stages) {
      init_barrier(barriers.full[threadIdx.x], 1);
      init_barrier(barriers.free[threadIdx.x], multiplying_warps * cluster_blocks);
      publish_barriers();
    }
    if constexpr (cluster_blocks > 1) sync_cluster();
    else __syncthreads();
  }

  __device__ __forceinline__ void advance() {
    if (++slot == stages) slot = 0, lap ^= 1;
  }

  // The producer calls load(stage, full) as soon as the next slot is free.
  template <class Load>
  __device__ __forceinline__ void fill(Load load) {
    wait_for_phase(barriers.free[slot], lap ^ 1);  // passes at once on the first lap
    load(slots[slot], barriers.full[slot]);
    advance();
  }

  __device__ __forceinline__ void release_previous() {
    const unsigned lane = threadIdx.x % 32, spent = (slot ? slot : stages) - 1;
    if constexpr (cluster_blocks > 1) {
      if (lane < cluster_blocks) arrive_in_block(barriers.free[spent], lane);
    } else if (lane == 0) {
      arrive(barriers.free[spent]);
    }
  }

  // A consumer starts acc = A B over the next `count` stages. It starts each stage's products
  // before it waits for those of the one before, so that the tensor cores always have work queued.
  // While they run, it calls meanwhile(i).
  template <bool a_k_major = true, bool b_k_major = false, class Meanwhile>
  __device__ __forceinline__ void start(Sums& acc, unsigned warp, int count, Meanwhile meanwhile) {
#pragma unroll(is_short_stage ? 2 : 1)
    for (int i = 0; i < count; ++i) {
      wait_for_phase(barriers.full[slot], lap);
      start_products<a_k_major, b_k_major>(acc, slots[slot], warp, i > 0);
      wait_for_wgmma_groups<1>();
      if (i > 0) release_previous();
      meanwhile(i);
      advance();
    }
  }

  __device__ __forceinline__ void finish(Sums& acc, int count) {
    wait_for_wgmma(acc);
    if (count > 0) release_previous();
  }

  // Both. With K = 0, acc stays as it is.
  template <class Meanwhile>
  __device__ __forceinline__ void multiply(Sums& acc, unsigned warp, int count,
                                           Meanwhile meanwhile) {
    if (count <= 0) return;  // or ptxas would make each wgmma wait for the one before
    start(acc, warp, count, meanwhile);
    finish(acc, count);
  }
};
