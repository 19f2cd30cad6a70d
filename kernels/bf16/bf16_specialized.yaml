title: Warp specialisation
idea: One warpgroup only loads and the others only multiply, so no barrier stops the whole block.
rung: 7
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
  bf16_specialized:
    block: [2 * tile_m + 128]
    shared_bytes: 128 * stages * (tile_m + tile_n) + 1024
experiments: [neighbours]
sketch: |
  producer    wait until a slot is free, order its boxes, wait ...
                    ^ free                  v full
  consumers   wait until a slot is full, multiply, release it ...
aims: [tensor_pipe]
loads_per_result:
  l2: k / tile_m + k / tile_n
story: >-
  In rung 6 the tensor cores run dry at every stage, while all warps meet at the barrier. So give
  warps different jobs: a producer only orders copies, and consumers only multiply. Each stage has
  its own signals for "full" and "free", so a consumer can queue one stage's MMAs before the
  last one's have ended.
excerpt:
  - "wait_for_phase(barriers.full[slot] ... if (i > 0) release_previous"
