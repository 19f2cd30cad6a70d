title: Thin GEMMs
idea: >-
  A GEMM with one short side is bound by DRAM, so threads only keep loads in flight.
  It is right at any shape, but meant for an M or N of 8 or less, or a K of 32 or less.
auto: true
launcher: thin.py
strided: true
parameters:
  threads: 256
  shallow_warps: 4
  thread_m: 4
  # The launcher sets the others for each GEMM.
  vectors: 8
  in_flight: 1  # patches that a thread loads before it uses any
  vectors_in_b: 0
  depth: 32
  thread_n: 2
  a_transposed: 0
  b_transposed: 0
entries:
  multiply: {block: [threads]}
  multiply_shallow: {block: [32 * shallow_warps]}
  reduce: {block: [threads]}
