// From a patch of scaled sums to C: past the guard, back from the scales, and out.
#pragma once
#include "tensor_split/guard.cuh"

// A patch by its tile, and its place among that tile's.
struct Patch {
  int tile_row, tile_col, place;

  __device__ Index index(const Problem& p) const {
    return (tile_row * cdiv(p.n, panel) + tile_col) * patches_per_tile + place;
  }
  __device__ Corner corner() const {
    return {Index(tile_row) * panel + place / patches_across * patch_m,
            Index(tile_col) * panel + place % patches_across * patch_n};
  }
};

// The same code twice: a whole patch that need not read C is the usual case, and has no tests.
template <bool usual>
__device__ __forceinline__ void store_patch(const Problem& p, Sums& sums, const Notes& notes,
                                            Corner corner, int rows, int cols) {
  constexpr int together = usual ? patch_m : 4;  // rows whose reads of C overlap
  const int lane = threadIdx.x % 32;
  float* c = p.c + corner.row * p.n + corner.col + lane;
#pragma unroll 1
  for (int top = 0; top < (usual ? patch_m : rows); top += together, c += together * p.n) {
    auto inside = [&](int i, int j) { return usual || (top + i < rows && lane + 32 * j < cols); };
    float results[together][2];
#pragma unroll
    for (int i = 0; i < together; ++i) {
      const float2 row = {__shfl_sync(~0u, notes.row.unscale.x, top + i),
                          __shfl_sync(~0u, notes.row.unscale.y, top + i)};
#pragma unroll
      for (int j = 0; j < 2; ++j) {
        // Each pair carries half of the exponent, so no step overflows unless the result does.
        const float2 col = notes.cols[j].unscale;
        const float sum = sums.at(top + i, lane + 32 * j) * (row.x * col.x) * (row.y * col.y);
        const float old = !usual && p.beta != 0.0f && inside(i, j) ? c[i * p.n + 32 * j] : 0.0f;
        results[i][j] = usual ? p.alpha * sum : p.alpha * sum + p.beta * old;
      }
    }
#pragma unroll
    for (int i = 0; i < together; ++i)
#pragma unroll
      for (int j = 0; j < 2; ++j)
        if (inside(i, j)) c[i * p.n + 32 * j] = results[i][j];
  }
}

// A distrusted patch is left as it is, because its repair may need the old C.
__device__ __forceinline__ void guard_and_store(const Problem& p, Sums& sums, Patch patch) {
  const int lane = threadIdx.x % 32;
  const Corner corner = patch.corner();
  const int rows = min(p.m - corner.row, Index(patch_m));
  const int cols = min(p.n - corner.col, Index(patch_n));
  const Notes notes = {p.rows[corner.row + lane % patch_m],
                       {p.cols[corner.col + lane], p.cols[corner.col + lane + 32]}};

  const bool trusted = is_dense(notes, p.k) || sums_cover_losses(sums, notes, p.k);
  if (lane == 0) p.distrusted[patch.index(p)] = !trusted;
  if (!trusted) return;
  if (rows == patch_m && cols == patch_n && p.beta == 0.0f)
    store_patch<true>(p, sums, notes, corner, rows, cols);
  else
    store_patch<false>(p, sums, notes, corner, rows, cols);
}

constexpr int patch_float4s = patch_m * patch_n / 4;

// A warp hands over the patch that it holds in registers. `staging` is the warp's own.
__device__ __forceinline__ void finish_patch(const Problem& p, const float* held, Patch patch,
                                             int split, Sums& staging) {
  auto four = [&](int q) {
    return float4{held[4 * q], held[4 * q + 1], held[4 * q + 2], held[4 * q + 3]};
  };
  if (p.splits > 1) {
    float4* out = p.partial_sums + (patch.index(p) * p.splits + split) * patch_float4s;
#pragma unroll
    for (int q = 0; q < patch_values / 4; ++q) out[q * 32 + threadIdx.x % 32] = four(q);
    return;
  }
  __syncwarp();  // the last patch has been read
#pragma unroll
  for (int q = 0; q < patch_values / 4; ++q) staging.put(q, four(q));
  __syncwarp();
  guard_and_store(p, staging, patch);
}

// A block adds a patch's splits, in their order, so that the result is the same from run to run.
__device__ __forceinline__ void reduce_patch(const Problem& p) {
  __shared__ __align__(16) Sums sums;
  const float4* in = p.partial_sums + blockIdx.x * p.splits * patch_float4s + threadIdx.x;
  float4 total = {};
#pragma unroll 8
  for (int split = 0; split < p.splits; ++split) {
    const float4 part = in[split * patch_float4s];
    total = {total.x + part.x, total.y + part.y, total.z + part.z, total.w + part.w};
  }
  sums.put(threadIdx.x / 32, total);
  __syncthreads();
  const int tile = blockIdx.x / patches_per_tile, place = blockIdx.x % patches_per_tile;
  const int across = cdiv(p.n, panel);
  if (threadIdx.x < 32) guard_and_store(p, sums, {tile / across, tile % across, place});
}
