// Moves data a float4 at a time: four floats, 128 bits, one instruction.
// A float4's address must be a multiple of 16 bytes, so edges and unaligned rows go float by float.
#pragma once
#include "tiles.cuh"

__device__ __forceinline__ void copy_float4(float* to, const float* from) {
  *reinterpret_cast<float4*>(to) = *reinterpret_cast<const float4*>(from);
}

__device__ __forceinline__ bool is_aligned(const float* address) {
  return reinterpret_cast<unsigned long long>(address) % sizeof(float4) == 0;
}

// One thread's share of a tile, held in registers on its way from global to shared memory.
// In each pass, `across` neighbouring threads take neighbouring float4s of one row.
template <int threads, int rows, int cols, int across = cols / 4>
struct TileCopy {
  static constexpr int rows_per_pass = threads / across < rows ? threads / across : rows;
  static constexpr int cols_per_pass = threads / rows_per_pass * 4;
  static_assert(rows % rows_per_pass == 0 && cols % cols_per_pass == 0,
                "threads must tile the copy");
  static constexpr int passes_across = cols / cols_per_pass;
  static constexpr int passes = rows / rows_per_pass * passes_across;

  alignas(16) float values[passes][4];

  // Where in the tile this thread's first float4 lies, and how far from there a later one does.
  static __device__ int first_row() { return threadIdx.x / across % rows_per_pass; }
  static __device__ int first_col() {
    return (threadIdx.x / across / rows_per_pass * across + threadIdx.x % across) * 4;
  }
  static __device__ constexpr int down(int pass) { return pass / passes_across * rows_per_pass; }
  static __device__ constexpr int right(int pass) { return pass % passes_across * cols_per_pass; }

  __device__ __forceinline__ void load(Window window) {
    const float* first = window.corner + first_row() * window.stride + first_col();
    const bool whole = window.rows == rows && window.cols == cols;
    if (whole && window.stride % 4 == 0 && is_aligned(window.corner)) {
#pragma unroll
      for (int pass = 0; pass < passes; ++pass)
        copy_float4(values[pass], first + down(pass) * window.stride + right(pass));
    } else {
      const int rows_left = window.rows - first_row(), cols_left = window.cols - first_col();
#pragma unroll
      for (int pass = 0; pass < passes; ++pass)
#pragma unroll
        for (int i = 0; i < 4; ++i) {
          const bool inside = down(pass) < rows_left && right(pass) + i < cols_left;
          values[pass][i] = inside ? first[down(pass) * window.stride + right(pass) + i] : 0.0f;
        }
    }
  }

  __device__ __forceinline__ void store(float (&tile)[rows][cols]) const {
#pragma unroll
    for (int pass = 0; pass < passes; ++pass)
      copy_float4(&tile[first_row() + down(pass)][first_col() + right(pass)], values[pass]);
  }

  template <int padded_rows>
  __device__ __forceinline__ void store_transposed(float (&tile)[cols][padded_rows]) const {
#pragma unroll
    for (int pass = 0; pass < passes; ++pass)
#pragma unroll
      for (int i = 0; i < 4; ++i)
        tile[first_col() + right(pass) + i][first_row() + down(pass)] = values[pass][i];
  }
};

// store_result for four neighbours in a row of C, which ends `cols_left` columns from here.
__device__ __forceinline__ void store_results(float* c, Index cols_left, const float* acc,
                                              float alpha, float beta) {
  if (cols_left >= 4 && is_aligned(c)) {
    alignas(16) float values[4] = {};
    if (beta != 0.0f) copy_float4(values, c);
#pragma unroll
    for (int i = 0; i < 4; ++i) store_result(values + i, acc[i], alpha, beta);
    copy_float4(c, values);
  } else {
#pragma unroll
    for (int i = 0; i < 4; ++i)
      if (i < cols_left) store_result(c + i, acc[i], alpha, beta);
  }
}
