title: Warp tiles
idea: A warp owns a compact tile, laid out so that shared memory has no bank conflicts.
rung: 7
parameters:
  tile_m: 128
  tile_n: 128
  tile_k: 32
  warp_m: 32
  warp_n: 64
  thread_m: 8
  thread_n: 8
  blocks_per_sm: 2
tuning:
  tile_m: [64, 128]
  tile_n: [128, 256]
  tile_k: [8, 16, 32]
  warp_m: [32, 64]
  warp_n: [32, 64]
  thread_n: [8, 16]
  blocks_per_sm: [1, 2, 3]
entries:
  warptile:
    block: [tile_m // warp_m * (tile_n // warp_n) * 32]
    grid: ["cdiv(m, tile_m) * cdiv(n, tile_n)"]
experiments: [sm_shares]
