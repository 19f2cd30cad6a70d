"""The CPU in the card's place for gemm_ladder.torch, with NumPy as its one strided kernel."""

import ctypes
from contextlib import nullcontext
from types import SimpleNamespace

import numpy as np
from fake_gpu import facts

from gemm_ladder.core.describe.strided import Plan

H100 = facts("NVIDIA H100 80GB HBM3").model_copy(
    update={"compute_capability": "9.0", "sm_count": 132, "boost_mhz": 1980}
    | {"memory_mhz": 2619, "memory_bus_bits": 5120}
)


def _at(address, dtype, batch, strides, rows, cols):
    size = np.dtype(dtype).itemsize
    first = np.frombuffer((ctypes.c_char * size).from_address(address), dtype)
    return np.lib.stride_tricks.as_strided(first, (batch, rows, cols), [size * s for s in strides])


class FakeCard:
    def __init__(self):
        self.calls = []  # the gemm of each launch
        self.capturing = False
        self.seconds = lambda gemm: gemm.batch * gemm.shape.flops / 2e14

    def dispatcher(self, dtype, device):
        kernel = SimpleNamespace(name="fake", takes_any_strides=True)
        return SimpleNamespace(
            choice=lambda gemm: SimpleNamespace(kernel=kernel, seconds=self.seconds(gemm)),
            plan=lambda kernel, gemm: self._plan(dtype, gemm),
        )

    def _plan(self, dtype, gemm):
        m, n, k = gemm.shape

        def start(stream, a, b, c, c0, workspace, alpha, beta):
            self.calls.append(gemm)
            assert not gemm.aligned or not (a | b | c | c0) % 16
            assert all(1 in strides[1:] for strides in (gemm.a, gemm.b))
            assert gemm.c.col == gemm.c0.col == 1
            left = _at(a, dtype, gemm.batch, gemm.a, m, k).astype(float)
            result = alpha * left @ _at(b, dtype, gemm.batch, gemm.b, k, n)
            added = beta * _at(c0, dtype, gemm.batch, gemm.c0, m, n) if beta else 0
            _at(c, dtype, gemm.batch, gemm.c, m, n)[...] = result + added

        return Plan(8 * gemm.batch * (m + n) * k, start)

    def put_in(self, monkeypatch):
        import torch

        from gemm_ladder.torch import cuda, tally

        torch.set_num_threads(1)  # idle ones spin, and the other worker needs that core
        tally.products.clear()
        for name, value in {
            "DISPATCH_KEY": "CPU",
            "current_stream": lambda device: 1,
            "on_device": nullcontext,
            "is_current": lambda device: True,
            "is_capturing": lambda: self.capturing,
            "describe": lambda device: H100,
            "dispatcher": self.dispatcher,
        }.items():
            monkeypatch.setattr(cuda, name, value)
        return self
