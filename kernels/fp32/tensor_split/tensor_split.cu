// Rung 9, tensor_split: FP32 accuracy from FP16 tensor cores.
//
//   x = hi + lo        Two FP16 numbers hold nearly all 24 bits of a float, once its row or
//                      column is scaled into FP16's range. Three FP16 products then stand for
//   a b = a.lo b.hi    one FP32 product; the fourth, lo times lo, is below FP32's rounding.
//       + a.hi b.lo    Where tensor cores are more than three times as fast as FP32 lanes, this
//       + a.hi b.hi    wins. docs/tensor_split.md derives the error bound and the guard.
//
// A call is these launches, in order (tensor_split.py). The last three usually leave at once.
//
//   pack          scale and split A and B, into the layout that the tensor cores read
//   fp16_...      the three products; stores each output that the guard trusts
//   recover       recompute the others in FP32; or, if they are many, split again into TF32
//   tf32_...      and then the three products again, with more range and at half the speed
//   plain         FP32 for the tiles with outputs that are still open
#include "ampere.cuh"
#include "plain.cuh"
#include "repair.cuh"

extern "C" __global__ void __launch_bounds__(pack_threads, pack_blocks_per_sm)
pack(const Problem p) {
  follow_previous_launch();
  const unsigned samplers = sampled_cells * p.sample_splits;
  if (blockIdx.x >= samplers) return pack_block<Fp16Tier>(p, blockIdx.x - samplers);
  take_sample(p, blockIdx.x % sampled_cells, blockIdx.x / sampled_cells);
  if (blockIdx.x > 0) return;
  Tally& tally = *p[p.tally];
  if (threadIdx.x == 0) tally.repair_cost = tally.listed = tally.left_by_tf32 = 0;
  for (unsigned i = threadIdx.x; i < p.cut_tiles * warps_per_tile; i += pack_threads)
    p[p.arrivals][i] = 0;
}

extern "C" __global__ void __launch_bounds__(pack_threads, pack_blocks_per_sm)
recover(const Problem p) {
  follow_previous_launch();
  if (!p.needs_tf32()) return repair_listed(p);
  for (unsigned block = blockIdx.x; block < a_blocks(p) + b_blocks(p); block += gridDim.x) {
    pack_block<Tf32Tier>(p, block);
    __syncthreads();
  }
}

#if __CUDA_ARCH__ == 900
#include "hopper.cuh"

extern "C" __global__ void __launch_bounds__(hopper::threads, 1) fp16_wgmma(const Problem p) {
  hopper::multiply<Fp16Tier, 1>(p);
}

extern "C" __global__ void __launch_bounds__(hopper::threads, 1) tf32_wgmma(const Problem p) {
  hopper::multiply<Tf32Tier, 1>(p);
}

extern "C" __global__ void __launch_bounds__(hopper::threads, 1) fp16_wgmma_wide(const Problem p) {
  hopper::multiply<Fp16Tier, 2>(p);
}

extern "C" __global__ void __launch_bounds__(hopper::threads, 1) tf32_wgmma_wide(const Problem p) {
  hopper::multiply<Tf32Tier, 2>(p);
}
#endif

extern "C" __global__ void __launch_bounds__(ampere::threads) fp16_mma(const Problem p) {
  ampere::multiply<Fp16Tier>(p);
}

extern "C" __global__ void __launch_bounds__(ampere::threads) tf32_mma(const Problem p) {
  ampere::multiply<Tf32Tier>(p);
}

// On the A100, two blocks to an SM would spill.
extern "C" __global__ void __launch_bounds__(pipeline::threads, __CUDA_ARCH__ == 800 ? 1 : 2)
plain(const Problem p) {
  follow_previous_launch(true);
  plain_tiles(p);
}
