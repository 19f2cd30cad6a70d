title: 128-bit loads
idea: Every load and store moves four floats.
rung: 6
parameters:
  tile_m: 128
  tile_n: 128
  tile_k: 32
  thread_m: 8
  thread_n: 8
  blocks_per_sm: 2
tuning:
  tile_m: [64, 128]
  tile_n: [64, 128]
  tile_k: [8, 16, 32]
  thread_m: [4, 8]
  thread_n: [4, 8]
  blocks_per_sm: [1, 2, 4]
entries:
  vectorized:
    block: [tile_m // thread_m * (tile_n // thread_n)]
    grid: ["cdiv(m, tile_m) * cdiv(n, tile_n)"]
experiments: [bandwidth, power, sm_shares]
