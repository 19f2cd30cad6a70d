// The three products on Hopper: TMA and wgmma, with warp specialisation.
//
// One block stays on each SM and takes piece after piece. One thread of its first warpgroup keeps
// a ring of slots full, each with one chunk of one panel, in the order A, B (, B), A, B (, B), ...
// The other two warpgroups multiply, 64 rows each. They take turns on the tensor cores, so that one
// adds up its last chunk while the other's runs.
#pragma once
#include "ptx_hopper.cuh"
#include "tensor_split/finish.cuh"
#include "tensor_split/fragment.cuh"

namespace hopper {

constexpr int warpgroup = 128;
constexpr int consumers = 2 * warpgroup;
constexpr int threads = warpgroup + consumers;
constexpr int steps = chunk_k / mma_k;
constexpr int slots = 6, slot_bytes = chunk_k / group_k * group_bytes;

struct Shared {
  char data[slots][slot_bytes];
  Sums staging[consumers / 32];
  Barrier full[slots], free[slots];
};

static_assert(sizeof(Shared) == 7 * 32768 + 96, "tensor_split.yaml must ask for this much");

// A thread's place in the ring.
struct Ring {
  Shared& shared;
  unsigned slot = 0, lap = 0;

  __device__ void advance() {
    if (++slot == slots) slot = 0, lap ^= 1;
  }

  __device__ void fill(const char* from) {
    wait_for_phase(shared.free[slot], lap ^ 1);  // passes at once on the first lap
    arrive_expecting(shared.full[slot], slot_bytes);
    copy_bulk(shared.data[slot], from, slot_bytes, shared.full[slot]);
    advance();
  }

  // Waits for the next slot, and returns its number.
  __device__ unsigned take() {
    wait_for_phase(shared.full[slot], lap);
    const unsigned taken = slot;
    advance();
    return taken;
  }

  __device__ unsigned address(unsigned taken) const { return shared_address(shared.data[taken]); }
  __device__ void release(unsigned taken) { arrive(shared.free[taken]); }
};

template <int width>
__device__ __forceinline__ void produce(const Problem& p, Ring ring) {
  for (unsigned index = blockIdx.x; index < count_work<width>(p); index += gridDim.x) {
    const Work work = find_work<width>(p, index);
    for (int chunk = work.first_chunk; chunk < work.first_chunk + work.chunks; ++chunk) {
      ring.fill(chunk_address(p.a_packed, p.k, work.tile_row, chunk));
      for (int j = 0; j < width; ++j)
        ring.fill(chunk_address(p.b_packed, p.k, work.tile_col + j, chunk));
    }
  }
}

// Tensor cores truncate, so they get only one chunk's sum, from zero and small terms first.
__device__ __forceinline__ void start_products(float (&part)[64], const Fragment<> (&a)[steps],
                                               unsigned b) {
  const auto first = describe_matrix(b, group_bytes, 8 * sizeof(uint4));
  auto b_hi = [&](int step) { return first + step * 2 * group_bytes / 16; };
  auto b_lo = [&](int step) { return b_hi(step) + half_bytes / 16; };
  begin_wgmma();
#pragma unroll
  for (int step = 0; step < steps; ++step) {
    wgmma(part, a[step].lo, b_hi(step), step > 0);
    wgmma(part, a[step].hi, b_lo(step), true);
  }
#pragma unroll
  for (int step = 0; step < steps; ++step) wgmma(part, a[step].hi, b_hi(step), true);
  commit_wgmma();
}

template <int width>
__device__ __forceinline__ void consume(const Problem& p, Ring ring) {
  // Through a shuffle, so that the compiler knows it to be the same in every lane.
  const int warp = __shfl_sync(~0u, threadIdx.x - warpgroup, 0) / 32;
  const int my_turn = 1 + warp / 4, their_turn = 2 - warp / 4;  // named barriers
  if (my_turn == 2) pass(their_turn, consumers);

  for (unsigned index = blockIdx.x; index < count_work<width>(p); index += gridDim.x) {
    const Work work = find_work<width>(p, index);
    // What the guard will read, so that it need not wait with the tensor cores idle.
    prefetch(&p.rows[Index(work.tile_row) * panel + threadIdx.x % panel]);
    prefetch(&p.cols[Index(work.tile_col) * panel + threadIdx.x % (width * panel)]);

    float sums[width][64] = {};
    for (int chunk = 0; chunk < work.chunks; ++chunk) {
      const unsigned a_slot = ring.take();
      Fragment<> a[steps];
#pragma unroll
      for (int step = 0; step < steps; ++step) a[step].load(ring.address(a_slot), warp * 16, step);
#pragma unroll
      for (int j = 0; j < width; ++j) {
        const unsigned b_slot = ring.take();
        float part[64];
        wait_at(my_turn, consumers);
        start_products(part, a, ring.address(b_slot));
        pass(their_turn, consumers);
        // Not before the fragments are used: an arrival can overtake loads that are still queued.
        if (j == 0) ring.release(a_slot);
        wait_for_wgmma(part);
        ring.release(b_slot);
#pragma unroll
        for (int v = 0; v < 64; ++v) sums[j][v] += part[v];
      }
    }

#pragma unroll
    for (int j = 0; j < width; ++j)
#pragma unroll
      for (int across = 0; across < patches_across; ++across) {
        const Patch patch = {work.tile_row, work.tile_col + j, warp * patches_across + across};
        finish_patch(p, &sums[j][across * patch_values], patch, work.split,
                     ring.shared.staging[warp]);
      }
  }
}

// A piece is `width` tiles side by side, which share the fragments of A.
template <int width>
__device__ __forceinline__ void multiply(const Problem& p) {
  extern __shared__ __align__(128) char bytes[];
  Shared& shared = *reinterpret_cast<Shared*>(bytes);
  if (threadIdx.x < slots) {
    init_barrier(shared.full[threadIdx.x], 1);
    init_barrier(shared.free[threadIdx.x], consumers);
    publish_barriers();
  }
  __syncthreads();
  follow_previous_launch();

  if (threadIdx.x < warpgroup) {
    shrink_registers<24>();
    if (threadIdx.x == 0) produce<width>(p, {shared});
  } else {
    grow_registers<240>();
    consume<width>(p, {shared});
  }
}

}  // namespace hopper
