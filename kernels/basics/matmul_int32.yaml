title: Integer matmul
idea: Register tiles and 128-bit loads, with int32 products that wrap on overflow.
auto_for: [int32]
parameters:
  tile_m: 64
  tile_n: 64
  tile_k: 32
  thread_m: 8
  thread_n: 4
  blocks_per_sm: 4
entries:
  matmul_int32:
    dtype: int32
    block: [tile_m // thread_m * (tile_n // thread_n)]
    grid: ["cdiv(m, tile_m) * cdiv(n, tile_n)"]
experiments: [cpu]
