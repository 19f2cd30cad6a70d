// A warp rounds its sums, holds them in half as many registers, and starts its next tile. Between
// that tile's first stages it hands them to TMA, a patch at a time.
#pragma once
#include "parts/boxes.cuh"

// 16 x 64 halves of C in shared memory, swizzled as a box is.
struct __align__(1024) Patch {
  uint4 data[mma_m][box_side / chunk_halves];

  __device__ uint4& at(unsigned row, unsigned chunk) { return data[row][chunk ^ row % 8]; }

  // What a lane gives ldmatrix or stmatrix, for the i-th square of 16 x 16.
  __device__ unsigned square(int i) {
    return shared_address(&at(threadIdx.x % 16, 2 * i + threadIdx.x % 32 / 16));
  }

  // The warp calls copy(here, in C) for each Piece, a half or a chunk, that lies inside C.
  template <class Piece, class Copy>
  __device__ __forceinline__ void for_each(const Product& p, BoxCorner corner, Copy copy) {
    constexpr unsigned halves = sizeof(Piece) / sizeof(Half), lanes_across = halves == 1 ? 32 : 8;
    constexpr int rows_a_pass = 32 / lanes_across;
    const int rows = min(mma_m, p.m - corner.row), cols = min(box_side, p.n - corner.col);
    const unsigned lane = threadIdx.x % 32, first_col = lane % lanes_across * halves;
    Half* in_c = p.c_at(corner) + (lane / lanes_across * p.c_stride + first_col);
#pragma unroll 4
    for (int row = lane / lanes_across; row < rows; row += rows_a_pass) {
#pragma unroll
      for (int across = 0; across < box_side; across += lanes_across * halves) {
        const unsigned col = first_col + across;
        Half* here = reinterpret_cast<Half*>(&at(row, col / chunk_halves)) + col % chunk_halves;
        if (int(col) < cols)
          copy(reinterpret_cast<Piece*>(here), reinterpret_cast<Piece*>(in_c + across));
      }
      in_c += rows_a_pass * p.c_stride;
    }
  }

  __device__ __forceinline__ void load(const Product& p, BoxCorner corner) {
    if (p.c_has_map) {
      for_each<uint4>(p, corner, [](uint4* here, uint4* in_c) { copy_async<4>(here, in_c); });
      commit_copies(), wait_for_copies<0>();
    } else {
      for_each<Half>(p, corner, [](Half* here, Half* in_c) { *here = *in_c; });
    }
    __syncwarp();
  }

  __device__ __forceinline__ void store(const Product& p, BoxCorner corner) {
    if (p.c_has_map) {
      publish_writes();
      __syncwarp();
      if (threadIdx.x % 32 == 0) store_box(p.c_map, corner, this);
    } else {
      __syncwarp();
      for_each<Half>(p, corner, [](Half* here, Half* in_c) { *in_c = *here; });
    }
  }
};

// A warp fills one patch while the other is on its way out.
constexpr int patches = 2;
using Staging = Patch[patches];

// A warp's 16 rows of a finished tile.
struct HeldResults {
  const Product& p;
  Staging& staging;
  BoxCorner corner;  // of the next patch to store
  unsigned stored = boxes_across, turn = 0;
  unsigned pairs[boxes_across][4][4];  // [patch] [square] [matrix]

  __device__ __forceinline__ void take(const Sums& acc, BoxCorner first) {
    corner = first, stored = 0;
    if (p.beta != 0.0f) round<true>(acc, p.alpha);
    else if (p.alpha != 1.0f) round<false>(acc, p.alpha);
    else round<false>(acc, 1.0f);  // the tensor cores wait for this
  }

  __device__ __forceinline__ void store_next() {
    if (stored == boxes_across) return;
    Patch& patch = staging[turn++ % patches];
    wait_for_stores<patches - 1>();
    __syncwarp();
#pragma unroll
    for (int j = 0; j < boxes_across; ++j)
      if (1 << stored & 1 << j)  // from `==` the compiler would make an index, and spill
#pragma unroll
        for (int i = 0; i < 4; ++i) store_matrices(patch.square(i), pairs[j][i]);
    patch.store(p, corner);
    corner.col += box_side, ++stored;
  }

  __device__ __forceinline__ void store_rest() {
#pragma unroll 1
    while (stored < boxes_across) store_next();
  }

  // Shared memory must outlive the stores that read it.
  __device__ __forceinline__ void finish() { store_rest(), wait_for_stores<0>(); }

  template <bool with_old_c>
  __device__ __forceinline__ void round(const Sums& acc, float alpha) {
#pragma unroll
    for (int j = 0; j < boxes_across; ++j) {
      if constexpr (with_old_c) {
        wait_for_stores<0>();
        __syncwarp();
        staging[0].load(p, {corner.col + j * box_side, corner.row, corner.matrix});
      }
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        if constexpr (with_old_c) load_matrices(pairs[j][i], staging[0].square(i));
#pragma unroll
        for (int v = 0; v < 4; ++v)
          update_pair<with_old_c>(pairs[j][i][v], &acc[32 * j + 8 * i + 2 * v], alpha, p.beta);
      }
    }
  }
};
