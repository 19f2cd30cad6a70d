title: Pipelined, with tile configurations
idea: Copies run ahead of the FMAs, and the tile and the split of K are chosen for the shape.
rung: 8
auto: true
launcher: pipelined.py
strided: true
parameters:
  tile_m: 128
  tile_n: 128
  tile_k: 8
  thread_m: 8
  thread_n: 16
  slices: 1        # sets of threads that share a stage's K
  stages: 4        # in shared memory
  fetch_steps: 1   # over how many steps a stage's copies are spread
  twins: 1         # see layout.cuh
  blocks_per_sm: 2
  reduce_threads: 128
  a_transposed: 0  # the launcher sets these two for each GEMM
  b_transposed: 0
  # At higher levels ptxas shuffles the FMAs out of the order that spares the register banks.
  ptxas_level: 1
  plan_rank: 0     # 0 takes the split of K that the model likes best, 1 its second choice
configurations:
  128x256: {tile_n: 256, blocks_per_sm: 1}
  128x128: {}
  128x64: {tile_n: 64, thread_n: 8, twins: 2, blocks_per_sm: 4}
  64x128: {tile_m: 64, tile_k: 32, slices: 4, stages: 3, fetch_steps: 4, blocks_per_sm: 1}
  64x64: {tile_m: 64, tile_n: 64, thread_n: 4,
          stages: 3, fetch_steps: 2, twins: 2, blocks_per_sm: 4, ptxas_level: 3}
  128x32: {tile_n: 32, tile_k: 16, thread_n: 4,
           stages: 3, fetch_steps: 2, twins: 2, blocks_per_sm: 5, ptxas_level: 3}
  32x64: {tile_m: 32, tile_n: 64, tile_k: 32, thread_n: 8, slices: 4,
          stages: 3, fetch_steps: 4, twins: 2, blocks_per_sm: 3}
  32x32: {tile_m: 32, tile_n: 32, tile_k: 32, thread_n: 4, slices: 4,
          stages: 3, fetch_steps: 2, twins: 2, blocks_per_sm: 4, ptxas_level: 3}
  16x32: {tile_m: 16, tile_n: 32, tile_k: 32, thread_m: 4, thread_n: 4, slices: 4,
          stages: 3, fetch_steps: 4, twins: 2, blocks_per_sm: 6, ptxas_level: 3}
tuning:
  plan_rank: [0, 1, 2]
  fetch_steps: [1, 2, 4, 6]
  stages: [3, 4]
  twins: [1, 2]
entries:
  multiply_float4s: &multiply
    block: [tile_m // thread_m * (tile_n // thread_n) * slices]
    # The ring of stages, and afterwards a band of results.
    shared_bytes: >-
      4 * max(stages * tile_k * (tile_m + tile_n + 8), slices * 4 * tile_m // thread_m * tile_n)
  multiply_floats: *multiply
  reduce: {block: [reduce_threads]}
experiments: [bandwidth, power, random_shapes, sm_shares]
sketch: |
  time ->
  copy, global to shared    stage 3  stage 4  stage 5    Shared memory is a ring of stages.
  multiply, from shared     stage 0  stage 1  stage 2    A stage's data is there before it starts.
aims: [load_waits, fma_pipe]
loads_per_result:
  # A warp is 4 x 8 threads, and each slice's results pass through shared memory on their way out.
  shared: k / (4 * thread_m) + k / (8 * thread_n) + slices
  global: k / tile_m + k / tile_n
  l2: k / tile_m + k / tile_n
story: >-
  A block of rung 7 stops to copy, waits at a barrier, and only then multiplies. This rung adds
  three ideas. Copies run ahead: from Ampere on, `cp.async` fills a ring of tiles, called stages,
  while earlier ones are being multiplied. Each step's operands are loaded into registers during the
  step before. And the tile is chosen for the shape, with K split among blocks (split-K) where the
  tiles alone would leave SMs idle.
excerpt:
  - "values[next % 2].load ... .add_to(acc)"
