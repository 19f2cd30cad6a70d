title: Naive
idea: One thread computes one element of C.
rung: 1
parameters:
  tile_m: 32
  tile_n: 16
  unrolled_steps: 32
  blocks_per_sm: 3
entries:
  naive:
    block: [tile_m * tile_n]
    grid: ["cdiv(m, tile_m) * cdiv(n, tile_n)"]
experiments: [bandwidth, sm_shares]
