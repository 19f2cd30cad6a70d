// The three products on any card from sm_80 up: cp.async, ldmatrix and mma.sync.
// A block takes one tile. Its eight warps stand four down and two across, with two patches each.
#pragma once
#include "tensor_split/finish.cuh"
#include "tensor_split/fragment.cuh"

namespace ampere {

constexpr int threads = 256;
constexpr int stages = 3, stage_k = 2 * mma_k;  // 96 KiB, which every such card has
constexpr int operand_bytes = stage_k / group_k * group_bytes;
constexpr int stage_bytes = 2 * operand_bytes;

// All that a warp needs for one step of 16 along K.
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
          mma(&part[i][4 * j], term == 0 ? a[i].lo : a[i].hi, &right[j % 2 * 2]);
        }
  }
};

__device__ __forceinline__ void multiply(const Problem& p) {
  extern __shared__ __align__(128) char shared[];
  const Work work = find_work<1>(p, blockIdx.x);
  const char* a = chunk_address(p.a_packed, p.k, work.tile_row, work.first_chunk);
  const char* b = chunk_address(p.b_packed, p.k, work.tile_col, work.first_chunk);
  const int k_tiles = work.chunks * (chunk_k / stage_k);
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
  Step first, second;
  first.load(stage_of(0), 0, down * patch_m, across * patch_n);
  float sums[2][patch_values] = {};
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
    for (int v = 0; v < patch_values; ++v) sums[0][v] += part[0][v], sums[1][v] += part[1][v];
  }

  __syncthreads();  // the stages become the warps' staging
  Sums& staging = reinterpret_cast<Sums*>(shared)[warp];
#pragma unroll
  for (int i = 0; i < 2; ++i) {
    const Patch patch = {work.tile_row, work.tile_col, (down + i) * patches_across + across};
    finish_patch(p, sums[i], patch, work.split, staging);
  }
}

}  // namespace ampere
