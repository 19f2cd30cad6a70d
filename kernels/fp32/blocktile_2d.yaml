title: A rectangle per thread
idea: A thread computes a rectangle of results, and reuses both A and B.
rung: 5
parameters:
  tile_m: 64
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
  blocktile_2d:
    block: [tile_m // thread_m * (tile_n // thread_n)]
    grid: ["cdiv(m, tile_m) * cdiv(n, tile_n)"]
experiments: [sm_shares]
sketch: |2
        b0  b1  b2       One thread, one step along K:
  a0   [c   c   c ]      an outer product. The loads grow with
  a1   [c   c   c ]      the rectangle's sides, and the FMAs
  a2   [c   c   c ]      with its area.
aims: [shared_load_instructions, shared_loads]
loads_per_result:
  shared: k / (32 * thread_m * thread_n / tile_n) + k / tile_n  # a warp spans the tile's width
  global: k / tile_m + k / tile_n
  l2: k / tile_m + k / tile_n
story: >-
  A column reuses B, but each multiply-add of rung 4 still loads an element of A. A rectangle reuses
  both. A thread with 8 x 8 results loads 8 + 8 values and makes 64 multiply-adds of them. The price
  is registers: the larger the rectangle, the fewer threads fit on an SM.
excerpt:
  - "a_values[i] = a_tile ... acc[i][j] +="
