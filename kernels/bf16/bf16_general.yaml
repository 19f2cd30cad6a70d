title: Any shape, layout and stack
idea: The tile, the loader and the split of K are chosen for the shape, and PDL hides the launches.
rung: 10
dtypes: [bfloat16, float16]
auto: true
min_compute_capability: "9.0"
max_compute_capability: "9.0"
launcher: bf16_general.py
strided: true
parameters:
  store_every: 4  # stages between the stores of two patches of the tile before
  band: 16  # rows of tiles that are worked through together
  # The launcher sets the others for each GEMM.
  tile_m: 128
  tile_n: 256
  stages: 4
  cluster_m: 2
  blocks_per_sm: 1
  a_k_major: 1
  b_k_major: 0
  a_by_tma: 1
  b_by_tma: 1
  c_by_tma: 1
  is_swapped: 0
  is_small: 0
entries:
  pad: {block: [64], shared_bytes: 103 * 1024}  # the most: the launcher asks for less
  multiply: &multiply
    block:
      - 2 * tile_m + (128 if tile_m * tile_n > 128 * 128 else 32) if a_by_tma and b_by_tma else 640
    shared_bytes: >-
      128 * stages * (tile_m + tile_n) + 256 * tile_m + (1024 if a_by_tma and b_by_tma else 9216)
  multiply_in_clusters: *multiply
  multiply_small: {block: [128]}
  reduce: {block: [256]}
experiments: [neighbours, random_shapes]
sketch: |
  wave 1   tile  tile  tile  tile     Tiles that would leave the last wave part empty are split
  wave 2   tile  tile  tile  tile     along K. Every other wave goes through K backwards, and so
  wave 3   1/4   1/4   1/4   1/4      begins with what L2 has just seen.
aims: [dram_loads]
story: >-
  The rungs below take only whole tiles. This one takes any shape, and adds several ideas. The tile
  is chosen for the shape, A and B may be swapped, and split-K fills the last wave. Two blocks can
  share one fetch of B. Warps load the unaligned rows that TMA cannot, and small matrices get a warp
  for each tile. Programmatic dependent launch (PDL) hides the launches. And every other tile goes
  through K backwards, so that it begins with what L2 has just seen.
excerpt:
  - "const int k0 = (work.first_stage"
