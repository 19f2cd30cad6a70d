title: Coalesced loads
idea: Neighbouring threads take neighbouring columns, so a warp's loads merge.
rung: 2
parameters:
  tile_m: 16
  tile_n: 32
  unrolled_steps: 32
  blocks_per_sm: 3
entries:
  coalesced:
    block: [tile_m * tile_n]
    grid: ["cdiv(m, tile_m) * cdiv(n, tile_n)"]
experiments: [sm_shares]
