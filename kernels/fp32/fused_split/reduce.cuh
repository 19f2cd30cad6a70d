// Adds up the splits of K. They lie as the caller's C does, with rows of whole float4s.
#pragma once
#include "epilogue.cuh"

constexpr int reduce_threads = 256;

// Every output's splits are added in the same order, so equal rows stay equal.
__device__ __forceinline__ void add_splits(const Problem& p) {
  __shared__ float4 of_threads[reduce_threads];
  const unsigned rows = is_swapped ? p.n : p.m, cols = is_swapped ? p.m : p.n;
  const unsigned across = cdiv(cols, 4), count = p.batch * rows * across;
  const unsigned width = reduce_threads / p.sharers,
                 place = blockIdx.x * width + threadIdx.x % width;
  const int matrix = place / across / rows, row = place / across % rows, col = place % across * 4;
  follow_previous_launch();

  float4 sum = {};
  auto add = [&](float4 x) { sum.x += x.x, sum.y += x.y, sum.z += x.z, sum.w += x.w; };
  if (place < count)
#pragma unroll 8
    for (int split = threadIdx.x / width; split < p.splits; split += p.sharers)
      add(reinterpret_cast<const float4*>(p.out.c + split * p.out.split_stride)[place]);
  of_threads[threadIdx.x] = sum;
  __syncthreads();
  if (threadIdx.x >= width || place >= count) return;
  for (int other = threadIdx.x + width; other < reduce_threads; other += width)
    add(of_threads[other]);

  const Output& out = p.reduced;
  float* c = out.c + out.strides.to(matrix, row, col);
  const float* c0 = out.c0 + out.c0_strides.to(matrix, row, col);
  float sums[4] = {sum.x, sum.y, sum.z, sum.w}, old[4], results[4];
#pragma unroll
  for (int i = 0; i < 4; ++i) old[i] = out.reads_c0() && col + i < cols ? c0[i] : 0.0f;
#pragma unroll
  for (int i = 0; i < 4; ++i)
    results[i] = times(out.alpha, sums[i], sums[i ^ 1], i % 2) +
                 times(out.beta, old[i], old[i ^ 1], i % 2);
#pragma unroll
  for (int i = 0; i < 4; ++i)
    if (col + i < cols) c[i] = results[i];
}
