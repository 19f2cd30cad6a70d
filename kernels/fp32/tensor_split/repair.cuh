// Recomputes in plain FP32 the outputs that FP16 was not trusted with: a block takes one at a time.
//
// Most of them have a sparse row or column. The packed hi is zero just where an entry is, and is
// far cheaper to read than a matrix whose neighbours along K lie apart. So that is read first.
#pragma once
#include "pack.cuh"

constexpr int repair_runs = 2;  // that a thread has in flight

// A bit for each of a run's entries that is not zero.
__device__ __forceinline__ unsigned nonzeros(const char* packed, Index line, int run) {
  const uint4 hi = __ldg(reinterpret_cast<const uint4*>(packed + Index(run) * group_bytes) + line);
  const unsigned pairs[] = {hi.x, hi.y, hi.z, hi.w};
  unsigned bits = 0;
#pragma unroll
  for (int i = 0; i < run_k; ++i) bits |= ((pairs[i / 2] >> i % 2 * 16 & 0x7FFF) != 0) << i;
  return bits;
}

__device__ __forceinline__ void repair_output(const Problem& p, ListedOutput output) {
  __shared__ float of_warps[pack_threads / 32];
  const Patch patch = Patch::numbered(p, output.patch);
  const Tile tile = patch.tile;
  const Index row = patch.corner().row + output.place / patch_n;
  const Index col = patch.corner().col + output.place % patch_n;
  const char* a_packed = p.chunk<Fp16Tier>(p.a_packed, p.a_panel(tile.matrix, tile.row), 0);
  const char* b_packed = p.chunk<Fp16Tier>(p.b_packed, p.b_panel(tile.matrix, tile.col), 0);
  const RowsOfA a = p.rows_of_a(tile.matrix).from(row, 0);
  const ColsOfB b = p.cols_of_b(tile.matrix).from(col, 0);
  const int runs = cdiv(p.k, run_k);

  float sum = 0.0f;
  for (int first = threadIdx.x; first < runs; first += repair_runs * pack_threads) {
    unsigned terms = 0;  // a bit for each product that is not zero
#pragma unroll
    for (int r = 0; r < repair_runs; ++r) {
      const int run = min(first + r * pack_threads, runs - 1);
      const unsigned both =
          nonzeros(a_packed, row % panel, run) & nonzeros(b_packed, col % panel, run);
      terms |= (run == first + r * pack_threads ? both : 0) << r * run_k;
    }
#pragma unroll
    for (int r = 0; r < repair_runs; ++r) {
      const int k = (first + r * pack_threads) * run_k;
      float a_run[run_k], b_run[run_k];
      load_where(a_run, a, k, terms >> r * run_k);
      load_where(b_run, b, k, terms >> r * run_k);
#pragma unroll
      for (int i = 0; i < run_k; ++i) sum += a_run[i] * b_run[i];
    }
  }

#pragma unroll
  for (int apart = 1; apart < 32; apart *= 2) sum += __shfl_xor_sync(~0u, sum, apart);
  __syncthreads();  // the last output's parts have been read
  if (threadIdx.x % 32 == 0) of_warps[threadIdx.x / 32] = sum;
  __syncthreads();
  if (threadIdx.x > 0) return;
  float total = 0.0f;
  for (float part : of_warps) total += part;
  p.output(tile.matrix).store(row, col, total);
}

__device__ __forceinline__ void repair_listed(const Problem& p) {
  const unsigned count = p[p.tally]->listed;
  for (unsigned place = blockIdx.x; place < count; place += gridDim.x)
    repair_output(p, p[p.repair_list][place]);
}
