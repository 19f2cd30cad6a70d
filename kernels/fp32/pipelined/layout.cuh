// Who computes what, and how the operands lie in shared memory.
//
//   tile    t0 t1 | t0 t1    As in rung 7, a thread's results are 4 x 4 patches. Here they are
//           t2 t3 | t2 t3    spread over the whole tile, so each band of rows holds four rows
//           ------+------    of every thread. A block may have several slices: sets of threads
//           t0 t1 | t0 t1    that each cover the tile, and take their own steps of each stage.
//           t2 t3 | t2 t3
#pragma once
#include "async.cuh"
#include "float4.cuh"
#include "strided.cuh"

namespace pipeline {

constexpr int threads_down = tile_m / thread_m, threads_across = tile_n / thread_n;
constexpr int slice_threads = threads_down * threads_across, threads = slice_threads * slices;
constexpr int steps = tile_k / slices;  // of a stage, for one thread
static_assert(threads_down % 4 == 0 && threads_across % 8 == 0, "a warp is 4 x 8 threads");
static_assert(steps * slices == tile_k && steps % 2 == 0, "two sets of registers alternate");

// A K-major operand is transposed on its way here, and padded so that its copies meet no conflict.
constexpr int a_stride = tile_m + 4 * RowsOfA::k_major, b_stride = tile_n + 4 * ColsOfB::k_major;
struct Stage {
  float a[tile_k][a_stride];
  float b[tile_k][b_stride];
};

// The same place in the stage that lies so many bytes on. In bytes, because the compiler then keeps
// one register for the place, and folds the rest of each address into its instruction.
__device__ __forceinline__ float* in_stage(float* place, unsigned bytes) {
  return reinterpret_cast<float*>(reinterpret_cast<char*>(place) + bytes);
}

// This thread's slice, and the top left of its first patch.
struct Position {
  int slice, row, col;
};

// With twins = 2, neighbouring lanes read the same float4 of B, which shared memory serves in half
// the passes. That pays where a thread has few products for each load.
__device__ __forceinline__ Position thread_position() {
  constexpr int warps_across = threads_across / 8;
  const int warp = threadIdx.x % slice_threads / 32, lane = threadIdx.x % 32;
  const int down = warp / warps_across * 4 + lane / (8 * twins) * twins + lane % twins;
  const int across = warp % warps_across * 8 + lane / twins % 8;
  return {int(threadIdx.x / slice_threads), 4 * down, 4 * across};
}

__device__ __forceinline__ float* shared_floats() {
  extern __shared__ __align__(16) float floats[];
  return floats;
}

}  // namespace pipeline
