title: Shared-memory tiles
idea: A block loads each tile of A and B once, and all its threads reuse it.
rung: 3
parameters:
  tile_m: 32
  tile_n: 32
  tile_k: 128
  blocks_per_sm: 2
entries:
  shared_memory:
    block: [tile_m * tile_n]
    grid: ["cdiv(m, tile_m) * cdiv(n, tile_n)"]
experiments: [bandwidth, sm_shares]
