// A template with standard headers. It needs whole tiles, and reads C even when beta is 0.
#include <algorithm>
#include <type_traits>

#include "common/vectors.h"

template <int TILE, int DEPTH = 16>
__global__ void __launch_bounds__(256)
    sgemm(int M, int N, int K, float alpha, float* A, float* B, float beta, float* C) {
  constexpr int EACH = std::max(TILE / 16, 1);
  __shared__ __align__(16) float As[TILE][DEPTH], Bs[DEPTH][TILE];
  const int top = blockIdx.y * TILE, left = blockIdx.x * TILE;
  const int row = threadIdx.x / 16 * EACH, col = threadIdx.x % 16 * EACH;
  float sums[EACH][EACH] = {};
  for (int start = 0; start < K; start += DEPTH) {
    for (int i = 4 * threadIdx.x; i < TILE * DEPTH; i += 4 * 256) {
      AS_FLOAT4(As[i / DEPTH][i % DEPTH]) = AS_FLOAT4(A[(top + i / DEPTH) * K + start + i % DEPTH]);
      AS_FLOAT4(Bs[i / TILE][i % TILE]) = AS_FLOAT4(B[(start + i / TILE) * N + left + i % TILE]);
    }
    __syncthreads();
    for (int step = 0; step < DEPTH; ++step)
      for (int i = 0; i < EACH; ++i)
        for (int j = 0; j < EACH; ++j) sums[i][j] += As[row + i][step] * Bs[step][col + j];
    __syncthreads();
  }
  for (int i = 0; i < EACH; ++i)
    for (int j = 0; j < EACH; ++j) {
      float& result = C[(top + row + i) * N + left + col + j];
      result = alpha * sums[i][j] + beta * result;
    }
}
