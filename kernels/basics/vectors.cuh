// What the vector operations share. They do next to no arithmetic, so their speed is that of
// memory, and DRAM is only kept busy by many bytes on their way at once.
#pragma once
#include "gemm.cuh"

// The product needs 64 bits, though each factor fits in 32.
__device__ __forceinline__ Index first_element() {
  return Index(blockIdx.x) * blockDim.x + threadIdx.x;
}

__device__ __forceinline__ Index grid_threads() { return Index(gridDim.x) * blockDim.x; }

// By how many elements an address is past a multiple of 16 bytes, where an int4 must start.
__device__ __forceinline__ int misalignment(const void* address) {
  return reinterpret_cast<unsigned long long>(address) / 4 % 4;
}
