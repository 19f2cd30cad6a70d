// The card's ceilings: each kernel keeps one unit busy and does next to nothing else.
// Every thread writes how many operations it did, counted by the operations themselves, so the
// compiler can drop none of them and the host can check the work that a rate is based on.
#include "gemm.cuh"

__device__ __forceinline__ unsigned thread_index() { return blockIdx.x * threads + threadIdx.x; }

// `one` is 1, which the compiler cannot know.
extern "C" __global__ void __launch_bounds__(threads) ffma(int rounds, float one, float* done) {
  float chains[in_flight];
#pragma unroll
  for (int i = 0; i < in_flight; ++i) chains[i] = i;
#pragma unroll 1
  for (int round = 0; round < rounds; ++round)
#pragma unroll
    for (int link = 0; link < chain_length; ++link)
#pragma unroll
      for (int i = 0; i < in_flight; ++i) chains[i] = fmaf(chains[i], one, 1.0f);

  float count = 0.0f;
#pragma unroll
  for (int i = 0; i < in_flight; ++i) count += chains[i] - i;
  done[thread_index()] = count;
}

// Reads `chunks` chunks of ones round and round, past L1. A buffer far larger than L2 measures
// DRAM, and one that fits measures L2.
extern "C" __global__ void __launch_bounds__(threads)
read_global(int rounds, const float4* ones, unsigned chunks, float* done) {
  float count = 0.0f;
  for (int round = 0; round < rounds; ++round) {
    const Index chunk = (round * gridDim.x + blockIdx.x) % chunks;
    float4 loaded[in_flight];
#pragma unroll
    for (int i = 0; i < in_flight; ++i)
      loaded[i] = __ldcg(&ones[(chunk * in_flight + i) * threads + threadIdx.x]);
#pragma unroll
    for (const float4& v : loaded) count += v.x + v.y + v.z + v.w;
  }
  done[thread_index()] = count;
}

// Neighbouring threads read neighbouring float4s, so there is no conflict and no broadcast.
extern "C" __global__ void __launch_bounds__(threads)
read_shared(int rounds, float one, float* done) {
  __shared__ float4 ones[2 * threads];
  ones[threadIdx.x] = ones[threads + threadIdx.x] = {one, one, one, one};
  __syncthreads();

  float count = 0.0f;
#pragma unroll 1
  for (int round = 0; round < rounds; ++round)
#pragma unroll
    for (int i = 0; i < in_flight; ++i) {
      // The place moves each round, or the compiler would read it once and keep it.
      const float4 v = ones[threadIdx.x + round % 4 * 8 + i * (threads / in_flight)];
      count += v.x + v.y + v.z + v.w;
    }
  done[thread_index()] = count;
}
