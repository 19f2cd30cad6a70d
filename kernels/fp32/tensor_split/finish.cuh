// From a patch of scaled sums to C: past the guard, back from the scales, and out.
#pragma once
#include "guard.cuh"

// Tensor cores truncate, which shrinks a sum by this share on average, as measured on Hopper.
// Errors of rounding cancel over a chain of products, but a bias would add up.
constexpr float truncation_bias = 0x1.8p-24f;

// The same code twice: a whole patch is the usual case, and has no tests.
template <bool whole, class Wanted, class Exact>
__device__ __forceinline__ void store_patch(Output out, Sums& sums, const Notes& notes,
                                            Wanted wanted, Exact exact) {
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
        sum = sum * (row.x * cols[j].x) * (row.y * cols[j].y);
        results[i][j] = (whole ? sum : exact(top + i, j, sum)) * out.alpha;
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

// The outputs go to the list from `place` on, which lane 0 has.
__device__ __forceinline__ void list_for_repair(const Problem& p, const Notes& notes, Patch patch,
                                                Mask distrusted, unsigned place) {
  const unsigned lane = threadIdx.x % 32;
  unsigned cost = 0;
  place = __shfl_sync(~0u, place, 0);
#pragma unroll 1
  for (unsigned rows = distrusted.rows; rows; rows &= rows - 1) {
    const unsigned row = __ffs(rows) - 1, density = __shfl_sync(~0u, notes.row.density, row);
#pragma unroll
    for (int j = 0; j < 2; ++j) {
      const unsigned col = lane + 32 * j, mine = place + __popcll(distrusted.cols >> col) - 1;
      if (!distrusted.has(row, col)) continue;
      cost += cost_to_repair(min(density, notes.cols[j].density), p.k);
      if (mine < p.repair_budget) p[p.repair_list][mine] = {patch.index(p), row * patch_n + col};
    }
    place += __popcll(distrusted.cols);
  }
  cost = __reduce_add_sync(~0u, cost);
  if (lane == 0) atomicAdd(&p[p.tally]->repair_cost, cost);
}

// An output is stored by whoever trusts it first. If C0 is read, nobody may store it before that,
// because C0 may be C itself.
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
  const bool is_listed = Tier::number == 0 && left.rows;
  unsigned place;  // on its way during the stores
  if (is_listed && lane == 0) place = atomicAdd(&p[p.tally]->listed, left.count());

  const int rows = min(p.m - corner.row, Index(patch_m));
  const int cols = min(p.n - corner.col, Index(patch_n));
  auto wanted = [&](int row, int col) {
    return row < rows && col < cols && open.has(row, col) && !left.has(row, col);
  };
  // A line with one nonzero selects an entry of the other, and programs count on that to the bit.
  const bool any_selects =
      __any_sync(~0u, notes.row.selects() || notes.cols[0].selects() || notes.cols[1].selects());
  auto exact = [&](int i, int j, float sum) {
    if (!any_selects || !wanted(i, lane + 32 * j)) return sum;
    const Line row = p.row(matrix, corner.row + i), col = notes.cols[j];
    if (!(row.selects() || col.selects()) || row.decides() || col.decides()) return sum;
    const int k = row.selects() ? row.peak : col.peak;
    return *p.rows_of_a(matrix).at(corner.row + i, k) *
           *p.cols_of_b(matrix).at(corner.col + lane + 32 * j, k);
  };
  const Output out = p.output(matrix).from(corner.row, corner.col);
  const bool is_whole = rows == patch_m && cols == patch_n && !any_selects;
  if (is_whole && is_first_try && (!left.rows || p.beta == 0.0f))
    store_patch<true>(out, sums, notes, wanted, exact);
  else
    store_patch<false>(out, sums, notes, wanted, exact);
  if (is_listed) list_for_repair(p, notes, patch, left, place);
}

// This lane's first sums of a patch of a cut tile. They lie as [split][values / 4][lane].
__device__ __forceinline__ float4* partial_sums_of(const Problem& p, unsigned cut, unsigned place) {
  const unsigned patch = cut * patches_per_tile + place;
  return p[p.partial_sums] + patch * p.splits * (patch_values / 4 * 32) + threadIdx.x % 32;
}

// A warp hands over the patches that it holds in registers. `staging` is the warp's own.
template <class Tier, int patches, class PatchAt>
__device__ __forceinline__ void finish_patches(const Problem& p, const Work& work,
                                               float (&held)[patches * patch_values],
                                               PatchAt patch_at, Sums& staging) {
  constexpr int fours = patch_values / 4;
  auto four = [&](int patch, int q) {
    const float* first = &held[patch * patch_values + 4 * q];
    return float4{first[0], first[1], first[2], first[3]};
  };
  if (work.cut >= 0) {
#pragma unroll
    for (int each = 0; each < patches; ++each) {
      float4* to = partial_sums_of(p, work.cut, patch_at(each).place) + work.split * fours * 32;
#pragma unroll
      for (int q = 0; q < fours; ++q) to[q * 32] = four(each, q);
    }
    return;
  }

  Notes next(p, patch_at(0));
#pragma unroll 1  // one copy of all this code
  for (int number = 0; number < patches; ++number) {
    __syncwarp();  // the last patch has been read
#pragma unroll
    for (int each = 0; each < patches; ++each)  // registers have no index at run time
      if (each == number)
#pragma unroll
        for (int q = 0; q < fours; ++q) staging.put(q, four(each, q));
    __syncwarp();
    const Notes notes = next;
    next = Notes(p, patch_at(min(number + 1, patches - 1)));  // on their way during the stores
    guard_and_store<Tier>(p, staging, notes, patch_at(number));
  }
}

constexpr int reduce_threads = 128;

// Split-K: a block adds up a patch's splits, in their order, so that a call repeats to the bit.
template <class Tier>
__device__ __forceinline__ void reduce_patch(const Problem& p, unsigned index) {
  constexpr int fours = patch_values / 4, each = fours / (reduce_threads / 32);
  __shared__ __align__(8) Sums staging;
  const unsigned cut = index / patches_per_tile, first = threadIdx.x / 32 * each;
  const Patch patch = {find_work<Tier, 1>(p, p.whole_tiles + cut).tile, index % patches_per_tile};
  const Notes notes(p, patch);
  const float4* splits = partial_sums_of(p, cut, patch.place);
  float4 sums[each] = {};
#pragma unroll 4
  for (unsigned split = 0; split < p.splits; ++split)
#pragma unroll
    for (int q = 0; q < each; ++q) {
      const float4 part = splits[(split * fours + first + q) * 32];
      sums[q].x += part.x, sums[q].y += part.y, sums[q].z += part.z, sums[q].w += part.w;
    }
  __syncthreads();  // the last patch has been read
#pragma unroll
  for (int q = 0; q < each; ++q) staging.put(first + q, sums[q]);
  __syncthreads();
  if (threadIdx.x < 32) guard_and_store<Tier>(p, staging, notes, patch);
}
