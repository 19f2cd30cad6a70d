title: cuBLAS
idea: NVIDIA's SGEMM in true FP32, the baseline that every kernel is timed against.
launcher: cublas.py
experiments: [bandwidth, power, sm_shares]
