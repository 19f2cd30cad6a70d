// Brings a box to shared memory from rows that do not begin on 16 bytes, which TMA cannot read.
//
// cp.async needs aligned addresses too. So it fetches the nine aligned chunks that cover a row of
// the box, and a second step shifts the row into place:
//
//   in memory   |...abcde|fghijklm| ... |...xyz..|      the ninth chunk is the row's overhang
//   in the box  |abcdefgh|ijklm...| ... |.....xyz|
//
// Two warps load a box, and neither waits for the other. Eight lanes share a row, and a thread has
// every eighth row. Those all begin at the same place within a chunk, whatever the stride.
#pragma once
#include "parts/boxes.cuh"

constexpr int box_warps = 2;

using Overhangs = uint4[box_side];

// The eight halves that begin `skipped` halves into `low`, and go on in `high`.
__device__ __forceinline__ uint4 shifted(uint4 low, uint4 high, unsigned skipped) {
  unsigned words[8] = {low.x, low.y, low.z, low.w, high.x, high.y, high.z, high.w};
  // By four, two and one halves in turn, since a register has no index.
#pragma unroll
  for (int i = 0; i < 6; ++i) words[i] = skipped & 4 ? words[i + 2] : words[i];
#pragma unroll
  for (int i = 0; i < 5; ++i) words[i] = skipped & 2 ? words[i + 1] : words[i];
#pragma unroll
  for (int i = 0; i < 4; ++i) words[i] = __funnelshift_r(words[i], words[i + 1], skipped % 2 * 16);
  return {words[0], words[1], words[2], words[3]};
}

__device__ __forceinline__ unsigned place_in_chunk(const Half* address) {
  return reinterpret_cast<size_t>(address) / sizeof(Half) % chunk_halves;
}

// Starts a copy of a chunk's first `count` halves. Zeros arrive for the others.
__device__ __forceinline__ void copy_halves(uint4& to, const Half* from, int count) {
  asm volatile("cp.async.cg.shared.global.L2::128B [%0], [%1], 16, %2;"
               :: "r"(shared_address(&to)), "l"(from), "r"(2 * count) : "memory");
}

// The same at once, and without touching the others.
__device__ __forceinline__ uint4 load_halves(const Half* from, int count) {
  unsigned words[4] = {};
#pragma unroll
  for (int i = 0; i < chunk_halves; ++i)
    words[i / 2] |= unsigned(i < count ? from[i].bits : 0) << i % 2 * 16;
  return {words[0], words[1], words[2], words[3]};
}

// A or B as it lies in memory. bf16_general.py mirrors this.
struct Source {
  const Half *first, *last;
  Index matrix_stride, row_stride;
  int rows, cols;

  // As with TMA, all that lies outside the matrix becomes zero. TMA and wgmma may read the box
  // once both warps have returned.
  __device__ __forceinline__ void load(Box& box, Overhangs& overhangs, BoxCorner at) const {
    const int row = threadIdx.x % box_side / 8, chunk = threadIdx.x % 8;
    const Half* from = first + (at.matrix * matrix_stride + (at.row + row) * row_stride + at.col);
    const int skipped = place_in_chunk(from);
    from -= skipped;
    const int rows_left = rows - at.row - row, halves_left = cols - at.col + skipped;

    uint4 *mine = &box.data[row][chunk ^ row], *my_overhang = &overhangs[row + 8 * chunk];
    const Half* overhang_from = from + box_side + 8 * chunk * row_stride;
    const int overhang = 8 * chunk < rows_left ? min(max(halves_left - box_side, 0), skipped) : 0;
    const int count = min(max(halves_left - chunk * chunk_halves, 0), chunk_halves);
    from += chunk * chunk_halves;

    // cp.async touches a whole chunk, and the very last may reach past the end of its allocation.
    // So that one goes by halves. It can only be in a thread's lowest row, or be its overhang.
    const Half* last_chunk = last - place_in_chunk(last);
    const int lowest = (min(rows_left, box_side) - 1) & ~7;
    const bool ends_in_box = lowest >= 0 && count > 0 && from + lowest * row_stride == last_chunk;
    const bool ends_in_overhang = overhang > 0 && overhang_from == last_chunk;
    copy_halves(*my_overhang, overhang_from, ends_in_overhang ? 0 : overhang);
#pragma unroll
    for (int down = 0; down < box_side; down += 8, from += 8 * row_stride)
      copy_halves(mine[8 * down], from, down < (ends_in_box ? lowest : rows_left) ? count : 0);
    commit_copies();
    uint4 last_halves = {};
    if (ends_in_box || ends_in_overhang)
      last_halves = load_halves(last_chunk, ends_in_box ? count : overhang);
    wait_for_copies<0>();
    if (ends_in_box) mine[8 * lowest] = last_halves;
    if (ends_in_overhang) *my_overhang = last_halves;
    __syncwarp();

    const uint4* next = chunk < 7 ? &box.data[row][(chunk + 1) ^ row] : &overhangs[row];
    const int next_stride = chunk < 7 ? 8 : 1;
#pragma unroll
    for (int top = 0; top < box_side; top += 32) {
      uint4 aligned[4];
#pragma unroll
      for (int i = 0, down = top; i < 4; ++i, down += 8)
        aligned[i] = shifted(mine[8 * down], next[next_stride * down], skipped);
      __syncwarp();  // each lane's neighbour has read what it will overwrite
#pragma unroll
      for (int i = 0, down = top; i < 4; ++i, down += 8) mine[8 * down] = aligned[i];
    }
    publish_writes();
    __syncwarp();
  }
};
