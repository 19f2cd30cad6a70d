title: cuBLASLt, best candidate
idea: The fastest of the algorithms that cuBLASLt's heuristic offers for each shape, in true FP32.
rival: true
column_major: true
call: best_sgemm(m, n, k, alpha, a, b, beta, c, stream)
