// For small matrices, where a box would be mostly empty and the ring mostly overhead.
//
// Each warp multiplies a tile of 32 x 32 by itself, with mma.sync, and many warps hide one
// another's waits. A lane loads one column of halves, so rows may begin anywhere.
#pragma once
#include "parts/problem.cuh"
#include "parts/sheet.cuh"

constexpr int small_side = 32, small_warps = 4;

// 32 x 32 halves of A or B, as they lie in memory.
template <bool k_major>
struct Square {
  __align__(16) Half data[small_side][small_side + chunk_halves];  // padded against bank conflicts

  using Column = unsigned short[small_side];

  __device__ __forceinline__ static void fetch(Column& column, const Operand& operand, int matrix,
                                               int line, int k0) {
    const Source& source = operand.source;
    const int row = k_major ? line : k0, col = (k_major ? k0 : line) + threadIdx.x % 32;
    const int rows_left = col < source.cols ? source.rows - row : 0;
    const Half* from =
        source.first + (matrix * source.matrix_stride + row * source.row_stride + col);
#pragma unroll
    for (int i = 0; i < small_side; ++i, from += source.row_stride)
      column[i] = i < rows_left ? from->bits : 0;
  }

  __device__ __forceinline__ void put(const Column& column) {
#pragma unroll
    for (int i = 0; i < small_side; ++i) data[i][threadIdx.x % 32].bits = column[i];
  }

  // 16 lines by 16 of K, in the order in which mma.sync takes A.
  __device__ __forceinline__ void load(unsigned (&to)[4], int line, int k) {
    const unsigned lane = threadIdx.x % 32;
    line += lane / 8 % 2 * 8, k += lane / 16 * 8;
    if constexpr (k_major) load_matrices(to, shared_address(&data[line + lane % 8][k]));
    else load_matrices_transposed(to, shared_address(&data[k + lane % 8][line]));
  }
};

union OfSmallWarp {
  struct {
    Square<a_k_major> a;
    Square<b_k_major> b;
  } operands;
  Sheet sheets[2];
};

__device__ __forceinline__ void multiply_small_tile(const Problem& p, OfSmallWarp& own,
                                                    unsigned tile) {
  const unsigned down = p.schedule.down, across = p.schedule.across, lane = threadIdx.x % 32;
  const int row = tile / across % down * small_side, col = tile % across * small_side;
  const int matrix = tile / across / down;
  auto& [a, b] = own.operands;
  if (tile >= p.schedule.whole_tiles) return;
  follow_previous_launch();

  float4 acc[2][sheet_fragments] = {};
  for (int k0 = 0; k0 < p.product.k; k0 += small_side) {
    unsigned short of_a[small_side], of_b[small_side];
    a.fetch(of_a, p.a, matrix, row, k0), b.fetch(of_b, p.b, matrix, col, k0);
    a.put(of_a), b.put(of_b);
    __syncwarp();
#pragma unroll
    for (int k = 0; k < small_side; k += mma_k) {
      unsigned rows[2][4], cols[2][4];
#pragma unroll
      for (int i = 0; i < 2; ++i) a.load(rows[i], 16 * i, k), b.load(cols[i], 16 * i, k);
#pragma unroll
      for (int j = 0; j < sheet_fragments; ++j) {
        const unsigned eight[2] = {cols[j / 2][j % 2], cols[j / 2][j % 2 + 2]};
        mma<Half>(&acc[0][j].x, rows[0], eight), mma<Half>(&acc[1][j].x, rows[1], eight);
      }
    }
    __syncwarp();
  }

  own.sheets[0].put(acc[0]), own.sheets[1].put(acc[1]);
  __syncwarp();
  float sums[small_side];
#pragma unroll
  for (int i = 0; i < small_side; ++i) sums[i] = own.sheets[i / mma_m].at(i % mma_m, lane);
  const int rows_left = col + lane < p.product.n ? p.product.m - row : 0;
  store_column<1>(p.product, sums, {int(col + lane), row, matrix}, rows_left);
}
