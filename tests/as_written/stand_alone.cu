// Times a call with nothing of the project's. stand_alone.py defines SOURCE, ELEMENT, CALL and SIZE.
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <random>
#include <thread>
#include <vector>

#define main their_main
#include SOURCE
#undef main

ELEMENT* normal_matrix(unsigned seed) {
  std::mt19937 random(seed);
  std::normal_distribution<float> normal;
  std::vector<ELEMENT> values(SIZE * SIZE);
  for (auto& value : values) value = normal(random);
  ELEMENT* matrix;
  cudaMalloc(&matrix, values.size() * sizeof(ELEMENT));
  cudaMemcpy(matrix, values.data(), values.size() * sizeof(ELEMENT), cudaMemcpyHostToDevice);
  return matrix;
}

int main() {
  const int m = SIZE, n = SIZE, k = SIZE, calls = 2;
  ELEMENT *a = normal_matrix(1), *b = normal_matrix(2), *c = normal_matrix(3);
  [[maybe_unused]] const float alpha = 1, beta = 0;
  const cudaStream_t stream = 0;
  cudaEvent_t start, stop;
  cudaEventCreate(&start);
  cudaEventCreate(&stop);

  std::vector<float> milliseconds(15);
  for (float& sample : milliseconds) {
    CALL;  // keeps the card busy while the rest is queued
    cudaEventRecord(start, stream);
    for (int i = 0; i < calls; ++i) CALL;
    cudaEventRecord(stop, stream);
    cudaEventSynchronize(stop);
    cudaEventElapsedTime(&sample, start, stop);
    std::this_thread::sleep_for(std::chrono::milliseconds(10));  // to stay under the power limit
  }
  if (cudaGetLastError() != cudaSuccess) return 1;
  std::sort(milliseconds.begin(), milliseconds.end());
  std::printf("%g\n", milliseconds[milliseconds.size() / 2] / calls / 1e3);
}
