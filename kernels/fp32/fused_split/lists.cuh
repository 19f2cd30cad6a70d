// Repairs the outputs that the FP16 tier has listed, before the BF16 tier begins.
//
// A repair reads a row of A and a column of B, often across their rows in memory, and an SM can
// have few such loads in flight. Doubts crowd into a few lines, so they are dealt out to all SMs.
#pragma once
#include "guard.cuh"

// By this thread's share of the warps, which are a multiple of four.
__device__ __forceinline__ bool has_work(const Problem& p) {
  bool any = false;
  for (int i = threadIdx.x; i < p.all_lists / 4; i += blockDim.x) {
    const uint4 of_four = reinterpret_cast<const uint4*>(p.left)[i];
    any |= of_four.x | of_four.y | of_four.z | of_four.w;
  }
  return any;
}

// Whether repairs would take longer than all of the product in BF16.
__device__ __forceinline__ bool lists_are_too_long(const Problem& p) {
  int count = 0;
#pragma unroll 8
  for (int list = threadIdx.x % 32; list < p.all_lists; list += 32) count += p.left[list].listed;
  const Index patches = Index(p.all_pieces()) * consumer_warps * (tile_n / patch_n);
  constexpr int patches_per_2_repairs = 1 + 3 * !a_k_major + 3 * !b_k_major;  // on an H100
  return __reduce_add_sync(~0u, count) * patches_per_2_repairs > 2 * patches;
}

// Lane 0 stores the output, and lane 1 its mirror image.
__device__ __forceinline__ void repair_doubt(const Problem& p, Doubt doubt, int lane) {
  const Piece piece(p, doubt.product, {unsigned(doubt.row) / tile_m, unsigned(doubt.col) / tile_n});
  if (piece.is_open(p)) return;  // all of that tile is computed again
  const Repair repair(p, piece, doubt, lane);
  if (repair.is_cleared || lane > (is_symmetric && doubt.row != doubt.col)) return;
  const bool is_transposed = is_swapped || lane == 1;
  const Target target = {p.out, piece, is_transposed ? doubt.col : doubt.row,
                         is_transposed ? doubt.row : doubt.col};
  const float old = p.out.reads_c0() ? *target.c0 : 0.0f;
  *target.c = p.out.alpha.x * repair.sum + p.out.beta.x * old;
}

// Doubts are numbered through all lists, and each warp of the grid takes its turn.
__device__ __forceinline__ void repair_listed(const Problem& p) {
  const int lane = threadIdx.x % 32;
  int mine = threadIdx.x / 32 * gridDim.x + blockIdx.x, before = 0;
  for (int first = 0; first < p.all_lists; first += 32) {
    const int count = first + lane < p.all_lists ? p.left[first + lane].listed : 0;
    const int end = before + sum_up_to_lane(count);
    before = __shfl_sync(~0u, end, 31);
    for (; mine < before; mine += blockDim.x / 32 * gridDim.x) {
      const int list = __ffs(__ballot_sync(~0u, mine < end)) - 1;
      const int place = mine - __shfl_sync(~0u, end - count, list);
      repair_doubt(p, p.lists[(first + list) * p.list_length + place], lane);
    }
  }
}
