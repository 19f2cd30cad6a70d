title: cuBLAS
idea: NVIDIA's SGEMM in true FP32, the baseline that every kernel is timed against.
launcher: cublas.py
strided: true
auto_for: [float64]
experiments: [bandwidth, power, sm_shares]
