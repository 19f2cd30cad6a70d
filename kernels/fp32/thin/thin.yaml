title: Thin products
idea: >-
  A matrix times a few vectors is bound by DRAM, so threads only keep loads in flight.
  It is right at any shape, but meant for a side of 8 or less.
auto: true
launcher: thin.py
strided: true
parameters:
  threads: 256
  # The launcher sets the others for each product.
  vectors: 8
  in_flight: 1  # patches that a thread loads before it uses any
  vectors_in_b: 0
  a_transposed: 0
  b_transposed: 0
entries:
  multiply: {block: [threads]}
  reduce: {block: [threads]}
