title: Triton in FP32
idea: An autotuned Triton kernel on the FP32 lanes.
rival: true
source: triton_matmul.py
function: ieee
min_compute_capability: "8.0"
