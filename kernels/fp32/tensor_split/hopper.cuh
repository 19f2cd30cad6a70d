// The three products on Hopper: TMA and wgmma, with warp specialisation.
//
// One block stays on each SM and takes piece after piece. One thread of its first warpgroup keeps
// a ring of slots full, each with one chunk of one panel, in the order A, B (, B), A, B (, B), ...
// The other two warpgroups multiply, 64 rows each. They take turns on the tensor cores, so that one
// adds up its last chunk while the other's runs.
#pragma once
#include "ptx_sm90.cuh"
#include "finish.cuh"
#include "fragment.cuh"
#include "sample.cuh"

namespace hopper {

constexpr int warpgroup = 128;
constexpr int consumers = 2 * warpgroup;
constexpr int threads = warpgroup + consumers;
constexpr int steps = chunk_groups / 2;  // an instruction sums two groups
constexpr int slots = 6;

struct Shared {
  char data[slots][chunk_bytes];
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
    arrive_expecting(shared.full[slot], chunk_bytes);
    copy_bulk(shared.data[slot], from, chunk_bytes, shared.full[slot]);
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

template <class Tier, int width>
__device__ __forceinline__ void produce(const Problem& p, Ring ring) {
  for (unsigned index = blockIdx.x; index < count_work<width>(p); index += gridDim.x) {
    const Work work = find_work<Tier, width>(p, index);
    const char* a = p.chunk<Tier>(p.a_packed, p.a_panel(work.tile.matrix, work.tile.row), 0);
    const char* b = p.chunk<Tier>(p.b_packed, p.b_panel(work.tile.matrix, work.tile.col), 0);
    for (unsigned chunk = work.first_chunk; chunk < work.first_chunk + work.chunks; ++chunk) {
      ring.fill(a + Index(chunk) * chunk_bytes);
      for (int j = 0; j < width; ++j) ring.fill(b + Index(j * work.chunks + chunk) * chunk_bytes);
    }
  }
}

// Tensor cores truncate, so they get only one chunk's sum, from zero and small terms first.
template <class Tier>
__device__ __forceinline__ void start_products(float (&part)[64], const Fragment<> (&a)[steps],
                                               unsigned b) {
  const auto first = describe_matrix(b, group_bytes, 8 * sizeof(uint4));
  auto b_hi = [&](int step) { return first + step * 2 * group_bytes / 16; };
  auto b_lo = [&](int step) { return b_hi(step) + half_bytes / 16; };
  auto product = [&](const unsigned (&left)[4], unsigned long long right, bool accumulate) {
    if constexpr (Tier::number == 0) wgmma(part, left, right, accumulate);
    else wgmma_tf32(part, left, right, accumulate);
  };
  begin_wgmma();
#pragma unroll
  for (int step = 0; step < steps; ++step) {
    product(a[step].lo, b_hi(step), step > 0);
    product(a[step].hi, b_lo(step), true);
  }
#pragma unroll
  for (int step = 0; step < steps; ++step) product(a[step].hi, b_hi(step), true);
  commit_wgmma();
}

template <class Tier, int width>
__device__ __forceinline__ void consume(const Problem& p, Ring ring) {
  // Through a shuffle, so that the compiler knows it to be the same in every lane.
  const int warp = __shfl_sync(~0u, threadIdx.x - warpgroup, 0) / 32;
  const int my_turn = 1 + warp / 4, their_turn = 2 - warp / 4;  // named barriers
  if (my_turn == 2) pass(their_turn, consumers);

  for (unsigned index = blockIdx.x; index < count_work<width>(p); index += gridDim.x) {
    const Work work = find_work<Tier, width>(p, index);
    const Tile tile = work.tile;
    // What the guard will read, so that it need not wait with the tensor cores idle.
    prefetch(&p.row(tile.matrix, Index(tile.row) * panel + threadIdx.x % panel));
    prefetch(&p.col(tile.matrix, Index(tile.col) * panel + threadIdx.x % (width * panel)));

    float sums[width * 64] = {};
    for (unsigned chunk = 0; chunk < work.chunks; ++chunk) {
      const unsigned a_slot = ring.take();
      Fragment<> a[steps];
#pragma unroll
      for (int step = 0; step < steps; ++step) a[step].load(ring.address(a_slot), warp * 16, step);
#pragma unroll
      for (int j = 0; j < width; ++j) {
        const unsigned b_slot = ring.take();
        float part[64];
        wait_at(my_turn, consumers);
        start_products<Tier>(part, a, ring.address(b_slot));
        pass(their_turn, consumers);
        // Not before the fragments are used: an arrival can overtake loads that are still queued.
        if (j == 0) ring.release(a_slot);
        wait_for_wgmma(part);
        ring.release(b_slot);
#pragma unroll
        for (int v = 0; v < 64; ++v) sums[j * 64 + v] += part[v];
      }
    }

    auto patch_at = [&](unsigned number) {
      return Patch{{tile.matrix, tile.row, tile.col + number / patches_across},
                   warp * patches_across + number % patches_across};
    };
    finish_patches<Tier, width * patches_across>(p, work, sums, patch_at,
                                                 ring.shared.staging[warp]);
  }
}

// A piece is `width` tiles side by side, which share the fragments of A.
template <class Tier, int width>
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
  if (!is_needed<Tier>(p)) return;

  if (threadIdx.x < warpgroup) {
    shrink_registers<24>();
    if (threadIdx.x == 0) produce<Tier, width>(p, {shared});
  } else {
    grow_registers<240>();
    consume<Tier, width>(p, {shared});
  }
}

}  // namespace hopper
