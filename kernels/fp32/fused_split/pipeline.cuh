// The rings of slots in shared memory, and the order in which all warpgroups go through them.
#pragma once
#include "guard.cuh"
#include "panels.cuh"

using BoxesOfB = Boxes<tile_n, b_k_major, b_alignment, 4>;

union __align__(b_is_packed ? 128 : 1024) SlotOfB {
  BoxesOfB boxes;  // as it lands, unless it has been packed
  Panel panel;
};

// The splitter's threads that share a column of B.
constexpr int col_sharers = b_is_packed ? 1 : warpgroup / tile_n, splitters = col_sharers * tile_n;
constexpr int shared_cols = col_sharers > 1 ? tile_n : 1;

enum NamedBarrier { turns = 1, among_splitters = turns + 2 };  // a turn for each consumer

// B's ring gets what A's ring, the staging, and 5 KiB of notes and barriers leave.
constexpr int shared_bytes = 227 * 1024;
constexpr int ring_bytes = shared_bytes - consumer_warps * sizeof(Patch::Sums) - 5 * 1024;
constexpr int b_slots = (ring_bytes - a_slots * sizeof(BoxesOfA)) / sizeof(SlotOfB);

struct Shared {
  BoxesOfA a[a_slots];
  SlotOfB b[b_slots];
  Patch::Sums staging[consumer_warps];
  Line rows[consumer_warps][patch_m];
  int col_tops[2][col_sharers][shared_cols];
  Line col_lines[col_sharers][shared_cols];
  Barrier a_full[a_slots], a_free[a_slots];
  Barrier b_landed[b_slots], b_full[b_slots], b_free[b_slots];
  Left left[consumer_warps];
  unsigned gave_up_after;  // the first piece in which the FP16 tier left patches open
  bool redoes_all;         // whether the BF16 tier takes every piece, open or not

  __device__ void init() {
    for (int slot = 0; slot < a_slots; ++slot) {
      init_barrier(a_full[slot], BoxesOfA::arrivals);
      init_barrier(a_free[slot], consumers);
    }
    for (int slot = 0; slot < b_slots; ++slot) {
      init_barrier(b_landed[slot], BoxesOfB::arrivals);
      init_barrier(b_full[slot], b_is_packed ? 1 : splitters);
      init_barrier(b_free[slot], consumers);
    }
    for (Left& of_warp : left) of_warp = {};
    gave_up_after = ~0u;
    publish_barriers();
  }
};

static_assert(sizeof(Shared) <= shared_bytes && b_slots >= 2, "the rings must fit");

// A thread's place in a ring. A barrier's phase tells one lap from the next. An arrival can
// overtake loads that are still queued, so a slot is freed only after a use of what was loaded from
// it.
template <int slots>
struct Cursor {
  unsigned slot = 0, lap = 0;

  __device__ void advance() {
    if (++slot == slots) slot = 0, lap ^= 1;
  }
  __device__ unsigned slot_before() const { return (slot ? slot : slots) - 1; }
  __device__ void wait_until_full(Barrier (&full)[slots]) const { wait_for_phase(full[slot], lap); }
  // It passes at once on the first lap.
  __device__ void wait_until_free(Barrier (&free)[slots]) const {
    wait_for_phase(free[slot], lap ^ 1);
  }
};

// Input that defeats FP16 in one tile mostly does so in all. So a block that has left patches open
// leaves the rest of its pieces too. All its warps stop before this chunk of the next piece, by
// when the rings have told even the loader that the last epilogue is over.
constexpr int stopping_chunk = a_slots + 1;

// Calls `begin(piece)`, `step(piece, chunk, is_last)` for each chunk and `end(piece, index)`, for
// each piece of this block. Returns the index of the first piece that it did not finish.
template <class Begin, class Step, class End>
__device__ __forceinline__ unsigned walk(const Problem& p, const Shared& shared, Begin begin,
                                         Step step, End end) {
  unsigned index = blockIdx.x;
  for (; index < p.all_pieces(); index += gridDim.x) {
    const Piece piece = Piece::numbered(p, index);
    if (piece.is_spare(p)) continue;
    if (tier > 0 && __all_sync(~0u, !shared.redoes_all && !piece.is_open(p))) continue;
    begin();
    // Up to the stopping chunk, and then on from there, so that the main loop has no test.
#pragma unroll 1
    for (int done = 0, until = min(stopping_chunk, piece.chunks);; until = piece.chunks) {
#pragma unroll 1
      do step(piece, piece.first_chunk + done, done == piece.chunks - 1);
      while (++done < until);
      if (done == piece.chunks) break;
      if (tier == 0 && __any_sync(~0u, shared.gave_up_after < index)) return index;
    }
    end(piece, index);
  }
  return index;
}

template <class Begin, class Step>
__device__ __forceinline__ void walk(const Problem& p, const Shared& shared, Begin begin,
                                     Step step) {
  walk(p, shared, begin, step, [](const Piece&, unsigned) {});
}
