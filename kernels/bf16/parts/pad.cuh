// Copies a stack of matrices so that every row begins on 16 bytes, as the copy engine demands.
#pragma once
#include "parts/half.cuh"

// bf16_general.py mirrors this.
struct Padding {
  const Half* from;
  uint4* to;
  Index row_stride, matrix_stride;  // of `from`, in halves
  int rows, cols;
  int chunks;       // in a row of `to`
  unsigned blocks;  // that work on this stack; none if it needs no copy
};

constexpr int pad_threads = 256, pad_chunks_a_thread = 4;

// Eight halves from any even address, out of the two aligned chunks that hold them.
__device__ __forceinline__ uint4 straddling_chunk(const Half* from) {
  const unsigned skipped = reinterpret_cast<size_t>(from) % 16 / 2;
  const uint4* aligned = reinterpret_cast<const uint4*>(from - skipped);
  const uint4 low = aligned[0], high = aligned[1];
  unsigned words[8] = {low.x, low.y, low.z, low.w, high.x, high.y, high.z, high.w};
  // Shifted by four, two and one halves in turn, since a register has no index.
#pragma unroll
  for (int i = 0; i < 6; ++i) words[i] = skipped & 4 ? words[i + 2] : words[i];
#pragma unroll
  for (int i = 0; i < 5; ++i) words[i] = skipped & 2 ? words[i + 1] : words[i];
#pragma unroll
  for (int i = 0; i < 4; ++i) words[i] = __funnelshift_r(words[i], words[i + 1], skipped % 2 * 16);
  return {words[0], words[1], words[2], words[3]};
}

// At a row's ends, where the aligned chunks would reach outside it.
__device__ __forceinline__ uint4 chunk_by_halves(const Half* from, int count) {
  unsigned words[4] = {};
#pragma unroll
  for (int i = 0; i < chunk_halves; ++i)
    if (i < count) words[i / 2] |= unsigned(from[i].bits) << i % 2 * 16;
  return {words[0], words[1], words[2], words[3]};
}

// A block copies a run of consecutive chunks of one matrix.
__device__ __forceinline__ void pad_run(const Padding& p, unsigned block) {
  constexpr int run = pad_threads * pad_chunks_a_thread;
  const Index matrix_chunks = Index(p.rows) * p.chunks;
  const unsigned runs = (matrix_chunks + run - 1) / run, matrix = block / runs;
  const Index first = Index(block % runs) * run;
  const int first_row = first / p.chunks;
  const unsigned lead = first - Index(first_row) * p.chunks;

  uint4 chunks[pad_chunks_a_thread];
#pragma unroll
  for (int i = 0; i < pad_chunks_a_thread; ++i) {
    const unsigned place = lead + i * pad_threads + threadIdx.x;
    const int row = first_row + place / p.chunks, col = place % p.chunks * chunk_halves;
    const Half* from = p.from + matrix * p.matrix_stride + row * p.row_stride + col;
    const int left = row < p.rows ? p.cols - col : 0;
    chunks[i] = col > 0 && left >= 2 * chunk_halves ? straddling_chunk(from)
                                                    : chunk_by_halves(from, left);
  }
#pragma unroll
  for (int i = 0; i < pad_chunks_a_thread; ++i) {
    const Index place = first + i * pad_threads + threadIdx.x;
    if (place < matrix_chunks) p.to[matrix * matrix_chunks + place] = chunks[i];
  }
}
