"""Switches in the environment and a watchdog, against the real driver and libraries."""

import os
import subprocess
import sys

import cupy
import pytest
from studies import add_kernel, command, statuses

from gemm_ladder.core.errors import UnsupportedError
from gemm_ladder.study import gpu
from gemm_ladder.study.gpu.interface import WATCHDOG_SECONDS

pytestmark = pytest.mark.gpu

ROUGH_FLOAT64 = {
    "CUBLAS_EMULATE_DOUBLE_PRECISION": "1",
    "CUBLAS_EMULATION_STRATEGY": "eager",
    "CUBLAS_FIXEDPOINT_EMULATION_MANTISSA_BIT_COUNT": "15",
}
FLOAT64_ERROR = """
import cupy, gemm_ladder, numpy as np
a = np.random.default_rng(0).standard_normal((1024, 1024))
print(abs(gemm_ladder.matmul(a, a).get() - a @ a).max())
"""


def test_kernels_are_timed_whatever_switches_are_set(study):
    add_kernel(study, "mine")
    switches = ROUGH_FLOAT64 | {"CUDA_LAUNCH_BLOCKING": "1", "CUDA_FORCE_PTX_JIT": "1"}
    config = ("--config", "sizes=1024", "profile=false", "sample_seconds=0.1")
    subprocess.run(command(*config, cores=4), env=os.environ | switches, check=True, timeout=600)
    assert statuses(study) == {("mine", 1024): "ok", ("cublas", 1024): "ok"}


def test_a_users_float64_product_is_not_emulated():
    program = [sys.executable, "-c", FLOAT64_ERROR]
    assert float(subprocess.check_output(program, env=os.environ | ROUGH_FLOAT64)) < 1e-11


def test_the_gate_gives_up_before_a_watchdog_would_strike():
    device, (start, stop) = gpu.open_device(), (cupy.cuda.Event() for _ in "12")
    device.facts = device.facts.model_copy(update={"has_watchdog": True})
    start.record()
    with device.held():
        stop.record()
        stop.synchronize()  # as a kernel that waits for the card would
    with pytest.raises(UnsupportedError):
        device.wait()
    assert cupy.cuda.get_elapsed_time(start, stop) / 1000 < WATCHDOG_SECONDS
