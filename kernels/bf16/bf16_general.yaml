title: Any shape, layout and stack
idea: The top rung's loop, with a tile and a split of K chosen for the shape, and padded copies of unaligned rows.
rung: 10
dtypes: [bfloat16, float16]
auto: true
min_compute_capability: "9.0"
max_compute_capability: "9.0"
launcher: bf16_general.py
strided: true
parameters:
  tile_m: 128
  tile_n: 256
  stages: 4
  cluster_m: 2
  drip: 1
  a_k_major: 1
  b_k_major: 0
  band: 16  # rows of tiles that are worked through together
configurations:
  256x256: {}
  128x256: {cluster_m: 1}
  128x192: {tile_n: 192, cluster_m: 1}
  128x128: {tile_n: 128, stages: 6, cluster_m: 1}
  128x128_paired: {tile_m: 64, tile_n: 128, stages: 8}
  64x128: {tile_m: 64, tile_n: 128, stages: 8, cluster_m: 1}
  64x64: {tile_m: 64, tile_n: 64, stages: 12, cluster_m: 1}
entries:
  pad: {block: [256]}
  multiply: &multiply
    block: [2 * tile_m + 128]
    shared_bytes: 128 * stages * (tile_m + tile_n) + 256 * tile_m + 1024
  multiply_in_clusters: *multiply
  reduce: {block: [2 * tile_m]}
experiments: [neighbours, random_shapes]
