// A, from FP32 boxes to the registers that wgmma reads. Each chunk of a row has its own scale.
//
// wgmma gives each lane fixed places in a matrix, but which row and which K stand there is ours to
// choose. They are chosen so that loads are wide, and meet no bank conflict.
#pragma once
#include "boxes.cuh"
#include "float4.cuh"
#include "split.cuh"

constexpr int steps = chunk_k / 16;  // a wgmma sums 16 of K

using BoxesOfA = Boxes<tile_m, a_k_major, a_alignment, 4>;

using EntriesOfRow = Entries<16, 4>;

// The four lanes of a quad share two of a warp's 16 rows.
__device__ __forceinline__ unsigned row_of_quad(unsigned lane, int which) {
  const unsigned quad = lane / 4;
  return a_k_major ? quad / 2 + quad % 2 * 4 + which * 8 : 2 * quad + which;
}

// Each `member` of the quad has 16 of a chunk's K, four for each step.
__device__ __forceinline__ constexpr int k_of_member(int member, int i) {
  return a_k_major ? i / 4 * 16 + 4 * member + i % 4 : i / 2 * 8 + 2 * member + i % 2;
}

// The sums carry B's scale, so a chunk of A this small may underflow there, which is a loss too.
constexpr float tiny_below = tier == 0 ? 0x1p-56f : 0.0f, tiny_loss = 0x1p-137f;

// What a warp has seen of its rows. Nearly all chunks are dense and lose nothing. Of those only the
// tops are kept, in registers, and any other is noted in shared memory.
struct Rows {
  Line* lines;
  int dense_top;  // of the quad's first row in even lanes, and of its second in odd ones

  __device__ __forceinline__ void begin() {
    dense_top = 0;
    __syncwarp();
    if (threadIdx.x % 32 < patch_m) lines[threadIdx.x % 32] = {};
    __syncwarp();
  }
  __device__ __forceinline__ void add(Line seen) {
    if (const unsigned lane = from_here_on(threadIdx.x) % 32; lane % 4 < 2) {
      Line& line = lines[row_of_quad(lane, lane % 2)];
      line = line + seen;
    }
  }
  __device__ __forceinline__ void see(const Problem& p, const EntriesOfRow (&rows)[2], int chunk) {
    bool is_rare = false;
#pragma unroll
    for (const EntriesOfRow& row : rows)
      is_rare |= row.may_have_one_nonzero() |
                 row.has_one_below(fmaxf(lossy_below(p, shift_for(row.most)), tiny_below));
    if (!__any_sync(~0u, is_rare)) {
      dense_top = max(dense_top, threadIdx.x % 2 ? rows[1].most : rows[0].most);
      return;
    }
    auto note = [&](const EntriesOfRow& row) {
      auto k_of = [](int i) { return k_of_member(0, i); };
      Line line = row.note(p, shift_for(row.most), chunk, k_of_member(threadIdx.x % 4, 0), k_of);
      if (0.0f < line.top && line.top < tiny_below) line.loss += tiny_loss;
      return line;
    };
    const Line first = note(rows[0]), second = note(rows[1]);
    add(threadIdx.x % 2 ? second : first);
  }
  // Returns a line that is as bad as any of them, in each respect.
  __device__ __forceinline__ Line end() {
    auto most = [](float x) { return __int_as_float(__reduce_max_sync(~0u, __float_as_int(x))); };
    add(Line::dense(dense_top));
    __syncwarp();
    const Line line = lines[threadIdx.x % patch_m];
    return {most(line.top), most(line.loss), __reduce_max_sync(~0u, line.only)};
  }
};

// Tensor cores truncate, which shrinks a sum by 1.5 u on average, as measured on Hopper. Such a
// bias would add up over a chain of products. So three chunks in four get 2 u back, chosen by the
// last bits of their largest entry. Integers have no such bits, and stay exact.
__device__ __forceinline__ float against_truncation(int top_bits) {
  return top_bits & 3 ? 1.0f + 0x1p-23f : 1.0f;
}

// A lane's share of its warp's 16 rows, in one chunk.
struct Fragments {
  unsigned pairs[parts][steps][4];
  float factors[2];  // they take the scale off each row's sums

  static __device__ __forceinline__ void read(EntriesOfRow (&rows)[2], BoxesOfA& boxes, int warp) {
    // The swizzle repeats after eight rows of a box, and in each box. So two addresses serve all.
    const unsigned row = warp % 8u * patch_m + row_of_quad(threadIdx.x % 32, 0);
    const float* firsts[2] = {&boxes.at(row, k_of_member(threadIdx.x % 4, 0)),
                              &boxes.at(row, k_of_member(threadIdx.x % 4, a_k_major ? 4 : 1))};
#pragma unroll
    for (int i = 0; i < 16; i += a_k_major ? 4 : 1)
      if constexpr (a_k_major) {
        const float* from = firsts[i / 4 % 2] + i / 8 * tile_m * box_cols;
        copy_float4(&rows[0].x[i], from), copy_float4(&rows[1].x[i], from + 8 * box_cols);
      } else {
        const float2 both = *reinterpret_cast<const float2*>(firsts[i % 2] + i / 2 * 8 * box_cols);
        rows[0].x[i] = both.x, rows[1].x[i] = both.y;
      }
    rows[0].survey(), rows[1].survey();
  }

  __device__ __forceinline__ explicit Fragments(const EntriesOfRow (&rows)[2]) {
#pragma unroll
    for (int which = 0; which < 2; ++which) {
      const EntriesOfRow& row = rows[which];
      const int shift = shift_for(row.most);
      factors[which] = power_of_two(-shift) * against_truncation(row.most);
#pragma unroll
      for (int i = 0; i < 16; i += 2) {
        unsigned of_parts[parts];
        split(row.x[i], row.x[i + 1], power_of_two(shift), of_parts);
#pragma unroll
        for (int part = 0; part < parts; ++part) pairs[part][i / 4][i % 4 + which] = of_parts[part];
      }
    }
  }
};
