// The three products on any card from sm_80 up: cp.async, ldmatrix and mma.sync.
// A block takes tile after tile. Its eight warps stand four down and two across, with two patches
// each.
#pragma once
#include "finish.cuh"
#include "fragment.cuh"
#include "sample.cuh"

namespace ampere {

constexpr int threads = 256;
constexpr int stages = 3, stage_groups = 4;  // 96 KiB, which every such card has
constexpr int operand_bytes = stage_groups * group_bytes;
constexpr int stage_bytes = 2 * operand_bytes;

// All that a warp needs for one step of two groups along K.
template <class Tier>
struct Step {
  Fragment<> a[2];
  Fragment<true> b[patch_n / 16];

  __device__ __forceinline__ void load(unsigned stage, int step, int row, int col) {
#pragma unroll
    for (int i = 0; i < 2; ++i) a[i].load(stage, row + 16 * i, step);
#pragma unroll
    for (int j = 0; j < patch_n / 16; ++j) b[j].load(stage + operand_bytes, col + 16 * j, step);
  }

  // A term at a time over both patches, so that no instruction waits for the one before it.
  __device__ __forceinline__ void add_to(float (&part)[2][patch_values]) const {
#pragma unroll
    for (int term = 0; term < 3; ++term)
#pragma unroll
      for (int i = 0; i < 2; ++i)
#pragma unroll
        for (int j = 0; j < patch_n / 8; ++j) {
          const auto& right = term == 1 ? b[j / 2].lo : b[j / 2].hi;
          const auto& left = term == 0 ? a[i].lo : a[i].hi;
          if constexpr (Tier::number == 0) mma(&part[i][4 * j], left, &right[j % 2 * 2]);
          else mma_tf32(&part[i][4 * j], left, &right[j % 2 * 2]);
        }
  }
};

template <class Tier>
__device__ __forceinline__ void multiply_tile(const Problem& p, const Work work) {
  extern __shared__ __align__(128) char shared[];
  const Tile tile = work.tile;
  const char* a = p.chunk<Tier>(p.a_packed, p.a_panel(tile.matrix, tile.row), work.first_chunk);
  const char* b = p.chunk<Tier>(p.b_packed, p.b_panel(tile.matrix, tile.col), work.first_chunk);
  const int k_tiles = work.chunks * (chunk_groups / stage_groups);
  const int warp = threadIdx.x / 32;
  const int down = warp / patches_across * 2, across = warp % patches_across;

  const unsigned ring = shared_address(shared);
  auto stage_of = [&](unsigned k_tile) { return ring + k_tile % stages * stage_bytes; };
  auto fetch = [&](int k_tile) {
    if (k_tile < k_tiles)
#pragma unroll
      for (int pass = 0; pass < operand_bytes / (threads * 16); ++pass) {
        const int byte = (pass * threads + threadIdx.x) * 16;
        char* to = shared + unsigned(k_tile) % stages * stage_bytes + byte;
        copy_async<4>(to, a + Index(k_tile) * operand_bytes + byte);
        copy_async<4>(to + operand_bytes, b + Index(k_tile) * operand_bytes + byte);
      }
    commit_copies();
  };

  for (int k_tile = 0; k_tile < stages; ++k_tile) fetch(k_tile);
  wait_for_copies<stages - 1>();
  __syncthreads();

  // Each step's fragments are loaded while the step before is multiplied.
  Step<Tier> first, second;
  first.load(stage_of(0), 0, down * patch_m, across * patch_n);
  float sums[2 * patch_values] = {};
  for (int k_tile = 0; k_tile < k_tiles; ++k_tile) {
    float part[2][patch_values] = {};  // tensor cores truncate, so they get only a short sum
    second.load(stage_of(k_tile), 1, down * patch_m, across * patch_n);
    first.add_to(part);

    wait_for_copies<stages - 2>();
    __syncthreads();  // the next stage is whole, and this one is read
    fetch(k_tile + stages);
    first.load(stage_of(k_tile + 1), 0, down * patch_m, across * patch_n);
    second.add_to(part);
#pragma unroll
    for (int v = 0; v < 2 * patch_values; ++v) sums[v] += part[v / patch_values][v % patch_values];
  }

  __syncthreads();  // the stages become the warps' staging
  auto patch_at = [&](unsigned i) { return Patch{tile, (down + i) * patches_across + across}; };
  finish_patches<Tier, 2>(p, work, sums, patch_at, reinterpret_cast<Sums*>(shared)[warp]);
}

template <class Tier>
__device__ __forceinline__ void multiply(const Problem& p) {
  follow_previous_launch();
  if (!is_needed<Tier>(p)) return;
  for (unsigned index = blockIdx.x; index < count_work<1>(p); index += gridDim.x) {
    multiply_tile<Tier>(p, find_work<Tier, 1>(p, index));
    __syncthreads();  // the staging becomes the stages again
  }
}

}  // namespace ampere
