// Decides whether the split can be trusted with a patch of C.
//
// The contract allows an error of 2 (K + 16) u S, where S is the sum of |a b|, and the lossy
// entries may use K u S / 2 of it. Each is off by at most 2^-25 and meets an entry under 2^15.
// S is not known, but each of the two tests knows something that S is not less than.
#pragma once
#include "tensor_split/pack.cuh"

constexpr float unit_roundoff = 0x1p-24f;
constexpr float loss_per_entry = 0x1p-10f;
constexpr float lossy_allowed_per_k_and_s = unit_roundoff / 2 / loss_per_entry;

// A warp's patch of scaled sums, in shared memory. Tensor cores scatter a row over the lanes, and
// this gathers it, so that C is stored in whole cache lines however its rows are aligned.
struct Sums {
  float values[patch_m][patch_n];

  // Rows are shuffled differently, so that the lanes which write them meet in no bank.
  __device__ float& at(int row, int col) { return values[row][col ^ row % 4 * 8]; }

  // Values 4 q to 4 q + 3 of this lane, as tensor cores leave them: two in each of two rows.
  __device__ void put(int q, float4 sums) {
    const int lane = threadIdx.x % 32, row = lane / 4, col = q * 8 + lane % 4 * 2;
    reinterpret_cast<float2&>(at(row, col)) = {sums.x, sums.y};
    reinterpret_cast<float2&>(at(row + 8, col)) = {sums.z, sums.w};
  }
};

// The notes on a patch's lines. A lane holds one row's, and those of columns lane and lane + 32.
struct Notes {
  Line row, cols[2];
};

// Where both lines are large in a few places, S covers even 2 K lossy entries, and counts that add
// up to more than K prove such places. Dense matrices pass this test whatever their sums are.
__device__ __forceinline__ bool is_dense(const Notes& notes, int k) {
  constexpr int places_needed = 2 / (lossy_allowed_per_k_and_s * large_from * large_from);
  const int in_rows = __reduce_min_sync(~0u, notes.row.large);
  const int in_cols = __reduce_min_sync(~0u, min(notes.cols[0].large, notes.cols[1].large));
  return in_rows + in_cols - k >= places_needed;
}

// S is also at least |sum|.
__device__ __forceinline__ bool sums_cover_losses(Sums& sums, const Notes& notes, int k) {
  const float allowed_per_s = k * lossy_allowed_per_k_and_s;
  bool covered = true;
#pragma unroll 4
  for (int row = 0; row < patch_m; ++row) {
    const float lossy_in_row = __shfl_sync(~0u, notes.row.lossy, row);
#pragma unroll
    for (int j = 0; j < 2; ++j) {
      const float sum = sums.at(row, threadIdx.x % 32 + 32 * j);
      covered &= lossy_in_row + notes.cols[j].lossy <= fabsf(sum) * allowed_per_s;
    }
  }
  return __all_sync(~0u, covered);
}
