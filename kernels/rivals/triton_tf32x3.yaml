title: Triton, 3 x TF32
idea: The same kernel on tensor cores, with three TF32 GEMMs for one in FP32.
rival: true
tensor_products: 6  # one in TF32 takes as long as two in FP16
source: triton_matmul.py
function: tf32x3
min_compute_capability: "8.0"
