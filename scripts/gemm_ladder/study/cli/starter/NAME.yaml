# How NAME.cu is launched and reported. docs/kernels.md explains every key.
title: NAME
idea: A block multiplies tiles of A and B in shared memory.

# Each is a constexpr int in the source, and a name in the expressions below.
parameters:
  tile_m: 16
  tile_n: 32
  tile_k: 32

# The values that `snakemake tune --cores 1` tries.
tuning:
  tile_m: [8, 16, 32]
  tile_k: [16, 32, 64]

entries:
  NAME_kernel:
    block: [tile_m * tile_n]
    grid: ["cdiv(m, tile_m) * cdiv(n, tile_n)"]
