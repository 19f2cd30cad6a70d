// Scales each line by a power of two, splits it into hi and lo, and notes what the guard needs.
//
// The scale depends on the line's largest entry, and finding that first would mean reading the
// matrices twice. So a block, which owns a few whole lines, guesses each scale from the first batch
// that it reads, with room to spare, and goes over its lines again only if a guess proves wrong.
// Such lines, and sparse ones, are those that may need repair, so that pass also maps their zeros.
#pragma once
#include "float4.cuh"
#include "problem.cuh"

constexpr int spare_bits = 2;  // the room that a guess leaves for larger entries
constexpr int most_block_lines = 32;
constexpr float norm_steps = 64;  // norms are added as integers, whose order does not matter
constexpr unsigned infinity_bits = 0x7f800000;

// Magnitudes are kept as their bits, which order alike and make NaN the largest of all.
// The lowest three are cleared, to make room for an entry's place in its run.
__device__ __forceinline__ unsigned magnitude(float x) { return __float_as_uint(x) & 0x7ffffff8; }

// The power of two that gives an entry this exponent. Inf and NaN count as 2^128.
__device__ __forceinline__ int shift_to(int exponent, unsigned magnitude) {
  const int its_own = magnitude >> 23 ? int(magnitude >> 23) - 127 : -118 - __clz(magnitude);
  return magnitude ? exponent - its_own : 0;
}

// 2^shift as two factors, because it may lie outside FP32's range.
__device__ __forceinline__ float2 power_of_two(int shift) {
  const int half = shift >> 1;
  return {__int_as_float((half + 127) << 23), __int_as_float((shift - half + 127) << 23)};
}

__device__ __forceinline__ float times(float x, float2 scale) { return x * scale.x * scale.y; }

// The run from `k` on, with zeros for the entries whose bits are not set.
template <class Lines>
__device__ __forceinline__ void load_where(float* run, Lines line, int k, unsigned bits) {
  const float* from = line.at(0, k);
#pragma unroll
  for (int i = 0; i < run_k; ++i, from += Lines::k_major ? 1 : line.leading) {
    run[i] = bits >> i & 1 ? *from : 0.0f;
    asm("" : "+l"(from));  // or the compiler works out each address by a long multiplication
  }
}

// The bits of the entries that lie inside a line which ends so far on.
__device__ __forceinline__ unsigned inside(int k_left) {
  return (1 << max(0, min(k_left, run_k))) - 1;
}

// One thread's share of one line: every `step`-th run of entries, a batch of runs at a time.
template <class Tier, class Lines>
struct Share {
  Lines line;
  int length, step, runs;  // a line that only pads a panel has length 0, and reads as zeros
  alignas(16) float batch[runs_in_flight * run_k];
  unsigned largest = 0, lossy = 0;
  float large = 0, norm = 0;
  int peak = 0, nonzero = 0;  // where its largest entry is, and any that is not zero

  __device__ __forceinline__ void load(int first_run) {
    const int k_left = length - first_run * run_k, gap = (step - 1) * run_k;
    const float* from = line.at(0, first_run * run_k);
    const bool whole = (runs_in_flight - 1) * step * run_k + run_k <= k_left;
    if (Lines::k_major && whole && is_aligned(from)) {
#pragma unroll
      for (int i = 0; i < runs_in_flight * run_k; i += 4)
        copy_float4(&batch[i], from + i + i / run_k * gap);
      return;
    }
#pragma unroll
    for (int r = 0; r < runs_in_flight; ++r)
      load_where(&batch[r * run_k], line, (first_run + r * step) * run_k,
                 inside(k_left - r * step * run_k));
  }

  __device__ __forceinline__ void find_largest(int first_run) {
#pragma unroll
    for (int r = 0; r < runs_in_flight; ++r) {
      unsigned most = 0;
#pragma unroll
      for (int i = 0; i < run_k; ++i) most = max(most, magnitude(batch[r * run_k + i]) | i);
      if (most >= largest + run_k)
        largest = most - most % run_k, peak = (first_run + r * step) * run_k + most % run_k;
    }
  }

  __device__ __forceinline__ bool has_long_mantissas() const {
    unsigned bits = 0;
#pragma unroll
    for (float x : batch) bits |= __float_as_uint(x);
    return bits % 16 != 0;
  }

  __device__ __forceinline__ bool has_lossy(float2 scale) const {
    unsigned least = ~0u;  // twice the bits, less one, so that zero is the greatest
#pragma unroll
    for (float x : batch) least = min(least, 2 * __float_as_uint(x) - 1);
    return times(__uint_as_float(least / 2 + 1), scale) < Tier::lossy_below && least != ~0u;
  }

