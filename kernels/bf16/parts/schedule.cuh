// Who computes what in bf16_general. Its tiles are a cluster's: cluster_m of a block's, one above
// the other. Pieces of work are numbered whole tiles first, and dealt out to the clusters in turn.
#pragma once
#include "parts/boxes.cuh"
#include "tile_order.cuh"

constexpr int fragments = tile_n / mma_n, multiplying_threads = 32 * multiplying_warps;

// A block's part of a piece: a tile, over some of the stages along K.
struct Work {
  unsigned piece;
  BoxCorner corner;
  int first_stage, stage_count;
};

// bf16_general.py mirrors this.
struct Schedule {
  float4* partial_sums;   // [split] [split tile] [block] [fragment] [thread]
  unsigned down, across;  // tiles in one matrix
  unsigned whole_tiles, split_tiles, splits;
  unsigned stages_in_k;
  unsigned sharers;  // warps of `reduce` for each sheet

  __device__ __forceinline__ BoxCorner corner(unsigned tile, unsigned block) const {
    const unsigned tiles = down * across;
    const TilePlace place = place_in_bands<band / cluster_m>(tile % tiles, down, across);
    const int row = (place.row * cluster_m + block) * tile_m, col = place.col * tile_n;
    return {col, row, int(tile / tiles)};
  }

  __device__ __forceinline__ float4* partial_sums_of(unsigned piece, unsigned block) const {
    const Index part = (piece - whole_tiles) * cluster_m + block;
    return partial_sums + part * fragments * multiplying_threads;
  }

  __device__ bool has(const Work& work) const {
    return work.piece < whole_tiles + split_tiles * splits;
  }

  __device__ __forceinline__ Work piece(unsigned index) const {
    Work work = {index, {}, 0, int(stages_in_k)};
    if (!has(work)) return work;
    unsigned tile = index;
    if (index >= whole_tiles) {
      const unsigned split_tile = (index - whole_tiles) % split_tiles;
      const unsigned split = (index - whole_tiles) / split_tiles;
      const unsigned each = stages_in_k / splits, extra = stages_in_k % splits;
      tile = whole_tiles + split_tile;
      work.first_stage = split * each + min(split, extra);
      work.stage_count = each + (split < extra);
    }
    work.corner = corner(tile, blockIdx.x % cluster_m);
    return work;
  }

  __device__ __forceinline__ Work after(const Work& work) const {
    return piece(work.piece + gridDim.x / cluster_m);
  }
};
