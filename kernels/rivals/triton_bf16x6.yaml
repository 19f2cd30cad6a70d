title: Triton, 6 x BF16
idea: The same kernel on tensor cores, with six BF16 GEMMs for one in FP32.
rival: true
tensor_products: 6
source: triton_matmul.py
function: bf16x6
min_compute_capability: "8.0"
