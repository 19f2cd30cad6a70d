title: Split on the way in
idea: Each float is split as it passes to the tensor cores, with a scale for each 64 of K.
rung: 10
dtypes: [float32, complex64]
min_compute_capability: "9.0"
max_compute_capability: "9.0"
launcher: fused_split.py
strided: true
auto: true
tensor_products: 3
parameters:
  band: 16  # rows of tiles that are worked through together
  # The launcher sets the others for each product.
  tile_n: 256
  mma_n: 64
  a_slots: 2
  b_is_packed: 1
  a_k_major: 1
  b_k_major: 0
  a_alignment: 4  # in floats
  b_alignment: 4
  is_complex: 0
  is_swapped: 0
  is_symmetric: 0
  tier: 0
entries:
  multiply: {block: [512 - 128 * b_is_packed], shared_bytes: 227 * 1024}
  pack: {block: [256], shared_bytes: 70 * 1024}
  reduce: {block: [256]}
experiments: [power, sm_shares, sustained]
