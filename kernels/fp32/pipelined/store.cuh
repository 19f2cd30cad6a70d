// Writes a tile out through shared memory, a band of rows at a time. That adds up the slices, and
// lets neighbouring threads store neighbouring elements even where rows are not aligned.
#pragma once
#include "pipelined/sum.cuh"

namespace pipeline {

constexpr int band_m = 4 * threads_down;
using Band = float[slices][band_m][tile_n];

// A float4 must leave from four registers in a row, as one of B arrives. In the same order, each
// sum would lie in the bank of its own factor from B, and every product would take two cycles.
// So neighbours swap places, and column c of a band is found at c ^ 1.
__device__ __forceinline__ void stage_float4(float* to, const float* acc) {
  *reinterpret_cast<float4*>(to) = {acc[1], acc[0], acc[3], acc[2]};
}

template <int floats>
__device__ __forceinline__ void store_band(const Band& band, int rows, int cols, Output out) {
  constexpr int across = clamp(threads, 1, tile_n / floats), down = threads / across;
  struct alignas(4 * floats) Values {
    float at[floats];
  };
#pragma unroll
  for (int right = 0; right < tile_n; right += across * floats) {
    const int col = right + threadIdx.x % across * floats;
    if (col >= cols) return;
#pragma unroll 16
    for (int top = 0; top < band_m; top += down) {
      const int row = top + threadIdx.x / across;
      if (band_m % down != 0 && row >= band_m) break;
      const int staged = floats == 1 ? col ^ 1 : col;
      Values sum = reinterpret_cast<const Values&>(band[0][row][staged]), result;
#pragma unroll
      for (int slice = 1; slice < slices; ++slice) {
        const Values part = reinterpret_cast<const Values&>(band[slice][row][staged]);
        for (int i = 0; i < floats; ++i) sum.at[i] += part.at[i];
      }
      const Output here = out.from(row, col);
      if (out.beta != 0.0f && row < rows) result = *reinterpret_cast<const Values*>(here.c0);
      for (int i = 0; i < floats; ++i)
        store_result(&result.at[i], sum.at[(i ^ 1) % floats], out.alpha, out.beta);
      if (row < rows) *reinterpret_cast<Values*>(here.c) = result;
    }
  }
}

// Calls `take(band, its first row)` for each band of the tile.
template <class Take>
__device__ __forceinline__ void in_bands(const float (&acc)[thread_m][thread_n], Take take) {
  Band& band = *reinterpret_cast<Band*>(shared_floats());
  const Position position = thread_position();
#pragma unroll
  for (int first = 0; first < thread_m; first += 4) {
    __syncthreads();  // the ring, or the band before, has been read by all
#pragma unroll
    for (int i = 0; i < 4; ++i)
#pragma unroll
      for (int j = 0; j < thread_n; j += 4)
        stage_float4(&band[position.slice][position.row + i][position.col + j * threads_across],
                   &acc[first + i][j]);
    __syncthreads();
    take(band, first / 4 * band_m);
  }
}

// `rows` and `cols` of the tile lie inside C.
template <int floats>
__device__ __forceinline__ void store_tile(const float (&acc)[thread_m][thread_n], int rows,
                                           int cols, Output whole) {
  in_bands(acc, [&](const Band& band, int top) {
    const Output out = whole.from(top, 0);
    if (out.beta == 0.0f)  // a copy of the loop with no loads of C0 to wait for
      store_band<floats>(band, rows - top, cols, {out.c, nullptr, out.leading, 0, out.alpha, 0.0f});
    else
      store_band<floats>(band, rows - top, cols, out);
  });
}

}  // namespace pipeline
