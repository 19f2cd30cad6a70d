// What bf16_general is told, how its block is made up, and which boxes belong to a stage.
#pragma once
#include "parts/ring.cuh"
#include "parts/schedule.cuh"
#include "parts/staged_store.cuh"
#include "parts/unaligned_load.cuh"

// A or B. bf16_general.py mirrors this and the next.
struct Operand {
  // TMA is slow to fill in zeros. So the box at C's ragged edge has a map that ends where C does.
  TensorMap edge_map;
  Source source;
  int edge_bytes;       // of that box, or 0 if there is none
  int is_stack;         // or else one matrix serves the whole stack
  unsigned pad_blocks;  // one for each box, if it is padded
};

struct Problem {
  Product product;  // if `is_swapped`, it is C' = B' A', and only C lies as the caller's does
  Operand a, b;
  Schedule schedule;
};

constexpr int unaligned_boxes = !a_by_tma * boxes_down + !b_by_tma * boxes_across;
constexpr bool all_by_tma = unaligned_boxes == 0;
// Without TMA a warp waits for its own loads, so it takes many to keep enough of those in flight.
constexpr int loader_warps = !all_by_tma ? 20 - multiplying_warps : trades_registers ? 4 : 1;
constexpr int block_threads = 32 * (multiplying_warps + loader_warps);
constexpr int teams = (loader_warps + 1) / box_warps;  // each loads a box at a time
static_assert(all_by_tma || (cluster_m == 1 && !trades_registers));
static_assert(all_by_tma || teams <= stages * unaligned_boxes, "or one could get two laps ahead");

struct Shared {
  Stage slots[stages];
  Staging staging[multiplying_warps];
  RingBarriers barriers;
  Overhangs overhangs[teams];  // the launch leaves them out if `all_by_tma`
};

// One operand's share of a stage: boxes from `line` on, a row of A or a column of B. What lies
// outside C is not loaded, and what it adds up to is never stored.
template <bool k_major, int most>
struct Boxes {
  int line, matrix, k0;
  int whole, count;  // one more than are whole, at a ragged edge

  __device__ __forceinline__ Boxes(const Operand& operand, int lines, int first, int in_stack)
      : line(first), matrix(in_stack * operand.is_stack) {
    const unsigned inside = min(max(lines - first, 0), most * box_side);
    whole = inside / box_side, count = cdiv(inside, box_side);
  }

  __device__ __forceinline__ BoxCorner corner(int i) const {
    const int across = line + i * box_side;
    return {k_major ? k0 : across, k_major ? across : k0, matrix};
  }

  __device__ __forceinline__ int bytes(const Operand& operand) const {
    return whole * sizeof(Box) + (count - whole) * operand.edge_bytes;
  }

  // `sharers` blocks need the same boxes, and each orders its part of them for all.
  template <int sharers>
  __device__ __forceinline__ void order(Box* to, const TensorMap& map, const TensorMap& edge_map,
                                        Barrier& landed) const {
    auto order_one = [&](int i, const TensorMap& by) {
      if constexpr (sharers > 1) multicast_box(&to[i], by, corner(i), landed, (1 << sharers) - 1);
      else load_box(&to[i], by, corner(i), landed);
    };
#pragma unroll
    for (int first = 0; first < most; first += sharers)
      if (const int i = first + blockIdx.x % sharers; i < whole) order_one(i, map);
    if (count > whole && whole % sharers == blockIdx.x % sharers) order_one(whole, edge_map);
  }

  __device__ __forceinline__ void load(int i, Box* to, Overhangs& overhangs,
                                       const Source& from) const {
    if (i < count) from.load(to[i], overhangs, corner(i));
  }
};

using BoxesOfA = Boxes<a_k_major, boxes_down>;
using BoxesOfB = Boxes<b_k_major, boxes_across>;
