// Rung 1, bf16_mma: a warp computes one 16 x 8 tile of C, on a tensor core.
//
//              k 0..7        k 8..15      One instruction multiplies 16 x 16 of A by 16 x 8 of B.
//   row 0    t0 t1 t2 t3 | t0 t1 t2 t3    No thread holds a whole row: each has a "fragment", a
//   row 1    t4 t5 t6 t7 | t4 t5 t6 t7    few pairs of halves at fixed places, shown here for A.
//   ...         a[0]     |    a[2]        B's are alike, with columns for rows. Each lane fetches
//   row 8       a[1]     |    a[3]        its own from global memory.
//
// Loads per result: k / 8 + k / 16 halves, all from global memory, two or four bytes at a time.
#include "parts/half.cuh"

// A register holds two neighbours along K. In B they lie a row apart.
__device__ __forceinline__ unsigned pair_across(const Half* first) {
  return *reinterpret_cast<const unsigned*>(first);
}

__device__ __forceinline__ unsigned pair_down(const Half* first, Index n) {
  return first[0].bits | unsigned(first[n].bits) << 16;
}

constexpr int warps_across = tile_n / mma_n;
constexpr int threads = tile_m / mma_m * warps_across * 32;

extern "C" __global__ void __launch_bounds__(threads)
bf16_mma(Index m, Index n, Index k, float alpha, const Half* __restrict__ a,
         const Half* __restrict__ b, float beta, Half* __restrict__ c) {
  const Corner corner = block_corner<tile_m, tile_n>(n);
  const int warp = threadIdx.x / 32, lane = threadIdx.x % 32;
  const Index row = corner.row + warp / warps_across * mma_m;
  const Index col = corner.col + warp % warps_across * mma_n;

  float acc[4] = {};
  for (Index k0 = 0; k0 < k; k0 += mma_k) {
    const Half* from_a = &a[(row + lane / 4) * k + k0 + lane % 4 * 2];
    const Half* from_b = &b[(k0 + lane % 4 * 2) * n + col + lane / 4];
    const unsigned a_fragment[4] = {pair_across(from_a), pair_across(from_a + 8 * k),
                                    pair_across(from_a + 8), pair_across(from_a + 8 * k + 8)};
    const unsigned b_fragment[2] = {pair_down(from_b, n), pair_down(from_b + 8 * n, n)};
    mma<Half>(acc, a_fragment, b_fragment);
  }

  for (int down = 0; down < 2; ++down) {  // a lane has two neighbours, and two more 8 rows down
    Half* first = &c[(row + lane / 4 + 8 * down) * n + col + lane % 4 * 2];
    unsigned& pair = *reinterpret_cast<unsigned*>(first);
    if (beta == 0.0f) update_pair<false>(pair, &acc[2 * down], alpha, beta);  // C may hold NaN
    else update_pair<true>(pair, &acc[2 * down], alpha, beta);
  }
}
