// A thread's share of the copies from global to shared memory.
#pragma once
#include "pipelined/layout.cuh"

namespace pipeline {

// `across` neighbouring threads copy `floats` each from one row of a rows x cols tile. In shared
// memory its rows lie `to_down` floats apart, and its columns `to_right`.
template <int rows, int cols, int floats, int across, int to_down, int to_right>
struct Copies {
  static constexpr int rows_per_pass = threads / across, cols_per_pass = across * floats;
  static_assert(rows % rows_per_pass == 0 && cols % cols_per_pass == 0,
                "threads must tile the copy");
  static constexpr int passes_across = cols / cols_per_pass;
  static constexpr int passes = rows / rows_per_pass * passes_across;

  const int row = threadIdx.x / across, col = threadIdx.x % across * floats;
  const Index stride;
  const float* from;
  float* const to;

  __device__ Copies(const float* corner, Index leading, float* tile)
      : stride(leading),
        from(corner + row * stride + col),
        to(tile + row * to_down + col * to_right) {}

  // Starts one of `parts` shares of the copies into a stage.
  // What is not `inside(row, col)` becomes zero, so the products need no bounds checks.
  template <class Inside>
  __device__ __forceinline__ void start(unsigned stage, int part, int parts, Inside inside) const {
#pragma unroll
    for (int pass = 0; pass < passes; ++pass) {
      const int down = pass / passes_across * rows_per_pass;
      const int right = pass % passes_across * cols_per_pass;
      if (pass * parts / passes == part)
        copy_async<floats>(in_stage(to, stage) + (down * to_down + right * to_right),
                           from + down * stride + right, inside(row + down, col + right));
    }
  }
};

constexpr int clamp(int value, int low, int high) {
  return value > high ? high : value < low ? (low < high ? low : high) : value;
}

// The copies of `count` rows of A or columns of B, by the way that the operand lies in memory.
template <bool k_major, int count, int to_stride, int floats>
struct Fetcher;

// Float by float, which transposes on the way and needs no alignment. Eight make a sector.
template <int count, int to_stride, int floats>
struct Fetcher<true, count, to_stride, floats> {
  Copies<count, tile_k, 1, clamp(threads / count, 8, tile_k), 1, to_stride> copies;

  template <class Inside>
  __device__ __forceinline__ void start(unsigned stage, int part, int parts, Inside inside) const {
    copies.start(stage, part, parts, inside);
  }
  __device__ __forceinline__ void advance(int k) { copies.from += k; }
};

// Float4s keep to few rows a thread, and so to few addresses. Floats keep to one column a thread,
// and so to one bounds check.
template <int count, int to_stride, int floats>
struct Fetcher<false, count, to_stride, floats> {
  static constexpr int across = clamp(floats == 4 ? threads / tile_k : threads, 8, count / floats);
  Copies<tile_k, count, floats, across, to_stride, 1> copies;

  template <class Inside>
  __device__ __forceinline__ void start(unsigned stage, int part, int parts, Inside inside) const {
    copies.start(stage, part, parts, [&](int k, int index) { return inside(index, k); });
  }
  __device__ __forceinline__ void advance(int k) { copies.from += k * copies.stride; }
};

}  // namespace pipeline
