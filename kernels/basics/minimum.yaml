title: Minimum
idea: The least of an int32 vector, by a fold that is right for a block of any size.
operation: minimum
launcher: minimum.py
parameters:
  # A block takes 32 KiB. With 8 KiB, the H200 falls far short of its bandwidth.
  threads_x: 512
  blocks: 0     # as many as cover the data in one pass
  one_each: 0
  in_flight: 4  # 128-bit vectors that a thread loads before it waits for any
entries:
  start: {dtype: int32, block: [1]}
  minimum:
    dtype: int32
    block: [threads_x]
    grid: ["blocks or cdiv(m, threads_x * (1 if one_each else 4 * in_flight))"]
experiments: [cpu, launch_shapes]