  // Writes the batch's part of the line's bitmap, and returns how many entries are not zero.
  __device__ __forceinline__ unsigned map_nonzeros(int first_run, unsigned char* bitmap) {
    unsigned count = 0;
#pragma unroll
    for (int r = 0; r < runs_in_flight; ++r) {
      unsigned bits = 0;
#pragma unroll
      for (int i = 0; i < run_k; ++i) bits |= (batch[r * run_k + i] != 0.0f) << i;
      if (first_run + r * step < runs) bitmap[first_run + r * step] = bits;
      if (bits) nonzero = (first_run + r * step) * run_k + __ffs(bits) - 1;
      count += __popc(bits);
    }
    return count;
  }

  // With care, hi is never Inf or NaN, which leaves those to lo; and it is zero only if the entry
  // is. An Inf then meets just its partner's sign, in lo times hi, as it would in FP32.
  template <bool with_care>
  __device__ __forceinline__ void split(int first_run, float2 scale, uint4* packed_line) {
    constexpr int groups_per_run = run_k / Tier::group_k;
#pragma unroll
    for (int g = 0; g < runs_in_flight * groups_per_run; ++g) {
      float hi[Tier::group_k], lo[Tier::group_k];
#pragma unroll
      for (int i = 0; i < Tier::group_k; ++i) {
        const float x = batch[g * Tier::group_k + i];
        hi[i] = lo[i] = times(x, scale);
        const float size = fabsf(hi[i]);
        large += __saturatef(size - Tier::large_from);  // as floats, to spare the integer pipe
        norm = __fadd_ru(norm, size);
        if (with_care) {
          const float floor = x == 0.0f ? 0.0f : Tier::smallest;
          lossy += x != 0.0f && size < Tier::lossy_below;
          hi[i] = copysignf(fminf(fmaxf(size, floor), Tier::limit), x);
        }
      }
      const uint4 hi_group = Tier::round(hi);
#pragma unroll
      for (int i = 0; i < Tier::group_k; ++i) lo[i] -= hi[i];
      const uint4 lo_group = Tier::round(lo);
      const int run = first_run + g / groups_per_run * step;
      uint4* to = packed_line + Index(run * groups_per_run + g % groups_per_run) * (2 * panel);
      if (run < runs) to[0] = hi_group, to[panel] = lo_group;
    }
  }
};

struct LineTotals {
  unsigned sampled, largest, lossy, counted, large, norm, peak, is_real, nonzeros, nonzero;
  unsigned any_wrong_guess;  // the first line's stands for the block
};

