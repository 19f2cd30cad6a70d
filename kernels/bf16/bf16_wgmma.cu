// Rung 6, bf16_wgmma: the Tensor Memory Accelerator (TMA) loads tiles, and wgmma reads them there.
//
//   global --TMA, one thread asks--> shared --wgmma, four warps ask--> sums
//
// No operand passes through a register, and no thread works out an address or a swizzle. One
// wgmma multiplies 64 x 16 by 16 x 256: the work of 128 mma instructions.
//
// Loads per result: k / tile_m + k / tile_n halves from L2.
#include "parts/boxes.cuh"

struct Shared {
  Stage slots[stages];
  Barrier full[stages];
};

extern "C" __global__ void __launch_bounds__(32 * multiplying_warps)
bf16_wgmma(const __grid_constant__ Product p) {
  extern __shared__ __align__(1024) char bytes[];
  Shared& shared = *reinterpret_cast<Shared*>(bytes);
  if (threadIdx.x < stages) init_barrier(shared.full[threadIdx.x], 1), publish_barriers();
  __syncthreads();

  const Corner corner = block_corner<tile_m, tile_n>(p.n);
  const unsigned warp = warp_index(), count = p.k / tile_k;
  auto fetch = [&](unsigned i) {
    if (warp == 0 && i < count && elect_one())
      load_stage(shared.slots[i % stages], shared.full[i % stages], p, corner.row, corner.col,
                 i * tile_k);
  };
  for (unsigned i = 0; i < stages; ++i) fetch(i);

  Sums acc = {};
  for (unsigned i = 0; i < count; ++i) {
    wait_for_phase(shared.full[i % stages], i / stages % 2);
    start_products(acc, shared.slots[i % stages], warp, i > 0);
    wait_for_wgmma(acc);
    __syncthreads();  // the stage is read by all before it is overwritten
    fetch(i + stages);
  }
  store_from_registers(p, acc, corner.row + warp * mma_m, corner.col);
}
