// A whole program. Its kernel is column-major, takes any size, and adds to C.
#include <cublas_v2.h>

#include <iostream>

#define a(i, j) A[(i) + size_t(j) * M]
#define b(i, j) B[(i) + size_t(j) * K]
#define c(i, j) C[(i) + size_t(j) * M]

__global__ void add_product(const float* A, const float* B, float* C, int M, int K, int N) {
  __shared__ float As[32][32], Bs[32][33];
  const int x = threadIdx.x, y = threadIdx.y, i = blockIdx.x * 32 + x, j = blockIdx.y * 32 + y;
  float sum = 0;
  for (int start = 0; start < K; start += 32) {
    As[y][x] = i < M && start + y < K ? a(i, start + y) : 0;
    Bs[y][x] = j < N && start + x < K ? b(start + x, j) : 0;
    __syncthreads();
    for (int step = 0; step < 32; ++step) sum += As[step][x] * Bs[y][step];
    __syncthreads();
  }
  if (i < M && j < N) c(i, j) += sum;
}

__global__ void never_launched(float* x) { *x = 1; }

void defined_in_another_file();

int main() {
  defined_in_another_file();
  std::cout << "done\n";
}
