"""A kernel made of NumPy, which holds each call to the contract of StridedGemm."""

import ctypes
from pathlib import Path

import numpy as np
from fake_gpu import facts

from gemm_ladder.core.describe.cards import Card
from gemm_ladder.core.describe.descriptions import Description
from gemm_ladder.core.describe.kernels import Kernel
from gemm_ladder.core.describe.strided import Plan
from gemm_ladder.core.gpu.dispatch import Dispatcher

H100 = facts("NVIDIA H100 80GB HBM3").model_copy(
    update={"compute_capability": "9.0", "sm_count": 132, "boost_mhz": 1980}
    | {"memory_mhz": 2619, "memory_bus_bits": 5120}
)


def matrices_at(address, dtype, batch, strides, rows, cols):
    if not rows * cols:
        return np.empty((batch, rows, cols), dtype)
    size = np.dtype(dtype).itemsize
    first = np.frombuffer((ctypes.c_char * size).from_address(address), dtype)
    return np.lib.stride_tricks.as_strided(first, (batch, rows, cols), [size * s for s in strides])


class NumpyKernel:
    def __init__(self, **described):
        self.described = {"title": "Fake", "idea": "", "strided": True} | described
        self.calls, self.addresses = [], []  # of each launch: the gemm; where A, B and C are
        self.seconds = lambda gemm: gemm.batch * gemm.shape.flops / 2e14

    def dispatcher(self, dtype="float32"):
        description = Description.model_construct(**self.described, dtypes=(dtype,))
        found = Dispatcher(Kernel(Path("fake.yaml"), description, Path()), Card(H100, None))
        found.seconds = lambda kernel, gemm: self.seconds(gemm)
        found.plan = lambda kernel, gemm: self._plan(dtype, gemm)
        return found

    def _plan(self, dtype, gemm):
        m, n, k = gemm.shape
        for strides, sides in ((gemm.a, (m, k)), (gemm.b, (k, n)), (gemm.c, (m, n))):
            assert strides.for_matrix(*sides) == strides
            assert gemm.batch > 1 or strides.batch == 0
        assert gemm.c.col == gemm.c0.col == 1
        assert gemm.is_plain or (self.described["strided"] and "multiple_of" not in self.described)
        assert gemm.aligned or "multiple_of" not in self.described

        def start(stream, a, b, c, c0, workspace, alpha, beta):
            self.calls.append(gemm)
            self.addresses.append((a, b, c))
            assert not gemm.aligned or not (a * bool(k) | b * bool(k) | c | c0) % 16
            left = matrices_at(a, dtype, gemm.batch, gemm.a, m, k)
            right = matrices_at(b, dtype, gemm.batch, gemm.b, k, n)
            result = matrices_at(c, dtype, gemm.batch, gemm.c, m, n)
            assert not (np.shares_memory(result, left) or np.shares_memory(result, right))
            if gemm.symmetric:
                assert a == b
                np.testing.assert_array_equal(left, right.swapaxes(1, 2))
            added = beta * matrices_at(c0, dtype, gemm.batch, gemm.c0, m, n) if beta else 0
            result[...] = alpha * left.astype(np.promote_types(dtype, float)) @ right + added

        return Plan(8 * gemm.batch * (m + n) * k, start)
