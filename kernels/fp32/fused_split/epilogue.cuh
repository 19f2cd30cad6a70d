// A warp's sums, and their way to C.
#pragma once
#include "guard.cuh"
#include "panels.cuh"

constexpr int patches = tile_n / patch_n;

// A lane's sums, as wgmma leaves them: for each 16 columns, four neighbours in each of two rows.
struct Sums {
  float values[tile_n / 2];

  // Waits for a strip's sums over one chunk, takes the scales of A's rows off, and adds them in
  // FP32.
  template <int still_running>
  __device__ __forceinline__ void promote(int strip, float (&part)[mma_n / 2], const Fragments& a) {
    wait_for_wgmma_groups<still_running>();
#pragma unroll
    for (int i = 0; i < mma_n / 2; ++i) {
      asm volatile("" : "+f"(part[i])::"memory");  // or the compiler might read it before the wait
      values[strip * mma_n / 2 + i] += part[i] * a.factors[i / 2 % 2];
    }
  }

  __device__ __forceinline__ void rescale(const float* ratios) {
#pragma unroll
    for (int i = 0; i < tile_n / 2; ++i)
      values[i] *= ratios[i / 8 * 16 + threadIdx.x % 4 * 4 + i / 4 % 2 * 2 + i % 2];
  }

  // A patch's sums, with the scales of B's columns taken off too: those of its left 16 columns in
  // both rows, and then those of the right.
  __device__ __forceinline__ void take_patch(float4 (&fours)[4], int number, int lane,
                                             const Panel& last) const {
    const float4* factors =
        reinterpret_cast<const float4*>(last.notes.factors) + 8 * number + lane % 4;
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      const float* x = &values[16 * number + i / 2 * 8 + i % 2 * 2];
      const float4 by = factors[i / 2 * 4];
      fours[i] = {x[0] * by.x, x[1] * by.y, x[4] * by.z, x[5] * by.w};
    }
  }

  __device__ __forceinline__ void stage_patch(Patch::Sums& staging, int number, int lane,
                                              const Panel& last) const {
    __syncwarp();  // the last patch has been read
#pragma unroll
    for (int each = 0; each < patches; ++each)  // registers have no index at run time
      if (each == number) {
        float4 fours[4];
        take_patch(fours, each, lane, last);
#pragma unroll
        for (int i = 0; i < 4; ++i) {
          float* to = &staging[row_of_quad(lane, i % 2)][i / 2 * 16 + lane % 4 * 4];
          *reinterpret_cast<float4*>(to) = fours[i];
        }
      }
    __syncwarp();
  }

  // A bit for each patch whose least sum would be trusted even in the worst row. Large products of
  // any real data have some lossy entries, and this spares them a test of each sum.
  __device__ __forceinline__ unsigned trusted_whole(const Problem& p, Line worst_row, int lane,
                                                    const Panel& last) const {
    unsigned trusted = 0;
#pragma unroll
    for (int number = 0; number < patches; ++number) {
      float4 fours[4];
      take_patch(fours, number, lane, last);
      float least = 0x1p127f;
#pragma unroll
      for (float4 x : fours)
        least = fminf(least, fminf(fminf(fabsf(x.x), fabsf(x.y)), fminf(fabsf(x.z), fabsf(x.w))));
      least = __int_as_float(__reduce_min_sync(~0u, __float_as_int(least)));
      const Line col = last.notes.cols[number * patch_n + lane];
      trusted |= (col.is_plain() & least >= s_needed(worst_row, col, p.k)) << number;
    }
    return worst_row.is_plain() ? __reduce_and_sync(~0u, trusted) : 0;
  }
};

