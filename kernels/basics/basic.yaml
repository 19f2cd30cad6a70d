title: One thread per element, for any type
idea: One template serves float32, float64 and int32, in blocks of 16 x 16 threads.
basics: true
parameters:
  threads_x: 16  # along a row of C
  threads_y: 16
  blocks: 0      # as many as cover C
entries:
  basic_float32:
    block: &block [threads_x, threads_y]
    grid: &grid ["blocks or cdiv(m, threads_y) * cdiv(n, threads_x)"]
  basic_float64: {dtype: float64, block: *block, grid: *grid}
  basic_int32: {dtype: int32, block: *block, grid: *grid}
experiments: [cpu, launch_shapes]
