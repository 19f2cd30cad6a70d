"""The program that compute-sanitizer watches: the named kernels, on shapes with every edge."""

import sys

import cupy
import numpy as np

from gemm_ladder import gpu
from gemm_ladder.describe.kernels import load_kernels, with_variants
from gemm_ladder.gpu import api
from gemm_ladder.gpu.choice import card_in
from gemm_ladder.study import find_study

SHAPES = [(1, 1, 1), (1, 257, 3), (257, 1, 37), (131, 263, 67), (260, 136, 72), (129, 132, 523)]

cupy.cuda.set_allocator(None)  # the pool would hide an access just outside a matrix
rng = np.random.default_rng(0)
study = find_study()
named = [with_variants(load_kernels(study))[name] for name in sys.argv[1:]]
for kernel in (member for each in named for member in each.members.values() or [each]):
    prepared = api.prepare(kernel, card_in(study, gpu.find_card()))
    # Only tensor_split has paths that need many tiles, or a value that its guard distrusts.
    for m, n, k in SHAPES + [(1153, 1790, 65)] * (kernel.name == "tensor_split"):
        a, b, c = (rng.integers(-8, 9, size).astype("f4") for size in ((m, k), (k, n), (m, n)))
        a[-1, -1] = np.nan if m > 1 else 1
        out = api.matmul(cupy.asarray(a), cupy.asarray(b), prepared, cupy.asarray(c), 2, 1)
        np.testing.assert_array_equal(out.get(), 2 * a @ b + c)
print("all launches done")
