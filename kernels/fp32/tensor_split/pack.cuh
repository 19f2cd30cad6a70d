// Scales each line by a power of two, splits it into hi and lo, and notes what the guard needs.
//
// The scale depends on the line's largest entry, and finding that first would mean reading the
// matrices twice. So a block, which owns a few whole lines, guesses each scale from the first batch
// that it reads, with room to spare, and goes over its lines again only if a guess proves wrong.
#pragma once
#include "ptx.cuh"
#include "float4.cuh"
#include "tensor_split/problem.cuh"

constexpr int top_exponent = 14;        // a line's largest entry ends up in [2^12, 2^15)
constexpr int spare_bits = 2;           // the room that a guess leaves for larger entries
constexpr float lossy_below = 0x1p-3f;  // under this, lo runs out of FP16's subnormals
constexpr float large_from = 0x1p6f;
constexpr int most_block_lines = 32;
constexpr unsigned infinity_bits = 0x7f800000;

// Magnitudes are kept as their bits, which order alike and make NaN the largest of all.
__device__ __forceinline__ unsigned magnitude(float x) { return __float_as_uint(x) & 0x7fffffff; }
__device__ __forceinline__ bool is_finite(unsigned magnitude) { return magnitude < infinity_bits; }

// The power of two that gives an entry this exponent.
__device__ __forceinline__ int shift_to(int exponent, unsigned magnitude) {
  return magnitude && is_finite(magnitude) ? exponent - ilogbf(__uint_as_float(magnitude)) : 0;
}

// 2^shift as two factors, because it may lie outside FP32's range.
__device__ __forceinline__ float2 power_of_two(int shift) {
  return {__int_as_float((shift / 2 + 127) << 23), __int_as_float((shift - shift / 2 + 127) << 23)};
}

// One thread's share of one line: every `step`-th group of eight entries, a batch at a time.
// A's lines are contiguous in memory, and B's are not.
template <bool contiguous>
struct Share {
  const float* entries;
  Index lines;
  int length, step, groups;  // a line that only pads a panel has length 0, and reads as zeros
  alignas(16) float batch[groups_in_flight][group_k];
  unsigned largest = 0, lossy = 0, large = 0;

  __device__ __forceinline__ void load(int first_group) {
#pragma unroll
    for (int g = 0; g < groups_in_flight; ++g) {
      const int k0 = (first_group + g * step) * group_k;
      const Index stride = contiguous ? 1 : lines;
      const float* from = entries + k0 * stride;
      if (contiguous && k0 + group_k <= length && is_aligned(from)) {
        copy_float4(&batch[g][0], from);
        copy_float4(&batch[g][4], from + 4);
      } else {
#pragma unroll
        for (int i = 0; i < group_k; ++i, from += stride)
          batch[g][i] = k0 + i < length ? __ldg(from) : 0.0f;
      }
    }
#pragma unroll
    for (int i = 0; i < groups_in_flight * group_k; ++i)
      largest = max(largest, magnitude(batch[i / group_k][i % group_k]));
  }

  __device__ __forceinline__ float scale_and_count(float x, float2 scale) {
    const float scaled = x * scale.x * scale.y;
    lossy += x != 0.0f && fabsf(scaled) < lossy_below;
    large += fabsf(scaled) >= large_from;
    return scaled;
  }

  __device__ __forceinline__ void split(int first_group, float2 scale, uint4* packed_line) {
#pragma unroll
    for (int g = 0; g < groups_in_flight; ++g) {
      unsigned hi[4], lo[4];
#pragma unroll
      for (int pair = 0; pair < 4; ++pair) {
        const float x = scale_and_count(batch[g][2 * pair], scale);
        const float y = scale_and_count(batch[g][2 * pair + 1], scale);
        hi[pair] = to_halves(x, y);
        const float2 kept = to_floats(hi[pair]);
        lo[pair] = to_halves(x - kept.x, y - kept.y);
      }
      const Index group = first_group + g * step;
      if (group < groups) {
        packed_line[2 * group * panel] = {hi[0], hi[1], hi[2], hi[3]};
        packed_line[(2 * group + 1) * panel] = {lo[0], lo[1], lo[2], lo[3]};
      }
    }
  }
};

template <bool contiguous>
__device__ __forceinline__ void pack_lines(const float* matrix, Index lines, int k, unsigned block,
                                           int block_lines, uint4* packed, Line* notes) {
  __shared__ struct {
    unsigned sampled, largest, lossy, large;
  } totals[most_block_lines];
  auto& total = totals[threadIdx.x % block_lines];
  const bool leads = threadIdx.x < block_lines;
  if (leads) total = {};

  const Index line = Index(block) * block_lines + threadIdx.x % block_lines;
  const int first_group = threadIdx.x / block_lines, groups = groups_in(k);
  uint4* packed_line = packed + line / panel * groups * 2 * panel + line % panel;
  Share<contiguous> share = {matrix + line * (contiguous ? k : 1), lines, line < lines ? k : 0,
                             pack_threads / block_lines, groups};
  share.load(first_group);
  __syncthreads();
  atomicMax(&total.sampled, share.largest);
  __syncthreads();
  int shift = shift_to(top_exponent - spare_bits, total.sampled);

  for (bool guessing = true;; guessing = false) {
    for (int group = first_group; group < groups; group += groups_in_flight * share.step) {
      if (group != first_group || !guessing) share.load(group);
      share.split(group, power_of_two(shift), packed_line);
    }
    if (!guessing) break;
    atomicMax(&total.largest, share.largest);
    __syncthreads();
    const int exact = shift_to(top_exponent, total.largest);
    const bool fits = exact - spare_bits <= shift && shift <= exact;
    const bool guessed_wrong = !fits && is_finite(total.largest);
    if (!__syncthreads_or(guessed_wrong)) break;
    if (guessed_wrong) shift = exact;
    share.lossy = share.large = 0;
  }

  atomicAdd(&total.lossy, share.lossy);
  atomicAdd(&total.large, share.large);
  __syncthreads();
  if (!leads) return;
  const float infinity = __uint_as_float(infinity_bits);
  Line note = {power_of_two(-shift), float(total.lossy), int(total.large)};
  // Zeros cancel whatever the other line lost. What is not finite fails both of the guard's tests.
  if (total.largest == 0) note.lossy = -infinity, note.large = k;
  if (!is_finite(total.largest)) note.lossy = infinity, note.large = 0;
  notes[line] = note;
}
