title: cuBLAS in TF32
idea: "For reference only: tensor cores on inputs cut to 11 bits, which is fast and inexact."
inexact: true
min_compute_capability: "8.0"
launcher: cublas_tf32.py
