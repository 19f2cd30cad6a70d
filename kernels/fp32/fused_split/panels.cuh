// B, from FP32 boxes to the panels that wgmma reads. A thread splits one column.
//
// A scale for each chunk would cost the consumers a multiplication for every sum. So a column keeps
// its scale until an entry outgrows it, as an online softmax does, and only then are sums rescaled.
#pragma once
#include "fragments.cuh"

// One chunk of `tile_n` columns. Eight columns of one group are wgmma's 128-byte core matrix.
struct __align__(16) Panel {
  uint4 groups[parts][2 * steps][tile_n];  // of 8 halves along K
  float ratios[tile_n];                    // of each column's scale to the one before
  bool rescales[8], are_ordinary[8];        // for each 32 columns
  struct __align__(16) {                    // only the last chunk of a piece has these
    float factors[tile_n];                 // they take the scale off each column's sums
    Line cols[tile_n];
  } notes;

  // wgmma's descriptor of the first step of the first part, and the way to any other.
  __device__ unsigned long long describe() const {
    return describe_matrix(shared_address(groups), sizeof(groups[0][0]), 8 * sizeof(uint4));
  }
  static __device__ constexpr int offset(int part, int step) {
    return (part * steps + step) * 2 * tile_n;
  }
  __device__ bool has_ratios() const {
    return reinterpret_cast<const unsigned long long&>(rescales) & ~0ull >> (64 - tile_n / 4);
  }
};

// Packed B lies as [matrix][panel][chunk]. A matrix that the whole stack shares is packed once.
__device__ __forceinline__ Panel* packed_panel(const Problem& p, int matrix, int col, int chunk) {
  const Index before = p.b.matrix_stride ? Index(matrix) * p.across : 0;
  return reinterpret_cast<Panel*>(p.packed_b) + (before + col / tile_n) * p.chunks + chunk;
}

// The column of a lane, among its warp's 32. Eight lanes then differ in their banks, both ways.
__device__ __forceinline__ int col_of_lane() { return threadIdx.x % 32 ^ (threadIdx.x & 2) << 2; }

// In this order, a consumer's sums are four neighbours in a row of C.
__device__ __forceinline__ unsigned place_of_col(unsigned col) {
  return col / 16 * 16 + col / 2 % 2 * 8 + col % 16 / 4 * 2 + col % 2;
}

// A thread's share of a column on its way along K: `count` entries of a chunk, from `first` on.
template <int count>
struct Column {
  static constexpr int unset = -1000;
  static constexpr int safe_fall = 20;  // of the shift; after a deeper one, sums may underflow
  Entries<count, 1> entries;
  Line line = {};
  int shift = Tier::most_shift, first_shift = unset;

  template <class Boxes>
  __device__ __forceinline__ void read(Boxes& boxes, int col, unsigned first) {
#pragma unroll
    for (int i = 0; i < count; i += b_k_major ? 4 : 1)
      if constexpr (b_k_major) copy_float4(&entries.x[i], &boxes.at(col, first + i));
      else entries.x[i] = boxes.at(col, first + i);
    entries.survey();
  }

  // Lowers the scale if it must, with a bit to spare. Returns the ratio for the sums so far.
  __device__ __forceinline__ float make_room_for(int top_bits) {
    const int before = shift;
    if (shift_for(top_bits) < shift) shift = shift_for(top_bits, 1);
    if (first_shift == unset) return first_shift = top_bits ? shift : unset, 1.0f;
    if (shift < min(before, first_shift - safe_fall)) line.loss += chunk_k * power_of_two(-shift);
    return power_of_two(max(shift - before, -126));
  }

  __device__ __forceinline__ void write(const Problem& p, Panel& panel, int col, int chunk,
                                        unsigned first, float ratio) {
    line = line + entries.note(p, shift, chunk, first, [](int i) { return i; });
#pragma unroll
    for (int group = 0; group < count / 8; ++group) {
      unsigned pairs[4][parts];
#pragma unroll
      for (int member = 0; member < 4; ++member) {
        const float* x = &entries.x[k_of_member(member, 2 * group)];
        split(x[0], p.b.with_sign(x[1], col, 1), power_of_two(shift), pairs[member]);
      }
#pragma unroll
      for (int part = 0; part < parts; ++part)
        panel.groups[part][first / 8 + group][place_of_col(col)] = {pairs[0][part], pairs[1][part],
                                                                    pairs[2][part], pairs[3][part]};
    }
    const bool rescales = __any_sync(~0u, ratio != 1.0f);
    if (first == 0) panel.ratios[col] = ratio;
    if (first == 0 && col % 32 == 0) panel.rescales[col / 32] = rescales;
  }

  // `lines` are those of all threads that share the column.
  template <int sharers, int cols>
  __device__ __forceinline__ void write_notes(Panel& last, int col,
                                              const Line (&lines)[sharers][cols], int place) const {
    Line all = line;
    for (int other = 1; other < sharers; ++other) all = all + lines[other][place];
    last.notes.factors[col] = power_of_two(-shift);
    last.notes.cols[col] = all;
    const bool are_ordinary = __all_sync(~0u, all.is_ordinary());
    if (col % 32 == 0) last.are_ordinary[col / 32] = are_ordinary;
  }
};
