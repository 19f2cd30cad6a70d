// Brings a chunk of some lines to shared memory, still in FP32.
//
// It lands as boxes whose rows are 128 bytes, swizzled as TMA does it. If the operand is K-major,
// two boxes hold 32 of K each; if not, each box holds 32 lines. TMA needs rows that begin on 4
// floats. Where they begin only on 1 or 2, some warps copy that many at a time into the same
// places.
#pragma once
#include "problem.cuh"
#include "ptx.cuh"

constexpr int box_cols = 32;

template <int lines, bool k_major, int alignment, int warps>
struct Boxes {
  static constexpr bool by_tma = alignment == 4;
  static constexpr int rows = k_major ? lines : chunk_k;
  static constexpr int count = lines * chunk_k / (rows * box_cols);
  static constexpr int arrivals = by_tma ? 1 : 32 * warps;  // at the barrier, for one `load`

  float values[count][rows][box_cols];

  __device__ __forceinline__ float& in_box(unsigned box, unsigned row, unsigned col) {
    return values[box][row][col ^ row % 8 * 4];
  }
  __device__ __forceinline__ float& at(unsigned line, unsigned k) {
    return k_major ? in_box(k / box_cols, line, k % box_cols)
                   : in_box(line / box_cols, k, line % box_cols);
  }

  // What lies outside the operand arrives as zeros.
  template <class Source>
  __device__ __forceinline__ void load(const Source& source, const TensorMap& map, int matrix,
                                       int line, int chunk, int warp, Barrier& landed) {
    const int row = k_major ? line : chunk * chunk_k, col = k_major ? chunk * chunk_k : line;
    if constexpr (by_tma) {
      if (warp > 0 || !elect_one()) return;
      arrive_expecting(landed, sizeof(values));
#pragma unroll
      for (int box = 0; box < count; ++box)
        load_box(values[box], map, {col + box * box_cols, row, source.matrix_stride ? matrix : 0},
                 landed);
    } else {
#pragma unroll 1
      for (int box = 0; box < count; ++box)
        copy_box(box, source, matrix, row, col + box * box_cols, warp);
      arrive_after_copies(landed);
    }
  }

  // A thread takes the same places in every eight rows.
  template <class Source>
  __device__ __forceinline__ void copy_box(int box, const Source& source, int matrix, int top,
                                           int left, int warp) {
    constexpr int across = box_cols / alignment, down = warps * alignment;
    auto address = [&](int row, int col) {
      return k_major ? source.at(matrix, row, col) : source.at(matrix, col, row);
    };
    const int all_rows = k_major ? source.lines : source.depth;
    const int all_cols = k_major ? source.depth : source.lines;
    const int col = threadIdx.x % across * alignment;
    const Index step = address(8, 0) - address(0, 0);
#pragma unroll 1
    for (int pass = 0; pass < 8 / down; ++pass) {
      const int row = pass * down + warp * alignment + threadIdx.x % 32 / across;
      const int rows_left = left + col < all_cols ? all_rows - top - row : 0;
      const float* from = address(top + row, left + col);
      float* to = &in_box(box, row, col);
#pragma unroll
      for (int i = 0; i < rows / 8; ++i)
        copy_floats<alignment>(to + 8 * i * box_cols, from + i * step, 8 * i < rows_left);
    }
  }
};
