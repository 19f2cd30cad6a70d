// From a patch of scaled sums to C: past the guard, back from the scales, and out.
#pragma once
#include "guard.cuh"

// Tensor cores truncate, which shrinks a sum by this share on average, as measured on Hopper.
// Errors of rounding cancel over a chain of products, but a bias would add up.
constexpr float truncation_bias = 0x1.8p-24f;

// The same code twice: a whole patch is the usual case, and has no tests.
template <bool whole, class Wanted>
__device__ __forceinline__ void store_patch(Output out, Sums& sums, const Notes& notes,
                                            Wanted wanted) {
  constexpr int together = whole ? patch_m / 2 : 2;  // rows whose reads of C0 overlap
  const int lane = threadIdx.x % 32;
  const float2 my_row = power_of_two(-notes.row.shift);
  const float2 cols[2] = {power_of_two(-notes.cols[0].shift), power_of_two(-notes.cols[1].shift)};
  const unsigned real_rows = __ballot_sync(~0u, notes.row.is_real);
  out = out.from(0, lane);
#pragma unroll 1
  for (int top = 0; top < patch_m; top += together, out = out.from(together, 0)) {
    auto is_wanted = [&](int i, int j) { return whole || wanted(top + i, lane + 32 * j); };
    float results[together][2];
#pragma unroll
    for (int i = 0; i < together; ++i) {
      const float2 row = {__shfl_sync(~0u, my_row.x, top + i), __shfl_sync(~0u, my_row.y, top + i)};
#pragma unroll
      for (int j = 0; j < 2; ++j) {
        float sum = sums.at(top + i, lane + 32 * j);
        if (real_rows >> (top + i) & notes.cols[j].is_real) sum += sum * truncation_bias;
        // Each pair has half of the exponent, so no step overflows unless the result does.
        results[i][j] = sum * (row.x * cols[j].x) * (row.y * cols[j].y) * out.alpha;
      }
    }
    if (out.beta != 0.0f)
#pragma unroll
      for (int i = 0; i < together; ++i)
#pragma unroll
        for (int j = 0; j < 2; ++j)
          results[i][j] +=
              out.beta * (is_wanted(i, j) ? out.c0[i * out.c0_leading + 32 * j] : 0.0f);
#pragma unroll
    for (int i = 0; i < together; ++i)
#pragma unroll
      for (int j = 0; j < 2; ++j)
        if (is_wanted(i, j)) out.c[i * out.leading + 32 * j] = results[i][j];
  }
}

// An output costs 1 to repair if its row or column is sparse, and this much more if not.
constexpr int dense_cost = 11;

__device__ __forceinline__ void list_for_repair(const Problem& p, const Notes& notes, Patch patch,
                                                Mask distrusted) {
  const Mask dense =
      {distrusted.cols & lanes_to_cols(!notes.cols[0].is_sparse, !notes.cols[1].is_sparse),
       distrusted.rows & __ballot_sync(~0u, !notes.row.is_sparse)};
  const unsigned lane = threadIdx.x % 32, count = distrusted.count();
  Tally& tally = *p[p.tally];
  unsigned place;
  if (lane == 0) {
    atomicAdd(&tally.repair_cost, count + dense_cost * dense.count());
    place = atomicAdd(&tally.listed, count);
  }
  place = __shfl_sync(~0u, place, 0);
#pragma unroll 1
  for (unsigned first = 0; first < patch_m * patch_n; first += 32) {
    const unsigned output = first + lane;
    const bool is_listed = distrusted.has(output / patch_n, output % patch_n);
    const unsigned lanes = __ballot_sync(~0u, is_listed);
    const unsigned mine = place + __popc(lanes >> lane) - 1;
    if (is_listed && mine < p.repair_budget) p[p.repair_list][mine] = {patch.index(p), output};
    place += __popc(lanes);
  }
}

