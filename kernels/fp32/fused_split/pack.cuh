// Splits B once, into the workspace, where many tiles share it.
//
// A block takes 32 columns through one split of K. In each round its warps have a chunk each, and
// agree on the scales.
#pragma once
#include "panels.cuh"

constexpr int pack_warps = 8;

struct Packing {
  using BoxesOfWarp = Boxes<32, b_k_major, b_alignment, 1>;
  BoxesOfWarp boxes[pack_warps];
  int tops[2][pack_warps][32];
  Line lines[pack_warps][32];
  Barrier landed[pack_warps];
};

static_assert(sizeof(Packing) <= 120 * 1024, "fused_split.yaml must ask for this much");

__device__ __forceinline__ void pack_columns(const Problem& p, Packing& shared) {
  const int warp = __shfl_sync(~0u, threadIdx.x / 32, 0), lane = threadIdx.x % 32;
  const unsigned across = p.across * (tile_n / 32), product = blockIdx.x / across;
  const int left = blockIdx.x % across * 32, col = left % tile_n + col_of_lane();
  const int matrix = product / p.splits, first = product % p.splits * p.split_chunks;
  const int end = min(first + p.split_chunks, p.chunks);
  auto fetch = [&](int chunk) {
    if (chunk < end)
      shared.boxes[warp].load(p.b, p.b_maps[0], matrix, left, chunk, 0, shared.landed[warp]);
  };
  if (lane == 0) init_barrier(shared.landed[warp], Packing::BoxesOfWarp::arrivals);
  publish_barriers();
  __syncthreads();
  follow_previous_launch();
  fetch(first + warp);

  Column<chunk_k> column;
#pragma unroll 1
  for (int round = 0, chunk = first + warp; chunk - warp < end; ++round, chunk += pack_warps) {
    if (chunk < end) {
      wait_for_phase(shared.landed[warp], round % 2);
      column.read(shared.boxes[warp], col_of_lane(), 0);
    }
    shared.tops[round % 2][warp][lane] = chunk < end ? column.entries.most : 0;
    __syncthreads();
    fetch(chunk + pack_warps);
    int top = 0;
#pragma unroll
    for (auto& of_warp : shared.tops[round % 2]) top = max(top, of_warp[lane]);
    const float ratio = column.make_room_for(top);
    if (chunk < end)
      column.write(p, *packed_panel(p, matrix, left, chunk), col, chunk, 0,
                   warp == 0 ? ratio : 1.0f);
  }

  shared.lines[warp][lane] = column.line;
  __syncthreads();
  if (warp == 0)
    column.write_notes(*packed_panel(p, matrix, left, end - 1), col, shared.lines, lane);
}
