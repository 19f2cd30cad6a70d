// Decides which sums the split can be trusted with, and computes the others again in FP32.
#pragma once
#include "split.cuh"

// The lossy entries of one line meet nothing larger than the top of the other. The contract gives
// them K u S / 2, where S is the sum of |a b|, and a little for underflow. This is the least S that
// will do.
__device__ __forceinline__ float s_needed(Line row, Line col, float k) {
  const float error = (row.loss * col.top + col.loss * row.top) * (Tier::entry_loss * 0x1p25f);
  return __fdividef(1.0f, k) * error - 0x1p-125f;
}

// S is at least |sum|. Inf and NaN are trusted only where a line holds the same: any other may be
// the split's doing.
__device__ __forceinline__ bool is_trusted(float sum, Line row, Line col, float k) {
  const float top = max_or_nan(row.top, col.top);
  return isfinite(sum) & fabsf(sum) >= s_needed(row, col, k) | isinf(sum) & isinf(top) |
         isnan(sum) & isnan(top);
}

// A bit for each of the first so many of 16.
__device__ __forceinline__ unsigned first_bits(int count) {
  return (1u << max(0, min(count, 16))) - 1;
}

// Every `step`-th entry of a line from `k` on, with zeros past the piece's end. `step` is even.
template <int count, class Source>
__device__ __forceinline__ void load_entries(float (&x)[count], const Problem& p,
                                             const Piece& piece, const Source& source, int line,
                                             int k, int step) {
  const float* from = source.at(piece.matrix, line, k);
  const Index stride = from_here_on(source.at(0, 0, step) - source.first);
#pragma unroll
  for (int i = 0; i < count; ++i, from += stride)
    x[i] = source.with_sign(i * step < piece.end_k(p) - k ? *from : 0.0f, line, k);
}

// One output summed again in FP32, by a warp whose lanes share K. Many doubts are sums that happen
// to cancel, and are cleared as soon as their first terms show that S is large enough.
struct Repair {
  float sum = 0.0f, share_of_k = 0.0f;
  bool is_cleared = false;

  __device__ __forceinline__ Repair(const Problem& p, const Piece& piece, Doubt doubt, int lane) {
    constexpr int in_flight = 16;
    auto add = [](float x, float y) { return x + y; };
    float s = 0.0f;
#pragma unroll 1
    for (int first = piece.first_k(); first < piece.end_k(p) && !is_cleared;
         first += 32 * in_flight) {
      float left[in_flight], right[in_flight];
      load_entries(left, p, piece, p.a, doubt.row, first + lane, 32);
      load_entries(right, p, piece, p.b, doubt.col, first + lane, 32);
#pragma unroll
      for (int i = 0; i < in_flight; ++i) sum += left[i] * right[i], s += fabsf(left[i] * right[i]);
      is_cleared = __all_sync(~0u, over_sharers<32>(s, add) > doubt.s_needed);
      share_of_k += __fdividef(32 * in_flight, max(piece.chunks * chunk_k, 32 * in_flight));
    }
    sum = over_sharers<32>(sum, add);
  }
};

// A warp's 16 x 32 sums in shared memory, with a lane for each column.
struct Patch {
  using Sums = float[patch_m][patch_n + 4];  // padded, so that columns can be read too

  const Problem& p;
  const Piece& piece;
  Sums& sums;
  int row, col;  // of its corner
  int lane;

  // Row i and column j, or where they lie outside C the last that does not.
  __device__ int row_at(int i) const { return min(row + i, p.m - 1); }
  __device__ int col_at(int j) const { return min(col + j, p.n - 1); }

