title: Clusters and multicast
idea: Two blocks that need the same tile of B each fetch half of it, for both.
dtypes: [bfloat16, float16]
min_compute_capability: "9.0"
max_compute_capability: "9.0"
launcher: hopper.py
multiple_of: {m: cluster_m * tile_m, n: tile_n, k: "64"}
parameters:
  tile_m: 128
  tile_n: 256
  stages: 4
  persistent: 1
  band: 16  # rows of tiles that are worked through together
  cluster_m: 2
entries:
  bf16_clusters:
    block: [2 * tile_m + 128]
    shared_bytes: 128 * stages * (tile_m + tile_n) + 256 * tile_m + 1024
sketch: |
  boxes of B        0  1  2  3
  block 0 fetches   x     x        One read of L2 lands in both blocks' shared memory.
  block 1 fetches      x     x
aims: [l2_pipe]
loads_per_result:
  l2: k / tile_m + k / tile_n
