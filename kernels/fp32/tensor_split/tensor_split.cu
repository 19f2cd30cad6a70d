// Rung 9, tensor_split: FP32 accuracy from FP16 tensor cores.
//
//   x = hi + lo        Two FP16 numbers hold nearly all 24 bits of a float, once its row or
//                      column is scaled into FP16's range. Three FP16 products then stand for
//   a b = a.lo b.hi    one FP32 product; the fourth, lo times lo, is below FP32's rounding.
//       + a.hi b.lo    Where tensor cores are more than three times as fast as FP32 lanes, this
//       + a.hi b.hi    wins. docs/ladders.md derives the error bound and the guard.
//
// A call is these launches, in order (tensor_split.py). The last three usually leave at once.
//
//   pack          scale and split A and B, into the layout that the tensor cores read
//   fp16_...      the three products; stores each output that the guard trusts
//   recover       recompute the others in FP32; or, if they are many, split again into TF32
//   tf32_...      and then the three products again, with more range and at half the speed
//   plain         FP32 for the tiles with outputs that are still open
//
// With split-K, a launch that adds up the splits follows each tier's products.
#include "ampere.cuh"
#include "plain.cuh"
#include "repair.cuh"

// On sm_86 and sm_89, a fourth block to an SM would spill.
constexpr int pack_blocks = __CUDA_ARCH__ == 860 || __CUDA_ARCH__ == 890 ? 3 : pack_blocks_per_sm;

extern "C" __global__ void __launch_bounds__(pack_threads, pack_blocks)
pack(const Problem p) {
  follow_previous_launch();
  if (blockIdx.x == 0 && threadIdx.x == 0) p[p.tally]->repair_cost = p[p.tally]->listed = 0;
  const unsigned samplers = sampled_cells * p.sample_splits;
  if (blockIdx.x < samplers) take_sample(p, blockIdx.x % sampled_cells, blockIdx.x / sampled_cells);
  else pack_block<Fp16Tier>(p, blockIdx.x - samplers);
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

extern "C" __global__ void __launch_bounds__(reduce_threads, 7) fp16_reduce(const Problem p) {
  follow_previous_launch();
  if (!p[p.tally]->skipped_fp16) reduce_patch<Fp16Tier>(p, blockIdx.x);
}

// It has fewer blocks, to leave sooner when there is nothing to do.
extern "C" __global__ void __launch_bounds__(reduce_threads) tf32_reduce(const Problem p) {
  follow_previous_launch();
  if (!p.needs_tf32()) return;
  for (unsigned index = blockIdx.x; index < p.cut_tiles * patches_per_tile; index += gridDim.x)
    reduce_patch<Tf32Tier>(p, index);
}

// On the A100 and on Blackwell, two blocks to an SM would spill.
extern "C" __global__ void
__launch_bounds__(pipeline::threads, __CUDA_ARCH__ == 800 || __CUDA_ARCH__ >= 1000 ? 1 : 2)
plain(const Problem p) {
  follow_previous_launch(true);
  plain_tiles(p);
}
