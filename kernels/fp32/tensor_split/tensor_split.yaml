title: FP32 from FP16 tensor cores
idea: Each float is split into two halves, and three tensor-core products replace one FP32 product.
rung: 9
min_compute_capability: "8.0"
launcher: tensor_split.py
auto: true
tensor_products: 3
parameters:
  use_wgmma: 1
  band: 16  # rows of tiles that are worked through together
  pack_threads: 256
  pack_blocks_per_sm: 3
  groups_in_flight: 4  # of eight entries, loaded by a packing thread before it uses any
  # The repair's loop: see pipelined.yaml.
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
  pack_blocks_per_sm: [2, 3, 4]
  groups_in_flight: [2, 4]
entries:
  pack: {block: [pack_threads]}
  multiply_mma: {block: [256], shared_bytes: 3 * 32768}
  # Six slots, as much again for the warps' staging as one slot, and the barriers.
  multiply_wgmma: {block: [384], shared_bytes: 7 * 32768 + 96}
  multiply_wgmma_wide: {block: [384], shared_bytes: 7 * 32768 + 96}
  reduce: {block: [256]}
  repair: {block: [256], shared_bytes: 4 * stages * tile_k * (tile_m + 4 + tile_n)}
variants:
  # The path that every other card takes, forced on Hopper so that it is checked and timed there.
  mma_sync:
    compute_capability: "9.0"
    parameters: {use_wgmma: 0}
experiments: [input_families, power, sm_shares, sustained]
sketch: |
  a = a.hi + a.lo              b.hi     b.lo
  b = b.hi + b.lo      a.hi    kept     kept        Each half is an FP16 number. The fourth
                       a.lo    kept     dropped     product is below FP32's rounding.
aims: [tensor_pipe]
