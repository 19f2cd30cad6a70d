// 16 lines by two groups from a panel, in a warp's registers as tensor cores want them.
#pragma once
#include "ptx_warp.cuh"
#include "problem.cuh"

// The four registers are 8 x 8 quarters: A's go down the lines first, and B's along K first.
template <bool of_b = false>
struct Fragment {
  unsigned hi[4], lo[4];

  __device__ __forceinline__ void load(unsigned panel_address, int first_line, int step) {
    const int lane = threadIdx.x % 32;
    const int second_line = of_b ? lane / 16 : lane / 8 % 2;
    const int second_group = of_b ? lane / 8 % 2 : lane / 16;
    const int group = 2 * step + second_group, line = first_line + 8 * second_line + lane % 8;
    const unsigned address = panel_address + group * group_bytes + line * sizeof(uint4);
    load_matrices(hi, address);
    load_matrices(lo, address + half_bytes);
  }
};
