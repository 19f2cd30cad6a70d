// Plain FP32, by rung 8's main loop, for the patches that the guard did not trust. A block looks
// after one tile, and usually leaves at once.
#pragma once
#include "pipelined/sum.cuh"
#include "tensor_split/problem.cuh"

static_assert(tile_m == panel && tile_n == panel && slices == 1, "a block repairs one whole tile");

__device__ __forceinline__ void repair_tile(const Problem& p) {
  const unsigned char* flags = p.distrusted + Index(blockIdx.x) * patches_per_tile;
  if (p.distrusted && !__any_sync(~0u, flags[threadIdx.x % patches_per_tile])) return;

  const Corner corner = block_corner<panel, panel>(p.n);
  const pipeline::Panel a{p.a + corner.row * p.k, p.k, int(min(p.m - corner.row, Index(panel)))};
  const pipeline::Panel b{p.b + corner.col, p.n, int(min(p.n - corner.col, Index(panel)))};
  float acc[thread_m][thread_n] = {};
  if (p.n % 4 == 0 && is_aligned(p.b))
    pipeline::sum_tile<4>(acc, a, b, p.k);
  else
    pipeline::sum_tile<1>(acc, a, b, p.k);

  const pipeline::Position position = pipeline::thread_position();
#pragma unroll
  for (int i = 0; i < thread_m; ++i)
#pragma unroll
    for (int j = 0; j < thread_n; j += 4) {
      const int row = position.row + i / 4 * 4 * pipeline::threads_down + i % 4;
      const int col = position.col + j * pipeline::threads_across;
      const int patch = row / patch_m * patches_across + col / patch_n;
      if (row < a.lines && (!p.distrusted || flags[patch]))
        store_results(&p.c[(corner.row + row) * p.n + corner.col + col], b.lines - col, &acc[i][j],
                      p.alpha, p.beta);
    }
}
