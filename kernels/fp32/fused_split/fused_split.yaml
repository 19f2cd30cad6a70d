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
  # The launcher sets the others for each GEMM.
  tile_n: 256
  mma_n: 64  # the width of one wgmma
  a_slots: 2
  b_is_packed: 1
  a_k_major: 1
  b_k_major: 0
  a_alignment: 4  # in floats
  b_alignment: 4
  is_complex: 0
  is_swapped: 0
  is_symmetric: 0
  tier: 0  # FP16; 1 is BF16
entries:
  multiply: {block: [512 - 128 * b_is_packed], shared_bytes: 227 * 1024}
  # Over half an SM. Its blocks start early, and would else crowd into the SMs that are free first.
  pack: {block: [256], shared_bytes: 120 * 1024}
  reduce: {block: [256]}
experiments: [power, sm_shares, sustained]
sketch: |
  rung 9     A -> pack -> halves in DRAM -> shared -> wgmma     Three trips through DRAM.
  rung 10    A -> shared -> split in registers     -> wgmma     One.
aims: [dram_loads]
story: >-
  Rung 9 must see a whole row before it can scale it, so it packs both operands in a pass of their
  own. That triples their bytes, and on most shapes in programs the bytes are the limit. But the sums
  leave the tensor cores after every 64 of K anyway. So each 64 entries of a row of A can have a
  scale of their own, which comes off again in the same addition. Then A is split in registers, on
  its way in. B is split in shared memory, or packed first if many tiles share it.
excerpt:
  - "Fragments::read(entries ... const Fragments fragments(entries)"
  - "values[strip * mma_n / 2 + i] +="
