// What the rungs on mma.sync share: a block's tiles in shared memory, and a warp's part of C.
//
// A Tile is any type with `rows`, `chunks` of 16 bytes in each row, and `at(row, chunk)`. Its
// pattern repeats every eight rows, so from one address a constant leads to those further down.
#pragma once
#include "parts/half.cuh"

constexpr int warps_across = tile_n / warp_n;
constexpr int threads = tile_m / warp_m * warps_across * 32;
constexpr int steps = tile_k / mma_k;

// The block's threads call copy(to, from) for each chunk of the tile. `stride` is between rows.
template <class Tile, class Copy>
__device__ __forceinline__ void for_each_chunk(Tile& tile, const Half* corner, Index stride,
                                               Copy copy) {
  constexpr int rows_a_pass = threads / Tile::chunks;
  static_assert(threads % Tile::chunks == 0 && Tile::rows % rows_a_pass == 0);
  static_assert(rows_a_pass % 8 == 0, "or the pattern would differ from pass to pass");
  const unsigned row = threadIdx.x / Tile::chunks, chunk = threadIdx.x % Tile::chunks;
  const Half* from = corner + (row * stride + chunk * chunk_halves);
#pragma unroll
  for (int down = 0; down < Tile::rows; down += rows_a_pass, from += rows_a_pass * stride)
    copy(&tile.at(row, chunk) + down * Tile::chunks, reinterpret_cast<const uint4*>(from));
}

template <class Tile>
__device__ __forceinline__ void copy_tile(Tile& tile, const Half* corner, Index stride) {
  for_each_chunk(tile, corner, stride, [](uint4* to, const uint4* from) { *to = *from; });
}

template <class Tile>
__device__ __forceinline__ void copy_tile_async(Tile& tile, const Half* corner, Index stride) {
  for_each_chunk(tile, corner, stride,
                 [](uint4* to, const uint4* from) { copy_async<4>(to, from); });
}

// Where this warp's part begins within the block's tile of C.
__device__ __forceinline__ unsigned warp_row() { return threadIdx.x / 32 / warps_across * warp_m; }
__device__ __forceinline__ unsigned warp_col() { return threadIdx.x / 32 % warps_across * warp_n; }

template <class Tile>
__device__ __forceinline__ unsigned address(Tile& tile, unsigned row, unsigned chunk, int down) {
  return shared_address(&tile.at(row, chunk)) + down * Tile::chunks * sizeof(uint4);
}

// A warp's operands for one step of 16 along K.
struct Fragments {
  unsigned a[warp_m / 16][4], b[warp_n / 16][4];

  // One ldmatrix fetches 16 x 16 halves. Lanes 0 to 15 point at the left chunks of its rows, and
  // the rest at the right ones. B's rows run across K, so it is transposed on the way.
  template <class ATile, class BTile>
  __device__ __forceinline__ void load(ATile& a_tile, BTile& b_tile, int step) {
    const unsigned row = threadIdx.x % 16, chunk = threadIdx.x % 32 / 16;
#pragma unroll
    for (int i = 0; i < warp_m / 16; ++i)
      load_matrices(a[i], address(a_tile, warp_row() + row, 2 * step + chunk, 16 * i));
#pragma unroll
    for (int j = 0; j < warp_n / 16; ++j)
      load_matrices_transposed(b[j],
                               address(b_tile, row, warp_col() / 8 + 2 * j + chunk, 16 * step));
  }
};

// A warp's warp_m x warp_n sums.
struct WarpTile {
  float acc[warp_m / mma_m][warp_n / mma_n * 4] = {};

  __device__ __forceinline__ void add(const Fragments& fragments) {
#pragma unroll
    for (int i = 0; i < warp_m / mma_m; ++i)
#pragma unroll
      for (int step = 0; step < warp_n / mma_n; ++step) {
        const int j = i % 2 ? warp_n / mma_n - 1 - step : step;  // to and fro, to reuse an operand
        mma<Half>(&acc[i][4 * j], fragments.a[i], &fragments.b[j / 2][j % 2 * 2]);
      }
  }

  __device__ __forceinline__ void store(Half* block_corner, Index n, float alpha, float beta) {
    Half* corner = block_corner + warp_row() * n + warp_col();
#pragma unroll
    for (int i = 0; i < warp_m / mma_m; ++i)
#pragma unroll
      for (int col = 0; col < warp_n; col += 32)
        store_fragments(corner + i * mma_m * n + col, n, &acc[i][col / 2], alpha, beta);
  }
};