// Every output is stored once, by whoever trusts it first, because C0 may be C itself.
template <class Tier>
__device__ __forceinline__ void guard_and_store(const Problem& p, Sums& sums, const Notes& notes,
                                                Patch patch) {
  const int lane = threadIdx.x % 32, matrix = patch.tile.matrix;
  const Corner corner = patch.corner();
  Mask& noted = p[p.distrusted][patch.index(p)];
  const bool is_first_try = Tier::number == 0 || p[p.tally]->skipped_fp16;
  const Mask open = is_first_try ? whole_patch() : noted;
  if (!open.rows) return;

  Mask left = find_distrusted<Tier>(p, sums, notes, patch);
  left = {left.cols & open.cols, left.rows & open.rows};
  __syncwarp();  // all have read `noted`
  if (lane == 0) noted = left;
  if (Tier::number == 0 && left.rows) list_for_repair(p, notes, patch, left);
  if (Tier::number == 1 && left.count()) p[p.tally]->left_by_tf32 = true;

  const int rows = min(p.m - corner.row, Index(patch_m));
  const int cols = min(p.n - corner.col, Index(patch_n));
  auto wanted = [&](int row, int col) {
    return row < rows && col < cols && open.has(row, col) && !left.has(row, col);
  };
  const Output out = p.output(matrix).from(corner.row, corner.col);
  if (rows == patch_m && cols == patch_n && is_first_try && !left.rows)
    store_patch<true>(out, sums, notes, wanted);
  else
    store_patch<false>(out, sums, notes, wanted);
}

// Split-K: the warp that comes last adds up the splits, in their order, so that the result is the
// same from run to run. Returns whether this is that warp.
template <int values>
__device__ __forceinline__ bool add_splits(const Problem& p, const Work& work,
                                           float (&held)[values]) {
  constexpr int fours = values / 4;
  const unsigned lane = threadIdx.x % 32;
  const unsigned index = work.cut * warps_per_tile + threadIdx.x / 32 % warps_per_tile;
  float4* splits = p[p.partial_sums] + index * p.splits * fours * 32 + lane;
#pragma unroll
  for (int q = 0; q < fours; ++q)
    splits[(work.split * fours + q) * 32] = {held[4 * q], held[4 * q + 1], held[4 * q + 2],
                                             held[4 * q + 3]};
  __threadfence();
  __syncwarp();
  unsigned earlier;
  if (lane == 0) earlier = atomicInc(&p[p.arrivals][index], p.splits - 1);  // the last leaves 0
  if (__shfl_sync(~0u, earlier, 0) != p.splits - 1) return false;
  __threadfence();
#pragma unroll
  for (float& sum : held) sum = 0.0f;
#pragma unroll 2
  for (unsigned split = 0; split < p.splits; ++split)
#pragma unroll
    for (int q = 0; q < fours; ++q) {
      const float4 part = __ldcg(&splits[(split * fours + q) * 32]);
      held[4 * q] += part.x, held[4 * q + 1] += part.y;
      held[4 * q + 2] += part.z, held[4 * q + 3] += part.w;
    }
  return true;
}

// A warp hands over the patches that it holds in registers. `staging` is the warp's own.
template <class Tier, int patches, class PatchAt>
__device__ __forceinline__ void finish_patches(const Problem& p, const Work& work,
                                               float (&held)[patches * patch_values],
                                               PatchAt patch_at, Sums& staging) {
  Notes next(p, patch_at(0));
  if (work.cut >= 0 && !add_splits(p, work, held)) return;
#pragma unroll 1  // one copy of all this code
  for (int number = 0; number < patches; ++number) {
    __syncwarp();  // the last patch has been read
#pragma unroll
    for (int each = 0; each < patches; ++each)  // registers have no index at run time
      if (each == number)
#pragma unroll
        for (int q = 0; q < patch_values / 4; ++q) {
          const float* four = &held[each * patch_values + 4 * q];
          staging.put(q, {four[0], four[1], four[2], four[3]});
        }
    __syncwarp();
    const Notes notes = next;
    next = Notes(p, patch_at(min(number + 1, patches - 1)));  // on their way during the stores
    guard_and_store<Tier>(p, staging, notes, patch_at(number));
  }
}
