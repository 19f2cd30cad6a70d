title: 16 x 16 tiles
idea: A block stages 16 x 16 tiles in shared memory, at any shape and with no padding.
basics: true
parameters:
  tile: 16
entries:
  tiled16:
    block: [tile, tile]
    grid: ["cdiv(m, tile) * cdiv(n, tile)"]
experiments: [cpu]
