title: Persistent blocks
idea: A block stays on its SM, and TMA stores one tile while the block starts the next.
rung: 8
dtypes: [bfloat16, float16]
min_compute_capability: "9.0"
max_compute_capability: "9.0"
launcher: hopper.py
multiple_of: {m: tile_m, n: tile_n, k: "64"}
parameters:
  tile_m: 128
  tile_n: 256
  stages: 4
  persistent: 1
entries:
  bf16_persistent:
    block: [2 * tile_m + 128]
    shared_bytes: 128 * stages * (tile_m + tile_n) + 256 * tile_m + 1024
experiments: [neighbours]
sketch: |
  producer      load tile 0 | load tile 1     | load tile 2
  consumers       multiply 0  |r| multiply 1    |r| multiply 2    r: the sums are rounded
  TMA                           | store 0 |       | store 1 |
aims: [tensor_pipe]
loads_per_result:
  l2: k / tile_m + k / tile_n
story: >-
  When a block of rung 7 ends, its SM's tensor cores wait while it stores its results and the next
  block fills its ring. This rung has two ideas for that. It starts one block on each SM, which
  loops over tiles, so the ring never drains. And it stores a finished tile piece by piece while the
  next is being multiplied.
excerpt:
  - "for (unsigned tile = ... work(tile"
  - "ring.multiply("
