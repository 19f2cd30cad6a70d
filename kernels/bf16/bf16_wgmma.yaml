title: TMA and wgmma
idea: TMA loads the tiles, and Hopper's tensor cores read them where they lie.
rung: 6
dtypes: [bfloat16, float16]
min_compute_capability: "9.0"
max_compute_capability: "9.0"
launcher: hopper.py
multiple_of: {m: tile_m, n: tile_n, k: "64"}
parameters:
  tile_m: 128
  tile_n: 256
  stages: 4
entries:
  bf16_wgmma:
    block: [2 * tile_m]
    shared_bytes: 128 * stages * (tile_m + tile_n) + 1024
experiments: [neighbours]
sketch: |
  global --TMA, one thread asks--> shared --wgmma, four warps ask--> sums
aims: [instructions]
loads_per_result:
  l2: k / tile_m + k / tile_n
story: >-
  So far, threads spend instructions on every address and every fragment. Hopper has hardware for
  both, and this rung takes the two together. In `fetch`, one thread asks the Tensor Memory
  Accelerator (TMA) for whole tiles, which arrive swizzled. Then four warps, a warpgroup, start
  `wgmma` instructions, which read their operands from shared memory where they lie.
excerpt:
  - "wait_for_phase(shared.full ... fetch(i + stages)"