// The usual way, for the patches whose bits are set: nothing to guard, and C is made of float4s.
__device__ __forceinline__ void store_from_registers(const Problem& p, const Piece& piece, int top,
                                                     int lane, const Sums& sums, const Panel& last,
                                                     unsigned chosen) {
  const int col = piece.col + lane % 4 * 4;
  const int rows[2] = {top + int(row_of_quad(lane, 0)), top + int(row_of_quad(lane, 1))};
  const Target targets[2] = {{p.out, piece, rows[0], col}, {p.out, piece, rows[1], col}};
  const float alpha = p.out.alpha.x, beta = p.out.beta.x;
#pragma unroll
  for (int number = 0; number < patches; ++number) {
    auto right = [&](int i) { return number * patch_n + i / 2 * 16; };
    auto is_wanted = [&](int i) {
      return chosen >> number & 1 && rows[i % 2] < p.m && right(i) < p.n - col;
    };
    float4 fours[4];
    sums.take_patch(fours, number, lane, last);
    if (alpha != 1.0f || beta != 0.0f)
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        const float4 x = fours[i];
        const float4 old = load_if(is_wanted(i) && beta != 0.0f, targets[i % 2].c0 + right(i));
        fours[i] = {alpha * x.x + beta * old.x, alpha * x.y + beta * old.y,
                    alpha * x.z + beta * old.z, alpha * x.w + beta * old.w};
      }
#pragma unroll
    for (int i = 0; i < 4; ++i) store_if(is_wanted(i), targets[i % 2].c + right(i), fours[i]);
  }
}

// One part of scalar times (x, other). A part of the scalar that is 0 makes no NaN of an Inf.
__device__ __forceinline__ float times(float2 scalar, float x, float other, bool is_imaginary) {
  if (!is_complex || scalar.y == 0.0f) return scalar.x * x;
  const float turned = (is_imaginary ? scalar.y : -scalar.y) * other;
  return scalar.x == 0.0f ? turned : scalar.x * x + turned;
}

// The same where odd lanes have the imaginary parts.
__device__ __forceinline__ float times(float2 scalar, float x) {
  if (!is_complex || scalar.y == 0.0f) return scalar.x * x;
  return times(scalar, x, __shfl_xor_sync(~0u, x, 1), threadIdx.x % 2);
}

// The other way, from shared memory. Neighbouring lanes store neighbours in C, however it lies. So
// a lane has a column of the patch or, if that goes to C transposed, every other entry of a row.
template <bool transposed>
__device__ __forceinline__ void store_patch(const Patch& patch) {
  const Problem& p = patch.p;
  const Output& out = p.out;
  constexpr int step = transposed ? 2 : 1;  // in C's rows
  const int i = transposed ? patch.lane % 16 : 0, j = transposed ? patch.lane / 16 : patch.lane;
  const int row = patch.row + i, col = patch.col + j;

  // A bit for each of its 16 outputs. Of a symmetric C, only the lower triangle counts.
  unsigned wanted = transposed ? (row < p.m) * first_bits((p.n - col + 1) >> 1)
                               : (col < p.n) * first_bits(p.m - row);
  if (is_symmetric)
    wanted &= transposed ? first_bits((row - col + 1) >> 1) : ~first_bits(col - row);

  Target target = {out, patch.piece, transposed ? col : row, transposed ? row : col};
  float results[16];
#pragma unroll
  for (int each = 0; each < 16; ++each)
    results[each] =
        times(out.alpha, transposed ? patch.sums[i][j + 2 * each] : patch.sums[each][j]);
  if (out.reads_c0())
#pragma unroll
    for (int each = 0; each < 16; ++each, target.c0 += step * out.c0_strides.leading)
      results[each] += times(out.beta, wanted >> each & 1 ? *target.c0 : 0.0f);
#pragma unroll
  for (int each = 0; each < 16; ++each, target.c += step * out.strides.leading)
    store_if(wanted >> each & 1, target.c, results[each]);
}

// Sets the flags of a warp's patches in one tile, from a bit for each.
__device__ __forceinline__ void leave_open(const Problem& p, const Piece& piece, int warp,
                                           unsigned open) {
  const int lane = from_here_on(threadIdx.x) % 32;
  if (!piece.is_spare(p) && lane < piece.patches_across(p))
    piece.open_flags(p)[lane * consumer_warps + warp] = open >> lane & 1;
}

