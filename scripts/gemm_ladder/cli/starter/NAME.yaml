# How NAME.cu is launched and reported. docs/kernels.md explains every key.
title: NAME
idea: A block multiplies tiles of A and B in shared memory.

# Each is a constexpr int in the source, and a name in the expressions below.
parameters:
  tile_m: 16
  tile_n: 32
  tile_k: 32

entries:
  NAME_kernel:
    block: [tile_m * tile_n]
    grid: ["cdiv(m, tile_m) * cdiv(n, tile_n)"]
