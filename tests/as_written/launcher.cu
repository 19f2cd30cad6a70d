// A host launcher with leading dimensions, in FP16, on the default stream.
#include <cuda_fp16.h>
#include <mma.h>

namespace mine {
using namespace nvcuda::wmma;

__global__ void kernel(const half* A, int lda, const half* B, int ldb, half* C, int ldc, int K) {
  const int top = blockIdx.y * 64 + threadIdx.y / 2 * 32;
  const int left = blockIdx.x * 64 + threadIdx.y % 2 * 32;
  fragment<accumulator, 16, 16, 16, float> sums[2][2];
  for (auto& row : sums)
    for (auto& sum : row) fill_fragment(sum, 0.0f);
  for (int k = 0; k < K; k += 16) {
    fragment<matrix_a, 16, 16, 16, half, row_major> a[2];
    fragment<matrix_b, 16, 16, 16, half, row_major> b[2];
    for (int i = 0; i < 2; ++i) {
      load_matrix_sync(a[i], A + (top + 16 * i) * lda + k, lda);
      load_matrix_sync(b[i], B + k * ldb + left + 16 * i, ldb);
    }
    for (int i = 0; i < 2; ++i)
      for (int j = 0; j < 2; ++j) mma_sync(sums[i][j], a[i], b[j], sums[i][j]);
  }
  extern __shared__ float tiles[];
  float* tile = tiles + threadIdx.y * 32 * 32;
  for (int i = 0; i < 2; ++i)
    for (int j = 0; j < 2; ++j)
      store_matrix_sync(tile + 16 * (32 * i + j), sums[i][j], 32, mem_row_major);
  __syncwarp();
  for (int i = 0; i < 32; ++i) C[(top + i) * ldc + left + threadIdx.x] = tile[32 * i + threadIdx.x];
}

void hgemm(const half* A, int lda, const half* B, int ldb, half* C, int ldc, int M, int N, int K) {
  kernel<<<dim3(N / 64, M / 64), dim3(32, 4), 64 * 64 * sizeof(float)>>>(A, lda, B, ldb, C, ldc, K);
}
}  // namespace mine