// Repairs are allowed as long as they are cheaper than what else is left: for all of a warp's
// patches the next tier, or for each of them FP32. Both are in outputs that are summed to the end.
constexpr int most_doubts_in_patch = 32;
constexpr float repairs_at_first = 1.0f, repairs_before_bf16 = 0.75f, repairs_before_fp32 = 12.0f;

// Guards a patch, and lists or repairs what is in doubt. False if it is left to the next tier.
__device__ __forceinline__ bool settle(const Patch& patch, const Line* rows, const Line* cols,
                                       int warp, short& listed, float& repairs_left) {
  const bool has_next_tier = tier == 0 && patch.p.has_next_tier;
  const unsigned doubts = patch.guard(rows, cols[patch.lane]);
  repairs_left = has_next_tier ? repairs_left + repairs_before_bf16 : repairs_before_fp32;
  const bool is_settled =
      __reduce_add_sync(~0u, __popc(doubts)) <= most_doubts_in_patch &&
      (tier == 0 && patch.p.has_lists() ? patch.list(doubts, rows, cols, warp, listed)
                                        : patch.repair_each(doubts, rows, cols, repairs_left));
  if (!is_settled && !has_next_tier) patch.repair_all();
  __syncwarp();
  return is_settled || !has_next_tier;
}

// Guards and stores a warp's sums. Returns a bit for each patch that it leaves to the next tier.
// Nothing of those is stored, because C0 may be C itself.
__device__ __forceinline__ unsigned finish(const Problem& p, const Piece& piece, int warp,
                                           const Sums& sums, Rows& rows, const Panel& last,
                                           Patch::Sums& staging, short& listed) {
  const int top = piece.row + warp * patch_m, lane = from_here_on(threadIdx.x) % 32;
  if (top >= p.m) return 0;
  if (p.out.reads_c0() && !is_swapped)  // or each patch would wait for DRAM in its turn
    for (int number = lane / patch_m; number < piece.patches_across(p); number += 2) {
      const int row = min(top + lane % patch_m, p.m - 1);
      prefetch(Target(p.out, piece, row, piece.col + number * patch_n).c0);
    }

  // A bit for each patch.
  const Line worst_row = rows.end();
  const bool is_wanted = lane < piece.patches_across(p) &&
                         (!is_symmetric || piece.col + lane * patch_n < top + patch_m);
  const bool is_ordinary = worst_row.is_ordinary() & last.are_ordinary[lane % patches];
  const bool takes_all = tier == 0 || p.has_lists();  // listed doubts may lie in any patch
  unsigned to_do = __ballot_sync(
      ~0u, is_wanted && (takes_all || piece.open_flags(p)[lane * consumer_warps + warp]));
  unsigned trusted = __ballot_sync(~0u, is_ordinary);
  if (to_do & ~trusted) trusted |= sums.trusted_whole(p, worst_row, lane, last);
  unsigned stored = 0, open = 0;
  if (!is_complex && !is_swapped && p.has_float4s) {
    stored = to_do & trusted;
    if (is_symmetric) stored &= first_bits((top - piece.col) / patch_n);  // below the diagonal
    store_from_registers(p, piece, top, lane, sums, last, stored);
    if (!is_symmetric) to_do &= ~stored;  // or their mirror images are left
  }

  float repairs_left = repairs_at_first;
#pragma unroll 1  // one copy of all this code
  for (; to_do; to_do &= to_do - 1) {
    const int number = __ffs(to_do) - 1;
    sums.stage_patch(staging, number, lane, last);
    const Patch patch = {p, piece, staging, top, piece.col + number * patch_n, lane};
    const Line* cols = last.notes.cols + number * patch_n;
    if (!(trusted >> number & 1) && !settle(patch, rows.lines, cols, warp, listed, repairs_left)) {
      open = to_do & ~trusted, to_do &= trusted | 1 << number;
      continue;
    }
    if (!is_swapped && !(stored >> number & 1)) store_patch<false>(patch);
    if (is_swapped || is_symmetric) store_patch<true>(patch);
  }
  return open;
}
