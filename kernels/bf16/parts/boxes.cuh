// What the kernels on Hopper share: their argument, and tiles made of TMA's boxes.
//
// A box is 64 x 64 halves: rows of 128 bytes, swizzled as in rung 3, which wgmma reads as they lie.
// A warpgroup of four warps multiplies one box of A by all the boxes of B.
#pragma once
#include "parts/half.cuh"
#include "ptx_sm90.cuh"

constexpr int box_side = 64, tile_k = box_side;
constexpr int boxes_down = tile_m / box_side, boxes_across = tile_n / box_side;
constexpr int multiplying_warps = 4 * boxes_down;

// hopper.py mirrors this.
struct Product {
  TensorMap a_map, b_map, c_map;
  Half* c;
  Index c_stride, c_matrix_stride;  // between rows, and between the matrices of a stack
  int m, n, k;
  float alpha, beta;
  int c_has_map;  // only rows that begin on 16 bytes can have one

  __device__ Half* c_at(BoxCorner at) const {
    return c + (at.matrix * c_matrix_stride + at.row * c_stride + at.col);
  }
};

static_assert(sizeof(Product) == 448, "the launchers must pack this much");

struct __align__(1024) Box {
  uint4 data[box_side][box_side / chunk_halves];
};

struct Stage {
  Box a[boxes_down], b[boxes_across];
};

// A thread's share of its warpgroup's 64 x tile_n sums. Its warp has 16 rows, as fragments of
// 16 x 8 side by side.
using Sums = float[tile_n / 2];

__device__ __forceinline__ unsigned cdiv(unsigned total, unsigned part) {
  return (total + part - 1) / part;
}

// Through a shuffle, so that the compiler knows it to be the same in every lane.
__device__ __forceinline__ unsigned warp_index() { return __shfl_sync(~0u, threadIdx.x / 32, 0); }

// One thread orders a whole stage. `full` ends its phase when the last byte has landed.
__device__ __forceinline__ void load_stage(Stage& stage, Barrier& full, const Product& p, int row,
                                           int col, int k0) {
  arrive_expecting(full, sizeof(Stage));
#pragma unroll
  for (int i = 0; i < boxes_down; ++i)
    load_box(&stage.a[i], p.a_map, {k0, row + i * box_side}, full);
#pragma unroll
  for (int j = 0; j < boxes_across; ++j)
    load_box(&stage.b[j], p.b_map, {col + j * box_side, k0}, full);
}

// A warpgroup starts acc = A B, or acc += A B, over one stage, and does not wait for it.
template <bool a_k_major = true, bool b_k_major = false>
__device__ __forceinline__ void start_products(Sums& acc, const Stage& stage, unsigned warp,
                                               bool accumulate) {
  const auto a = describe_swizzled(shared_address(&stage.a[warp / 4]), sizeof(Box));
  const auto b = describe_swizzled(shared_address(stage.b), sizeof(Box));
  // A descriptor counts chunks. 16 along K are two chunks on in a row, or 16 rows down.
  constexpr int a_step = a_k_major ? 2 : 16 * 8, b_step = b_k_major ? 2 : 16 * 8;
  begin_wgmma();
#pragma unroll
  for (int step = 0; step < tile_k / mma_k; ++step)
    wgmma<Half, a_k_major, b_k_major>(acc, a + step * a_step, b + step * b_step,
                                      accumulate || step > 0);
  commit_wgmma();
}

// A warp stores its 16 rows, which begin at (row, col), straight from its registers.
__device__ __forceinline__ void store_from_registers(const Product& p, const Sums& acc, int row,
                                                     int col) {
  Half* corner = p.c_at({col, row});
#pragma unroll
  for (int across = 0; across < tile_n; across += 32)
    store_fragments(corner + across, p.c_stride, &acc[across / 2], p.alpha, p.beta);
}