// A block packs 2^`line_bits` lines, from `first_line` of the `lines` of one matrix.
template <class Tier, class Lines, class BitmapOf>
__device__ __forceinline__ void pack_lines(Lines matrix, unsigned lines, int k, unsigned first_line,
                                           int line_bits, uint4* packed, Line* notes,
                                           BitmapOf bitmap_of, LineTotals* totals) {
  const int my_line = threadIdx.x & (1 << line_bits) - 1, my_run = threadIdx.x >> line_bits;
  LineTotals& total = totals[my_line];
  if (my_run == 0) total = {};

  const unsigned line = first_line + my_line;
  const int runs = (k + k_unit - 1) / k_unit * (k_unit / run_k);
  const Index panel_groups = runs * (run_k / Tier::group_k);
  uint4* packed_line = packed + (line & -panel) * panel_groups * 2 + (line & panel - 1);
  Share<Tier, Lines> share = {matrix.from(line, 0), line < lines ? k : 0,
                              pack_threads >> line_bits, runs};
  const int batch_runs = runs_in_flight * share.step;

  int shift;
  unsigned largest;
  bool packed_already = false;
  if constexpr (Tier::number == 0) {
    share.load(my_run);
    share.find_largest(my_run);
    __syncthreads();
    atomicMax(&total.sampled, share.largest);
    atomicOr(&total.is_real, share.has_long_mantissas());
    __syncthreads();
    shift = min(shift_to(Tier::top_exponent - spare_bits, total.sampled), 127);
    const float2 scale = {__int_as_float((shift + 127) << 23), 1.0f};  // so one factor will do
    auto scaled = [&](unsigned magnitude) { return times(__uint_as_float(magnitude), scale); };
    for (int first = 0; first < runs; first += batch_runs) {
      if (first) share.load(first + my_run), share.find_largest(first + my_run);
      // Once a guess is known to be wrong, there is no use in writing.
      bool is_wrong = __any_sync(~0u, !(scaled(share.largest) < Tier::limit));
      if (threadIdx.x % 32 == 0) is_wrong |= atomicOr(&totals->any_wrong_guess, is_wrong);
      if (__any_sync(~0u, is_wrong)) continue;
      if (__any_sync(~0u, share.has_lossy(scale)))
        share.template split<true>(first + my_run, scale, packed_line);
      else
        share.template split<false>(first + my_run, scale, packed_line);
    }
    atomicMax(&total.largest, share.largest);
    atomicAdd(&total.counted, unsigned(share.large) + share.lossy);
    __syncthreads();
    largest = total.largest;
    if (share.largest == largest) atomicMax(&total.peak, share.peak);
    const bool too_low = shift < shift_to(Tier::top_exponent - spare_bits, largest);
    const bool is_sparse = largest + total.counted > 0 && total.counted < k / 8;  // large or lossy
    packed_already = !__syncthreads_or(!(scaled(largest) < Tier::limit) || too_low || is_sparse);
  } else {  // the first tier has found the largest entry
    const int peak = notes[line].peak;
    largest = share.length ? magnitude(*share.line.at(0, peak)) : 0;
    if (my_run == 0) total.peak = total.nonzero = peak, total.is_real = notes[line].is_real;
    if (my_run == 0) total.nonzeros = notes[line].selects();
    __syncthreads();
  }

  if (!packed_already) {
    shift = shift_to(Tier::top_exponent, largest);
    share.lossy = 0, share.large = share.norm = 0;
    for (int first = runs - 1 & -batch_runs; first >= 0; first -= batch_runs) {
      share.load(first + my_run);  // backwards, since L2 still holds the end
      if (Tier::number == 0)
        atomicAdd(&total.nonzeros, share.map_nonzeros(first + my_run, bitmap_of(line)));
      share.template split<true>(first + my_run, power_of_two(shift), packed_line);
    }
  }

  if (share.nonzero) atomicMax(&total.nonzero, share.nonzero);
  atomicAdd(&total.lossy, share.lossy);
  atomicAdd(&total.large, unsigned(share.large));
  atomicAdd(&total.norm, __float2uint_ru(share.norm * (norm_steps / Tier::limit)));
  __syncthreads();
  if (my_run > 0) return;
  // Zeros, Inf and NaN decide an output whatever the other line has lost.
  const bool decides = (largest == 0 && total.lossy == 0) || largest >= infinity_bits;
  const bool selects = total.nonzeros == 1 && !decides;  // its outputs are not taken from the sums
  const bool has_bitmap = Tier::number == 0 && !packed_already;
  notes[first_line + threadIdx.x] = {
      shift, total.is_real && !decides,
      has_bitmap ? unsigned(__fdividef(total.nonzeros, k) * full_density) : full_density,
      Line::bits_above(total.norm / norm_steps),
      decides || selects ? -__uint_as_float(infinity_bits) : float(total.lossy),
      decides ? k : selects ? -1 : int(total.large), int(selects ? total.nonzero : total.peak)};
}

// The blocks that pack one operand, and all of its stack.
__device__ __forceinline__ unsigned a_blocks(const Problem& p) {
  return p.a_panels() * (panel >> p.a_line_bits);
}
__device__ __forceinline__ unsigned b_blocks(const Problem& p) {
  return p.b_panels() * (panel >> p.b_line_bits);
}

template <class Tier>
__device__ __forceinline__ void pack_block(const Problem& p, unsigned block) {
  __shared__ LineTotals totals[most_block_lines];
  auto pack = [&](auto operand_of, Index lines, unsigned panels, unsigned all_panels,
                  unsigned line_bits, Part<uint4> packed, Part<Line> notes, unsigned index) {
    const unsigned blocks = panels * (panel >> line_bits), matrix = index / blocks;
    const Index panels_before = Index(matrix) * panels;
    uint4* to = p[packed] + panels_before * p.chunks<Tier>() * (chunk_bytes / sizeof(uint4));
    auto bitmap_of = [&](unsigned line) {
      return p.bitmap(packed, all_panels, panels_before * panel + line);
    };
    pack_lines<Tier>(operand_of(matrix), lines, p.k, index % blocks << line_bits,
                     line_bits, to, p[notes] + panels_before * panel, bitmap_of, totals);
  };
  // Blocks with more lines take longer, and so come first.
  const bool a_first = p.a_line_bits > p.b_line_bits;
  const unsigned first_blocks = a_first ? a_blocks(p) : b_blocks(p);
  // The others go backwards, so that L2 holds those which the products need first.
  const unsigned index = block < first_blocks ? block : a_blocks(p) + b_blocks(p) - 1 - block;
  if (a_first == (block < first_blocks))
    pack([&](Index matrix) { return p.rows_of_a(matrix); }, p.m, p.down, p.a_panels(),
         p.a_line_bits, p.a_packed, p.rows, index);
  else
    pack([&](Index matrix) { return p.cols_of_b(matrix); }, p.n, p.across, p.b_panels(),
         p.b_line_bits, p.b_packed, p.cols, index);
}
