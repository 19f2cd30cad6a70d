// Recomputes in plain FP32 the outputs that FP16 was not trusted with.
//
// Most of them have few terms, or none: the lines' bitmaps say where both entries are nonzero.
#pragma once
#include "pack.cuh"

constexpr int terms_in_flight = 8;  // for a thread
constexpr unsigned scatter = 7919;  // a prime above any number of blocks, so it permutes them

using Word = unsigned long long;  // of a bitmap
static_assert(8 * sizeof(Word) == k_unit, "a line's bitmap is whole words");

// Where a line may be nonzero. The load does not wait to learn whether the bitmap was written.
struct Nonzeros {
  const unsigned char* bitmap;
  Line line;

  __device__ Word operator[](int word) const {
    const Word bits = reinterpret_cast<const Word*>(bitmap)[word];
    return bits | -Word(line.density == full_density);
  }
};

// The terms from `k` on whose bits are set.
__device__ __forceinline__ float sum_terms(RowsOfA a, ColsOfB b, int k, Word bits) {
  float sum = 0.0f;
  while (bits) {
    float left[terms_in_flight] = {}, right[terms_in_flight] = {};
#pragma unroll
    for (int i = 0; i < terms_in_flight; ++i, bits &= bits - 1) {
      const int place = k + __ffsll(bits) - 1;
      if (bits) left[i] = *a.at(0, place), right[i] = *b.at(0, place);
    }
#pragma unroll
    for (int i = 0; i < terms_in_flight; ++i) sum += left[i] * right[i];
  }
  return sum;
}

// By a team of one warp, or of the whole block.
__device__ __forceinline__ void repair_output(const Problem& p, ListedOutput output, int team) {
  __shared__ float of_warps[pack_threads / 32];
  const Patch patch = Patch::numbered(p, output.patch);
  const unsigned matrix = patch.tile.matrix;
  const Index row = patch.corner().row + output.place / patch_n;
  const Index col = patch.corner().col + output.place % patch_n;
  const Nonzeros in_row = {
      p.bitmap(p.a_packed, p.a_panels(), Index(p.a_panel(matrix, 0)) * panel + row),
      p.row(matrix, row)};
  const Nonzeros in_col = {
      p.bitmap(p.b_packed, p.b_panels(), Index(p.b_panel(matrix, 0)) * panel + col),
      p.col(matrix, col)};
  auto terms_of = [&](int word) {
    const int k_left = p.k - k_unit * word;
    return k_left > 0 ? in_row[word] & in_col[word] & ~Word() >> max(k_unit - k_left, 0) : 0;
  };

  const RowsOfA a = p.rows_of_a(matrix).from(row, 0);
  const ColsOfB b = p.cols_of_b(matrix).from(col, 0);
  const int member = threadIdx.x & team - 1;
  float sum = 0.0f;
  Word next = terms_of(member);
  for (int word = member; k_unit * word < p.k; word += team) {
    const Word terms = next;
    next = terms_of(word + team);
    sum += sum_terms(a, b, k_unit * word, terms);
  }

#pragma unroll
  for (int apart = 1; apart < 32; apart *= 2) sum += __shfl_xor_sync(~0u, sum, apart);
  if (team > 32) {
    if (threadIdx.x % 32 == 0) of_warps[threadIdx.x / 32] = sum;
    __syncthreads();
    sum = 0.0f;
    for (float part : of_warps) sum += part;
  }
  if (member == 0) p.output(matrix).store(row, col, sum);
}

// An SM can have only so many loads in flight, so a few outputs get a block each. Blocks that are
// neighbours often share an SM, so neighbours in the list go to blocks far apart.
__device__ __forceinline__ void repair_listed(const Problem& p) {
  const unsigned count = p[p.tally]->listed, team = count <= gridDim.x ? pack_threads : 32;
  const unsigned teams = pack_threads / team * gridDim.x;
  const unsigned first = threadIdx.x / team * gridDim.x + blockIdx.x * scatter % gridDim.x;
  for (unsigned place = first; place < count; place += teams)
    repair_output(p, p[p.repair_list][place], team);
}
