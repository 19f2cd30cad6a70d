title: Subtraction
idea: The difference of two int32 vectors, 128 bits a thread.
operation: subtract
parameters:
  threads_x: 256
  blocks: 0  # as many as cover the data in one pass
  one_each: 0
entries:
  subtract:
    dtype: int32
    block: [threads_x]
    grid: ["blocks or cdiv(m, threads_x * (1 if one_each else 4))"]
experiments: [cpu, launch_shapes]
