// Adds up the partial sums of split-K in FP32, always in the same order, and rounds once.
//
// A warp takes a sheet of 16 x 32 sums: four fragments. Where the splits are many, `sharers` warps
// divide them up.
#pragma once
#include "parts/schedule.cuh"
#include "parts/sheet.cuh"

constexpr int reduce_warps = 8;

// A warp of `multiply` leaves its sums as they lie in its registers, in whole sheets.
__device__ __forceinline__ void store_partial_sums(const Product& p, const Schedule& schedule,
                                                   const Sums& acc, unsigned piece, BoxCorner at) {
  float4* mine = schedule.partial_sums_of(piece, blockIdx.x % cluster_m) + threadIdx.x;
#pragma unroll
  for (int j = 0; j < fragments; ++j)
    if (at.col + j / sheet_fragments * 32 < p.n)
      mine[j * multiplying_threads] = {acc[4 * j], acc[4 * j + 1], acc[4 * j + 2], acc[4 * j + 3]};
}

template <int sharers>
__device__ __forceinline__ void add_splits(const Product& p, const Schedule& schedule,
                                           Sheet (&sheets)[reduce_warps]) {
  constexpr int sheets_across = fragments / sheet_fragments, in_flight = sharers == 1 ? 2 : 4;
  const unsigned warp = warp_index(), lane = threadIdx.x % 32, sharer = warp % sharers;
  const unsigned sheet = (blockIdx.x * reduce_warps + warp) / sharers;
  const unsigned strip = sheet / sheets_across;
  // Which warp of `multiply` made the sheet, and from which of its fragments on.
  const unsigned maker = strip % multiplying_warps, block = strip / multiplying_warps % cluster_m;
  const unsigned tile = schedule.whole_tiles + strip / multiplying_warps / cluster_m;
  const unsigned first = sheet % sheets_across * sheet_fragments;
  BoxCorner at = schedule.corner(tile, block);
  at.row += maker * mma_m, at.col += first * mma_n;
  const unsigned splits = at.row < p.m && at.col < p.n ? schedule.splits : 0;
  const float4* mine = schedule.partial_sums_of(tile, block) + first * multiplying_threads;
  mine += 32 * maker + lane;
  const unsigned split_stride = schedule.split_tiles * cluster_m * fragments * multiplying_threads;
  if (splits > 0) follow_previous_launch();  // under a condition, it stays behind all the above

  float4 sums[sheet_fragments] = {};
  for (unsigned split = sharer; split < splits;) {
    float4 parts[in_flight][sheet_fragments] = {};
#pragma unroll
    for (int i = 0; i < in_flight; ++i, split += sharers)
#pragma unroll
      for (int j = 0; j < sheet_fragments; ++j)
        if (split < splits) parts[i][j] = (mine + split * split_stride)[j * multiplying_threads];
#pragma unroll
    for (int i = 0; i < in_flight; ++i)
#pragma unroll
      for (int j = 0; j < sheet_fragments; ++j) {
        const float4 part = parts[i][j];
        sums[j].x += part.x, sums[j].y += part.y, sums[j].z += part.z, sums[j].w += part.w;
      }
  }
  sheets[warp].put(sums);
  __syncthreads();

  // Each sharer finishes a part of the sheet. Its lanes run along the rows of the caller's C.
  constexpr int count = mma_m / sharers, step = is_swapped ? 2 : 1;  // rows of C at a time
  const int down = sharer * count * step + lane / (32 / step), across = lane % (32 / step);
  float totals[count] = {};
#pragma unroll
  for (int i = 0; i < count; ++i)
#pragma unroll
    for (int other = 0; other < sharers; ++other) {
      Sheet& its = sheets[warp - sharer + other];
      totals[i] += is_swapped ? its.at(across, down + i * step) : its.at(down + i, across);
    }
  const int row = (is_swapped ? at.col : at.row) + down, rows = is_swapped ? p.n : p.m;
  const int col = (is_swapped ? at.row : at.col) + across, cols = is_swapped ? p.m : p.n;
  store_column<step>(p, totals, {col, row, at.matrix}, col < cols ? rows - row : 0);
}
