// What the launches of one call share, and the layout of the packed operands.
//
// Rows of A and columns of B are packed alike, so here either is called a line. Lines are grouped
// in panels of 128, and a panel is stored just as shared memory will hold it:
//
//   panel = [groups along K] [hi, lo] [128 lines] [16 bytes]
//
// So any stretch of K is one contiguous copy, and 8 lines of one group are the 128-byte "core
// matrix" that ldmatrix and wgmma read without bank conflicts.
#pragma once
#include "strided.cuh"
#include "tiers.cuh"
#include "tile_order.cuh"

constexpr int panel = 128;       // lines; a tile of C is a panel of A times a panel of B
constexpr int chunk_groups = 8;  // what tensor cores sum before FP32 lanes take over
constexpr int run_k = 8;         // entries that a thread reads together: a sector
constexpr int k_unit = 64;       // K is padded to whole chunks of either tier
constexpr int half_bytes = panel * sizeof(uint4);  // from a group's hi to its lo
constexpr int group_bytes = 2 * half_bytes, chunk_bytes = chunk_groups * group_bytes;

// A warp guards and stores C a patch at a time.
constexpr int patch_m = 16, patch_n = 64;
constexpr int patch_values = patch_m * patch_n / 32;
constexpr int patches_across = panel / patch_n;
constexpr int patches_per_tile = panel / patch_m * patches_across;

// The forecast samples cells of 8 x 8 outputs.
constexpr int cell_side = 8, sampled_cells = 16, most_sample_splits = 8;

constexpr int full_density = 256;

// What packing found out about a line.
struct __align__(16) Line {
  int shift : 10;           // it was scaled by 2^shift
  unsigned is_real : 1;     // an early entry has over 20 bits: these are no small integers
  unsigned density : 9;     // the share that may be nonzero; unless full, a bitmap says where
  unsigned norm_bits : 12;  // the top of a float: the sum of its magnitudes, over the tier's limit
  float lossy;              // how many entries were too small to keep their bits
  int large;                // how many were at least large_from; -1 if only one is not zero
  int peak;                 // where along K the largest is

  __device__ bool selects() const { return large < 0; }
  __device__ bool decides() const { return lossy < 0.0f && !selects(); }  // zeros, Inf or NaN
  __device__ float norm() const { return __uint_as_float(norm_bits << 19); }
  static __device__ unsigned bits_above(float norm) { return (__float_as_uint(norm) >> 19) + 1; }
};

// The time to recompute an output, in units of 64 terms: to start, to read bitmaps, and its terms.
__device__ __forceinline__ unsigned cost_to_repair(unsigned density, unsigned k) {
  return 1 + k / 64 * (full_density / 64 + density) / full_density;
}

// The outputs of a patch at which these rows and columns cross, a bit for each.
struct __align__(16) Mask {
  unsigned long long cols;
  unsigned rows;

  __device__ bool has(int row, int col) const { return rows >> row & cols >> col & 1; }
  __device__ int count() const { return __popc(rows) * __popcll(cols); }
};

__device__ __forceinline__ Mask whole_patch() { return {~0ull, 0xFFFF}; }

struct __align__(8) ListedOutput {
  unsigned patch, place;
};

struct Tally {
  unsigned long long repair_cost;  // of the outputs that FP16 was not trusted with
  unsigned listed;
  bool skipped_fp16;
  __align__(16) float samples[most_sample_splits][sampled_cells][cell_side * cell_side];
};

// A part of the workspace, by its offset.
template <class Item>
struct Part {
  Index offset;
};

// tensor_split.py mirrors this.
struct Problem : Gemm {
  Part<uint4> a_packed, b_packed;
  Part<Line> rows, cols;
  Part<Tally> tally;
  Part<Mask> distrusted;     // one a patch
  Part<ListedOutput> repair_list;
  Part<float4> partial_sums;  // for split-K: each patch of a cut tile, once for each split
  unsigned down, across;      // tiles of one matrix
  // The first tiles are a block's each. The others, which would not fill a wave, use split-K.
  unsigned whole_tiles, cut_tiles, splits;
  unsigned repair_budget;  // the cost from which TF32 is faster; 0 if nothing is packed
  unsigned sample_splits;  // 0 if the product is too short to repay a forecast
  unsigned a_line_bits, b_line_bits;  // one block packs 2 to this many lines

