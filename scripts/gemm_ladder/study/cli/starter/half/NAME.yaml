# How NAME.cu is launched and reported. docs/kernels.md explains every key.
title: NAME
idea: A block keeps tiles of A and B in shared memory, and its warps multiply them on tensor cores.
dtypes: [bfloat16, float16]  # the source is compiled for each, as its type `Half`

# Each is a constexpr int in the source, and a name in the expressions below.
parameters:
  tile_m: 64
  tile_n: 64
  tile_k: 32

# The values that `snakemake tune --cores 1` tries.
tuning:
  tile_m: [32, 64, 128]
  tile_k: [16, 32, 64]

entries:
  NAME_kernel:
    block: [tile_m // 16 * (tile_n // 16) * 32]
    grid: ["cdiv(m, tile_m) * cdiv(n, tile_n)"]
