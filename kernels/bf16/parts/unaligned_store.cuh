// Stores a warp's 16 rows of results in a C whose rows TMA cannot write.
//
// L2 is slow to take parts of a sector. So a row is shifted to where C's own 16-byte chunks lie,
// and only the few halves before the first chunk and after the last go one by one.
#pragma once
#include "parts/staged_store.cuh"
#include "parts/unaligned_load.cuh"

// Under a predicate, where the compiler would branch.
__device__ __forceinline__ void store_if(bool wanted, uint4* to, uint4 x) {
  asm volatile("{ .reg .pred p; setp.ne.b32 p, %5, 0; @p st.global.v4.b32 [%4], {%0, %1, %2, %3}; }"
               :: "r"(x.x), "r"(x.y), "r"(x.z), "r"(x.w), "l"(to), "r"(int(wanted)));
}

__device__ __forceinline__ void store_if(bool wanted, Half* to, Half x) {
  asm volatile("{ .reg .pred p; setp.ne.b32 p, %2, 0; @p st.global.b16 [%1], %0; }"
               :: "h"(x.bits), "l"(to), "r"(int(wanted)));
}

// Eight rows of a tile in shared memory.
struct Strip {
  static constexpr int rows = 8, chunks = tile_n / chunk_halves;
  uint4 data[rows][chunks];

  __device__ uint4& at(unsigned row, unsigned chunk) { return data[row][chunk ^ row]; }

  __device__ Half half_at(unsigned row, unsigned col) {
    return reinterpret_cast<Half*>(&at(row, col / chunk_halves))[col % chunk_halves];
  }

  // The upper or the lower rows of each square of 16 x 16.
  __device__ __forceinline__ void fill(const HeldResults& results, int lower) {
    const unsigned lane = threadIdx.x % 32;
#pragma unroll
    for (int i = 0; i < chunks / 4; ++i) {
      const auto &left = results.pairs[i / 2][i % 2 * 2], &right = (&left)[1];
      store_matrices(shared_address(&at(lane % 8, 4 * i + lane / 8)),
                     {left[lower], left[lower + 2], right[lower], right[lower + 2]});
    }
  }

  // Eight lanes share a row. Only the stores are conditional, so that all the loads overlap.
  __device__ __forceinline__ void store(const Product& p, BoxCorner corner) {
    const int lane = threadIdx.x % 8, cols = min(tile_n, p.n - corner.col);
#pragma unroll
    for (int down = 0; down < rows; down += 4) {
      const int row = down + threadIdx.x % 32 / 8;
      Half* in_c = p.c_at(corner) + row * p.c_stride;
      const int end = corner.row + row < p.m ? cols : 0;
      const int head = min(int(-place_in_chunk(in_c) % chunk_halves), end);
      const int whole = unsigned(end - head) / chunk_halves, tail = head + whole * chunk_halves;
#pragma unroll
      for (int first = 0; first < chunks; first += 8) {
        const int chunk = first + lane;
        store_if(chunk < whole, reinterpret_cast<uint4*>(in_c + head) + chunk,
                 shifted(at(row, chunk), at(row, min(chunk + 1, chunks - 1)), head));
      }
      store_if(lane < head, in_c + lane, half_at(row, lane));
      store_if(tail + lane < end, in_c + tail + lane, half_at(row, min(tail + lane, tile_n - 1)));
    }
  }
};

static_assert(sizeof(Strip) <= sizeof(Staging));

// All at once, in place of `store_next`.
__device__ __forceinline__ void store_unaligned(HeldResults& results) {
  Strip& strip = reinterpret_cast<Strip&>(results.staging);
#pragma unroll
  for (int lower = 0; lower < 2; ++lower, results.corner.row += Strip::rows) {
    __syncwarp();
    strip.fill(results, lower);
    __syncwarp();
    strip.store(results.p, results.corner);
  }
}
