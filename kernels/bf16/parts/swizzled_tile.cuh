// A tile in shared memory whose rows each keep their 16-byte chunks in another order.
#pragma once
#include "parts/half.cuh"

template <int height, int width>
struct Tile {
  static constexpr int rows = height, chunks = width / chunk_halves;
  uint4 data[rows][chunks];
  static_assert(chunks % 8 == 0, "eight chunks span the 32 banks");

  __device__ uint4& at(unsigned row, unsigned chunk) { return data[row][chunk ^ row % 8]; }
};
