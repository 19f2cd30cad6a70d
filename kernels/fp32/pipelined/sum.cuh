// The main loop. A stage holds tile_k of K, and shared memory is a ring of `stages` of them.
#pragma once
#include "pipelined/fetch.cuh"

namespace pipeline {

static_assert(stages >= 2 && fetch_steps < steps, "a stage's copies must start before its barrier");

// What a thread needs for one step along K.
struct Step {
  alignas(16) float a[thread_m], b[thread_n];

  __device__ __forceinline__ void load(const float* a_first, const float* b_first) {
#pragma unroll
    for (int i = 0; i < thread_m; i += 4) copy_float4(&a[i], a_first + i * threads_down);
#pragma unroll
    for (int j = 0; j < thread_n; j += 4) copy_float4(&b[j], b_first + j * threads_across);
  }

  // Registers lie in two banks, and each gives one operand a cycle. In zigzag order every product
  // shares an operand with the one before, which a cache keeps, so only two are read.
  __device__ __forceinline__ void add_to(float (&acc)[thread_m][thread_n]) const {
#pragma unroll
    for (int i = 0; i < thread_m; ++i)
#pragma unroll
      for (int count = 0; count < thread_n; ++count) {
        const int j = i % 2 ? thread_n - 1 - count : count;
        acc[i][j] += a[i] * b[j];
      }
  }
};

// Adds this thread's products over `depth` values of K to `acc`. Of the tile, `rows` and `cols` lie
// inside the matrices.
template <int floats>
__device__ __forceinline__ void sum_tile(float (&acc)[thread_m][thread_n], RowsOfA a, int rows,
                                         ColsOfB b, int cols, Index depth) {
  constexpr unsigned stage_bytes = sizeof(Stage), last_stage = (stages - 1) * stage_bytes;
  Stage& ring = *reinterpret_cast<Stage*>(shared_floats());
  Fetcher<RowsOfA::k_major, tile_m, a_stride, floats> a_copies{{a.first, a.leading, ring.a[0]}};
  Fetcher<ColsOfB::k_major, tile_n, b_stride, floats> b_copies{{b.first, b.leading, ring.b[0]}};

  auto fetch = [&](unsigned stage, int part, int parts, int advance, auto has_k) {
    a_copies.start(stage, part, parts, [&](int row, int k) { return row < (has_k(k) ? rows : 0); });
    b_copies.start(stage, part, parts, [&](int col, int k) { return col < (has_k(k) ? cols : 0); });
    if (part == parts - 1) {
      a_copies.advance(advance), b_copies.advance(advance);
      commit_copies();
    }
  };

  // Fill the ring. The odd part of K goes first, so that no later stage need mind it.
  const int k_tiles = max(Index(1), (depth + tile_k - 1) / tile_k);
  const int odd_part = depth - Index(k_tiles - 1) * tile_k;
  fetch(0, 0, 1, odd_part, [&](int k) { return k < odd_part; });
#pragma unroll
  for (int k_tile = 1; k_tile < stages - 1; ++k_tile)
    fetch(k_tile * stage_bytes, 0, 1, tile_k, [&](int) { return k_tile < k_tiles; });

  const Position position = thread_position();
  float* a_mine = &ring.a[position.slice * steps][position.row];
  float* b_mine = &ring.b[position.slice * steps][position.col];
  unsigned reading = 0, filling = last_stage;
  Step values[2];
  wait_for_copies<stages - 2>();
  __syncthreads();
  values[0].load(a_mine, b_mine);

#pragma unroll 1  // a longer body would fall out of the instruction cache
  for (int k_tiles_left = k_tiles; k_tiles_left > 0; --k_tiles_left) {
#pragma unroll
    for (int step = 0; step < steps; ++step) {
      const int next = (step + 1) % steps;
      if (next == 0) {  // this stage is all in registers: hand it to the copies, and take the next
        wait_for_copies<stages - 2>();
        __syncthreads();
        filling = reading;
        reading = reading == last_stage ? 0 : reading + stage_bytes;
      }
      values[next % 2].load(in_stage(a_mine, reading) + next * a_stride,
                            in_stage(b_mine, reading) + next * b_stride);
      // Loads and copies share a queue, so the copies go behind the loads, a few at a time.
      if (step < fetch_steps)
        fetch(filling, step, fetch_steps, tile_k, [&](int) { return k_tiles_left >= stages; });
      values[step % 2].add_to(acc);
    }
  }
  wait_for_copies<0>();  // the last stages copied zeros, which must not land on what follows
}

}  // namespace pipeline
