// Rung 9, tensor_split: FP32 accuracy from FP16 tensor cores.
//
//   x = hi + lo        Two FP16 numbers hold nearly all 24 bits of a float, once its row or
//                      column is scaled into FP16's range. Three FP16 products then stand for
//   a b = a.lo b.hi    one FP32 product; the fourth, lo times lo, is below FP32's rounding.
//       + a.hi b.lo    Where tensor cores are more than three times as fast as FP32 lanes, this
//       + a.hi b.hi    wins. docs/tensor_split.md derives the error bound and the guard.
//
// A call is these launches, in order (tensor_split.py):
//
//   pack       scale and split A and B, into the layout that the tensor cores read
//   multiply   the three products; stores each patch of C that the guard trusts
//   reduce     only with split-K: add the blocks' sums, then guard and store
//   repair     recompute in plain FP32 the patches that the guard did not trust
#include "tensor_split/ampere.cuh"
#include "tensor_split/repair.cuh"

// B's blocks come first because they take longer.
extern "C" __global__ void __launch_bounds__(pack_threads, pack_blocks_per_sm)
pack(const Problem p) {
  follow_previous_launch();
  const unsigned b_blocks = padded(p.n) / p.block_cols;
  if (blockIdx.x < b_blocks)
    pack_lines<false>(p.b, p.n, p.k, blockIdx.x, p.block_cols, p.b_packed, p.cols);
  else
    pack_lines<true>(p.a, p.m, p.k, blockIdx.x - b_blocks, p.block_rows, p.a_packed, p.rows);
}

extern "C" __global__ void __launch_bounds__(ampere::threads) multiply_mma(const Problem p) {
  follow_previous_launch();
  ampere::multiply(p);
}

#if __CUDA_ARCH__ == 900
#include "tensor_split/hopper.cuh"

extern "C" __global__ void __launch_bounds__(hopper::threads, 1) multiply_wgmma(const Problem p) {
  hopper::multiply<1>(p);
}

extern "C" __global__ void __launch_bounds__(hopper::threads, 1)
multiply_wgmma_wide(const Problem p) {
  hopper::multiply<2>(p);
}
#endif

extern "C" __global__ void __launch_bounds__(patch_float4s) reduce(const Problem p) {
  follow_previous_launch();
  reduce_patch(p);
}

extern "C" __global__ void __launch_bounds__(pipeline::threads, 2) repair(const Problem p) {
  follow_previous_launch();
  repair_tile(p);
}
