title: FP32 from FP16 tensor cores
idea: Each float is split into two halves, and three FP16 GEMMs on tensor cores replace one in FP32.
rung: 9
min_compute_capability: "8.0"
launcher: tensor_split.py
strided: true
auto: true
tensor_products: 3
parameters:
  use_wgmma: 1
  a_transposed: 0  # the launcher sets these two for each GEMM
  b_transposed: 0
  band: 16  # rows of tiles that are worked through together
  pack_threads: 256
  pack_blocks_per_sm: 4
  runs_in_flight: 2  # of eight entries, loaded by a packing thread before it uses any
  # The plain loop: see pipelined.yaml.
  tile_m: 128
  tile_n: 128
  tile_k: 16
  thread_m: 8
  thread_n: 8
  slices: 1
  stages: 3
  fetch_steps: 1
  twins: 1
tuning:
  band: [4, 8, 16, 32]
  pack_blocks_per_sm: [3, 4]
  runs_in_flight: [1, 2, 4]
entries:
  pack: {block: [pack_threads]}
  # It would inherit the GEMM's small L1, which has room for few scattered loads in flight.
  recover: {block: [pack_threads], carveout: 7}
  fp16_mma: &mma {block: [256], shared_bytes: 3 * 32768}
  tf32_mma: *mma
  # Six slots, as much again for the warps' staging as one slot, and the barriers.
  fp16_wgmma: &wgmma {block: [384], shared_bytes: 7 * 32768 + 96}
  tf32_wgmma: *wgmma
  fp16_wgmma_wide: *wgmma
  tf32_wgmma_wide: *wgmma
  fp16_reduce: &reduce {block: [128]}
  tf32_reduce: *reduce
  plain: {block: [256], shared_bytes: 4 * stages * tile_k * (tile_m + tile_n + 8)}
variants:
  # The path that every other card takes, forced on Hopper so that it is checked and timed there.
  mma_sync:
    compute_capability: "9.0"
    parameters: {use_wgmma: 0}
experiments: [power, sm_shares, sustained]
sketch: |
  a = a.hi + a.lo              b.hi     b.lo
  b = b.hi + b.lo      a.hi    kept     kept        Each half is an FP16 number. The fourth
                       a.lo    kept     dropped     product is below FP32's rounding.
aims: [tensor_pipe]
story: >-
  No kernel on the FP32 lanes can pass their peak. Tensor cores have a peak of their own, but an
  FP16 input holds only 11 bits of a float's 24. So split each float into two FP16 numbers, `hi` and
  the remainder `lo`, and let three FP16 GEMMs stand for one. Several more ideas make that safe.
  Each row of A and column of B is first scaled into FP16's range. Tensor cores truncate as they
  add, so they get only short sums, which are added up in FP32. And a guard recomputes any output
  that the split cannot be trusted with.
excerpt:
  - "hi_group = Tier::round ... lo_group = Tier::round"
  - "++step) { ... product(a[step].hi, b_hi"