  template <class Item>
  __device__ __forceinline__ Item* operator[](Part<Item> part) const {
    return reinterpret_cast<Item*>(workspace + part.offset);
  }
  // A matrix that the whole stack shares is packed once.
  __device__ unsigned a_panel(unsigned matrix, unsigned tile_row) const {
    return (a_strides.batch ? matrix : 0) * down + tile_row;
  }
  __device__ unsigned b_panel(unsigned matrix, unsigned tile_col) const {
    return (b_strides.batch ? matrix : 0) * across + tile_col;
  }
  __device__ const Line& row(unsigned matrix, Index index) const {
    return (*this)[rows][Index(a_panel(matrix, 0)) * panel + index];
  }
  __device__ const Line& col(unsigned matrix, Index index) const {
    return (*this)[cols][Index(b_panel(matrix, 0)) * panel + index];
  }
  __device__ unsigned a_panels() const { return a_panel(batch - 1, down); }
  __device__ unsigned b_panels() const { return b_panel(batch - 1, across); }
  __device__ unsigned runs() const { return unsigned(k + k_unit - 1) / k_unit * (k_unit / run_k); }
  template <class Tier>
  __device__ unsigned chunks() const {
    return runs() * run_k / (chunk_groups * Tier::group_k);
  }
  template <class Tier>
  __device__ const char* chunk(Part<uint4> packed, unsigned panel_index, unsigned index) const {
    return workspace + packed.offset + (Index(panel_index) * chunks<Tier>() + index) * chunk_bytes;
  }
  // A bit for each entry of a line. Bitmaps lie behind the FP16 panels, where only TF32 reaches.
  __device__ unsigned char* bitmap(Part<uint4> packed, unsigned panels, Index line) const {
    const Index offset = packed.offset + Index(panels) * chunks<Fp16Tier>() * chunk_bytes;
    return reinterpret_cast<unsigned char*>(workspace) + offset + line * runs();
  }
  // Known once the FP16 products have ended.
  __device__ bool needs_tf32() const {
    const Tally& counted = *(*this)[tally];
    return counted.skipped_fp16 | (counted.repair_cost > repair_budget);
  }
};

struct Tile {
  unsigned matrix, row, col;
};

// One block's piece of work: `width` tiles side by side, over a stretch of K.
struct Work {
  Tile tile;
  int cut, split;  // which of the cut tiles it is; negative for a whole one
  unsigned first_chunk, chunks;
};

template <int width>
__device__ __forceinline__ unsigned count_work(const Problem& p) {
  return width == 1 ? p.whole_tiles + p.cut_tiles * p.splits : p.whole_tiles / width;
}

template <class Tier, int width>
__device__ __forceinline__ Work find_work(const Problem& p, unsigned index) {
  Work work = {{}, -1, 0, 0, p.chunks<Tier>()};
  if (width == 1 && index >= p.whole_tiles) {
    work.split = (index - p.whole_tiles) / p.cut_tiles;
    index -= work.split * p.cut_tiles;
    work.cut = index - p.whole_tiles;
    work.first_chunk = work.split * work.chunks / p.splits;
    work.chunks = (work.split + 1) * work.chunks / p.splits - work.first_chunk;
  }
  const unsigned across = p.across / width, pieces = p.down * across;
  const TilePlace place = place_in_bands<band>(index % pieces, p.down, across);
  work.tile = {index / pieces, place.row, place.col * width};
  return work;
}

// A patch by its tile, and its place among that tile's.
struct Patch {
  Tile tile;
  unsigned place;

  static __device__ Patch numbered(const Problem& p, unsigned index) {
    const unsigned tile = index / patches_per_tile, tile_row = tile / p.across;
    return {{tile_row / p.down, tile_row % p.down, tile % p.across}, index % patches_per_tile};
  }
  __device__ unsigned index(const Problem& p) const {
    return ((tile.matrix * p.down + tile.row) * p.across + tile.col) * patches_per_tile + place;
  }
  __device__ Corner corner() const {
    return {Index(tile.row) * panel + place / patches_across * patch_m,
            Index(tile.col) * panel + place % patches_across * patch_n};
  }
};
