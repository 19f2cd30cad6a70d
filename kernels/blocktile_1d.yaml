title: A column per thread
idea: A thread computes a column of results, and reuses B from a register.
rung: 4
parameters:
  tile_m: 64
  tile_n: 64
  tile_k: 32
  thread_m: 16
  blocks_per_sm: 2
entries:
  blocktile_1d:
    block: [tile_m // thread_m * tile_n]
    grid: ["cdiv(m, tile_m) * cdiv(n, tile_n)"]
experiments: [sm_shares]
