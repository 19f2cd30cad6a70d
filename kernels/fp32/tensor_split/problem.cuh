// What the launches of one call share, and the layout of the packed operands.
//
// A "line" is a row of A or a column of B: both run along K, and both are packed alike.
// Lines are grouped in panels of 128, and a panel is stored just as shared memory will hold it:
//
//   panel = [K / 8 groups] [hi, lo] [128 lines] [8 halves]
//
// So any stretch of K is one contiguous copy, and 8 lines of one group are the 128-byte "core
// matrix" that ldmatrix and wgmma read without bank conflicts.
#pragma once
#include "gemm.cuh"

constexpr int panel = 128;    // lines; a tile of C is a panel of A times a panel of B
constexpr int group_k = 8;    // halves in 16 bytes
constexpr int chunk_k = 64;   // K is padded to whole chunks
constexpr int mma_k = 16;     // what one tensor-core instruction sums
constexpr int half_bytes = panel * sizeof(uint4);  // from a group's hi to its lo
constexpr int group_bytes = 2 * half_bytes;

// C is guarded, and stored or left for repair, a patch at a time. A warp holds a patch.
constexpr int patch_m = 16, patch_n = 64;
constexpr int patch_values = patch_m * patch_n / 32;
constexpr int patches_across = panel / patch_n;
constexpr int patches_per_tile = panel / patch_m * patches_across;

// What packing found out about a line.
struct __align__(16) Line {
  float2 unscale;  // two factors, because their product may lie outside FP32's range
  float lossy;     // how many entries were too small to keep their bits
  int large;       // how many were at least 2^6 once scaled
};

// tensor_split.py mirrors this.
struct Problem {
  Index m, n, k;
  const float *a, *b;
  float* c;
  uint4 *a_packed, *b_packed;
  Line *rows, *cols;
  unsigned char* distrusted;   // a flag per patch; null if nothing was packed and all is to be done
  float4* partial_sums;        // a patch per split
  float alpha, beta;
  int splits;                  // split-K: the blocks of each tile
  int block_rows, block_cols;  // how many lines of A, or of B, one block packs
};

__device__ __forceinline__ Index cdiv(Index total, Index part) { return (total + part - 1) / part; }
__device__ __forceinline__ Index padded(Index lines) { return cdiv(lines, panel) * panel; }
__device__ __forceinline__ Index groups_in(Index k) { return cdiv(k, chunk_k) * chunk_k / group_k; }

// One block's piece of work: `width` tiles side by side, over a stretch of K.
struct Work {
  int tile_row, tile_col, split, first_chunk, chunks;
};

template <int width>
__device__ __forceinline__ unsigned count_work(const Problem& p) {
  return cdiv(p.m, panel) * cdiv(p.n, panel * width) * p.splits;
}

// Tiles are numbered down bands of `band` rows, so that those in flight together form a squarish
// region of C, and find each other's panels in L2.
template <int width>
__device__ __forceinline__ Work find_work(const Problem& p, unsigned index) {
  const unsigned down = cdiv(p.m, panel), across = cdiv(p.n, panel * width);
  const unsigned split = index / (down * across), tile = index % (down * across);
  const unsigned top = tile / across / band * band, within = tile - top * across;
  const unsigned height = min(down - top, unsigned(band));
  const unsigned chunks = cdiv(p.k, chunk_k), each = chunks / p.splits, extra = chunks % p.splits;
  return {int(top + within % height), int(within / height * width), int(split),
          int(split * each + min(split, extra)), int(each + (split < extra))};
}

__device__ __forceinline__ const char* chunk_address(const uint4* packed, Index k, int panel_index,
                                                     int chunk) {
  const Index group = panel_index * groups_in(k) + Index(chunk) * (chunk_k / group_k);
  return reinterpret_cast<const char*>(packed) + group * group_bytes;
}
