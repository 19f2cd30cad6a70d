// A product with a K of 32 or less.
//
//   B   t0 t1 t2 t3    So short a column of B fits in a lane's registers. A warp copies some rows
//   A   c  c  c  c     of A to shared memory, and its lanes go down them together, so that each
//       c  c  c  c     row of C is stored as it lies. Where C is narrow, they take several rows.
//
// Warps never wait for one another, so a stack of small matrices keeps them all busy.
#pragma once
#include "float4.cuh"
#include "strided.cuh"

namespace shallow {

constexpr int warp_m = 1024 / depth;  // `depth` is K, rounded up to a power of two

struct Warps {
  unsigned lanes_across;  // each has `thread_n` columns
  unsigned down, across;  // warps to a matrix
};

using Rows = float[warp_m][depth + 4 * (depth > 4)];

// Neighbouring lanes copy neighbours in memory. What lies outside A arrives as zeros.
__device__ __forceinline__ void fetch(Rows& rows, RowsOfA a, int height, int k_left) {
  constexpr int inner = a.k_major ? depth : 32, outer_step = 32 / inner;
  constexpr int outer = a.k_major ? warp_m : depth, strips = a.k_major ? 1 : warp_m / 32;
#pragma unroll
  for (int strip = 0; strip < strips; ++strip) {
    const int along = 32 * strip + threadIdx.x % inner, first = threadIdx.x % 32 / inner;
    const int row = a.k_major ? first : along, k = a.k_major ? along : first;
    const int left = a.k_major ? (k < k_left) * (height - row) : (row < height) * k_left;
    const float* from = a.at(row, k);
#pragma unroll
    for (int i = 0; i < outer; i += outer_step, from += outer_step * a.leading)
      copy_async<1>(a.k_major ? &rows[row + i][k] : &rows[row][i], from, i < left);
  }
  commit_copies();
}

__device__ __forceinline__ void load_col(float (&col)[depth], ColsOfB b, int k_left) {
  const float* from = b.first;
  if (b.k_major && k_left == depth && is_aligned(from))
#pragma unroll
    for (int k = 0; k < depth; k += 4) copy_float4(&col[k], from + k);
  else
#pragma unroll
    for (int k = 0; k < depth; ++k, from += b.k_major ? 1 : b.leading)
      col[k] = k < k_left ? *from : 0.0f;
}

__device__ __forceinline__ void multiply(const Gemm& p, Warps warps) {
  __shared__ __align__(16) Rows staged[shallow_warps];
  Rows& rows = staged[threadIdx.x / 32];
  const unsigned lane = threadIdx.x % 32, warp = blockIdx.x * shallow_warps + threadIdx.x / 32;
  const Index matrix = warp / warps.across / warps.down;
  const Index top = Index(warp / warps.across % warps.down) * warp_m;
  const Index col =
      Index(warp % warps.across) * warps.lanes_across * thread_n + lane % warps.lanes_across;
  const int height = min(p.m - top, Index(warp_m));
  follow_previous_launch(true);
  if (matrix >= p.batch) return;

  fetch(rows, p.rows_of_a(matrix).from(top, 0), height, p.k);
  const int lanes_down = 32 / warps.lanes_across, first = lane / warps.lanes_across;
  alignas(16) float b[thread_n][depth];
  int heights[thread_n];  // of this lane's columns: 0 if it has none
#pragma unroll
  for (int j = 0; j < thread_n; ++j) {
    const bool is_inside = first < lanes_down && col + j * warps.lanes_across < p.n;
    heights[j] = is_inside ? height : 0;
    load_col(b[j], p.cols_of_b(matrix).from(col + j * warps.lanes_across, 0), is_inside ? p.k : 0);
  }
  wait_for_copies<0>();
  __syncwarp();

  Output out = p.output(matrix).from(top + first, col);
#pragma unroll 1
  for (int row = first; row < heights[0]; row += thread_m * lanes_down) {
    float acc[thread_m][thread_n] = {};
#pragma unroll
    for (int k = 0; k < depth; k += 4)
#pragma unroll
      for (int i = 0; i < thread_m; ++i) {
        alignas(16) float a[4];
        copy_float4(a, &rows[min(row + i * lanes_down, warp_m - 1)][k]);
#pragma unroll
        for (int each = 0; each < 4 * thread_n; ++each)
          acc[i][each / 4] += a[each % 4] * b[each / 4][k + each % 4];
      }

    auto for_each_output = [&](auto* first, Index leading, auto use) {
#pragma unroll
      for (int i = 0; i < thread_m; ++i, first += lanes_down * leading)
#pragma unroll
        for (int j = 0; j < thread_n; ++j)
          if (row + i * lanes_down < heights[j]) use(first[j * warps.lanes_across], acc[i][j]);
    };
#pragma unroll
    for (int i = 0; i < thread_m * thread_n; ++i) acc[i / thread_n][i % thread_n] *= p.alpha;
    if (p.beta != 0.0f)
      for_each_output(out.c0, out.c0_leading, [&](float old, float& sum) { sum += p.beta * old; });
    for_each_output(out.c, out.leading, [](float& c, float sum) { c = sum; });
    out = out.from(thread_m * lanes_down, 0);
  }
}

}  // namespace shallow
