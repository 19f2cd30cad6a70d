title: cuBLAS
idea: NVIDIA's GEMM, held to the same accuracy, is the baseline that every kernel is timed against.
launcher: cublas.py
strided: true
experiments: [bandwidth, power, sm_shares]
dtypes: [float32, bfloat16, float16, complex64]
auto_for: [float64, bfloat16, float16, complex64]