  // Returns a bit for each row in which this lane's sum is in doubt. A line with one nonzero
  // selects an entry of the other, and programs count on getting that product to the bit.
  __device__ __forceinline__ unsigned guard(const Line* rows, Line my_col) const {
    unsigned doubts = 0, selected = 0;
#pragma unroll 4
    for (int i = 0; i < patch_m; ++i) {
      const bool selects = rows[i].has_one_nonzero() | my_col.has_one_nonzero();
      const bool is_selected = selects & isfinite(max_or_nan(rows[i].top, my_col.top));
      selected |= is_selected << i;
      doubts |= (!is_selected & !is_trusted(sums[i][lane], rows[i], my_col, p.k)) << i;
    }
    if (__any_sync(~0u, selected))
#pragma unroll 1
      for (int top = 0; top < patch_m; top += 8) {
        float products[8];
#pragma unroll
        for (int i = 0; i < 8; ++i) {
          const int k = max(max(rows[top + i].only, my_col.only) - 1, 0);
          products[i] = p.a(piece.matrix, row_at(top + i), k) * p.b(piece.matrix, col_at(lane), k);
        }
#pragma unroll
        for (int i = 0; i < 8; ++i)
          if (selected >> top + i & 1) sums[top + i][lane] = products[i];
      }
    if (is_symmetric) doubts &= ~first_bits(col + lane - row);
    return col + lane < p.n ? doubts & first_bits(p.m - row) : 0;
  }

  // No S clears a sum that is not finite.
  __device__ __forceinline__ Doubt doubt_at(int i, int j, const Line* rows,
                                            const Line* cols) const {
    const float needed = isfinite(sums[i][j]) ? s_needed(rows[i], cols[j], p.k) : infinity();
    return {piece.product(p), row + i, col + j, needed};
  }

  // For a few doubts: hands them on to the next launch, if the warp's list has room.
  __device__ __forceinline__ bool list(unsigned doubts, const Line* rows, const Line* cols,
                                       int warp, short& listed) const {
    const int end = listed + sum_up_to_lane(__popc(doubts));
    if (__any_sync(~0u, end > p.list_length)) return false;
    Doubt* to = p.lists + (blockIdx.x * consumer_warps + warp) * p.list_length + end;
    for (; doubts; doubts &= doubts - 1) *--to = doubt_at(__ffs(doubts) - 1, lane, rows, cols);
    __syncwarp();
    if (lane == 31) listed = end;
    return true;
  }

  // Or, if that cannot be, repairs them one at a time. Gives up once no repairs are left.
  __device__ __forceinline__ bool repair_each(unsigned doubts, const Line* rows, const Line* cols,
                                              float& repairs_left) const {
    while (const unsigned lanes = __ballot_sync(~0u, doubts)) {
      if (__any_sync(~0u, repairs_left < 0.0f)) return false;
      const int j = __ffs(lanes) - 1, i = __ffs(__shfl_sync(~0u, doubts, j)) - 1;
      const Repair repair(p, piece, doubt_at(i, j, rows, cols), lane);
      repairs_left -= repair.share_of_k;
      __syncwarp();
      if (lane == j && !repair.is_cleared) sums[i][j] = repair.sum;
      if (lane == j) doubts &= doubts - 1;
    }
    return true;
  }

  // For many, if no tier is left: the whole patch. Its place holds 32 of A's columns meanwhile.
  __device__ __forceinline__ void repair_all() const {
    const int end = piece.end_k(p);
    float fresh[patch_m] = {};
#pragma unroll 1
    for (int first = piece.first_k(); first < end; first += 32) {
      float even[16], odd[16];
      load_entries(even, p, piece, p.b, col_at(lane), first, 2);
      load_entries(odd, p, piece, p.b, col_at(lane), first + 1, 2);
      const float* from = p.a.at(piece.matrix, row, first + lane);
      const int rows = first + lane < end ? p.m - row : 0;
      __syncwarp();
#pragma unroll
      for (int i = 0; i < patch_m; ++i, from += p.a.line_stride)
        copy_floats<1>(&sums[i][lane], from, i < rows);
      commit_copies();
      wait_for_copies<0>();
#pragma unroll
      for (int k = 0; k < 16; k += 2) {
        __syncwarp();  // also keeps the compiler from loading all of the box at once
#pragma unroll
        for (int i = 0; i < patch_m; ++i) {
          const float4 left = reinterpret_cast<float4&>(sums[i][2 * k]);
          fresh[i] = fmaf(left.y, odd[k], fmaf(left.x, even[k], fresh[i]));
          fresh[i] = fmaf(left.w, odd[k + 1], fmaf(left.z, even[k + 1], fresh[i]));
        }
      }
    }
    __syncwarp();
#pragma unroll
    for (int i = 0; i < patch_m; ++i) sums[i][lane] = fresh[i];
  }
};
