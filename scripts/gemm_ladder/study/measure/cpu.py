"""Sets a call, with its copies, beside the CPU: a plain loop on one thread, and NumPy."""

import ctypes
import math
import os
import platform
import re
import shutil
import statistics
import subprocess
import tempfile
import timeit
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from threadpoolctl import threadpool_info, threadpool_limits

from gemm_ladder.core.describe.problems import Gemm, Problem
from gemm_ladder.core.gpu.interface import Array
from gemm_ladder.study.check.buffers import Operands
from gemm_ladder.study.check.comparison import WrongResultError
from gemm_ladder.study.measure.benchmark import Benchmark
from gemm_ladder.study.measure.isolate import NoTimeError
from gemm_ladder.study.results.rows import Status

BATCH_SECONDS, SAMPLING_SECONDS, MOST_SAMPLES = 0.002, 0.1, 9
# A part of the work that takes this share of the budget is enough to foretell the whole.
TELLING_SHARE = 0.05
BLAS_ROWS = 512  # on fewer, a BLAS spends its time on reading B, and foretells nothing

NO_COMPILER = "The plain loop on the CPU needs a C++ compiler as `c++`, such as Debian's g++."

# bind(problem, *inputs, result) gives the call, with as little as can be left for Python to do.
Bind = Callable[..., Callable[[], object]]


class CpuRun(NamedTuple):
    seconds: float
    result: Array | None  # None if a call would outlast the budget, and `seconds` is an estimate

    @property
    def finished(self) -> bool:
        return self.result is not None


class HostSide(NamedTuple):
    with_copies_seconds: float
    loop: CpuRun | None
    numpy: CpuRun


def processor() -> str:
    named = re.search(r"^model name\s*: *(.+)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    return " ".join(named[1].split()) if named else platform.machine()


def cores() -> int:
    return len(os.sched_getaffinity(0))


def blas() -> str:
    """NumPy's, with the threads that it is timed on."""
    with threadpool_limits(cores(), "blas"):
        found = [each for each in threadpool_info() if each["user_api"] == "blas"]
    return "{internal_api} {version} on {num_threads} threads".format(**found[0]) if found else ""


def has_compiler() -> bool:
    return _loops() is not None


def time_host_side(benchmark: Benchmark, operands: Operands) -> HostSide:
    """On the values that the operands hold. The CPU's results are checked as the kernel's is."""
    device, ours = benchmark.device, benchmark.contenders[0]
    inputs = [device.to_host(each.array) for each in operands.inputs]
    result = device.to_host(operands.result.array)  # used again and again, as the CPU's is

    def keep_order() -> None:
        if benchmark.failed_cases or benchmark.kernel.description.as_written:
            device.wait()  # it may work on another stream than the copies

    def there_and_back() -> None:
        on_the_card = list(map(device.xp.asarray, inputs))
        keep_order()
        returned = ours.queue(*on_the_card, operands.result.array)
        keep_order()
        device.to_host(operands.result.array if returned is None else returned, result)

    there_and_back()  # grows the pools
    with_copies_seconds, budget = median_seconds(there_and_back), benchmark.method.cpu_seconds
    # A CPU multiplies halves as floats.
    problem = replace(operands.problem, dtype=operands.problem.precision.sum_dtype)
    widened = [each.astype(problem.dtype, copy=False) for each in inputs]
    loop = _time(problem, _loop_call, widened, budget) if has_compiler() else None
    benchmark.log()
    with threadpool_limits(cores(), "blas"), np.errstate(all="ignore"):  # Snakemake allows it one
        rows = BLAS_ROWS if problem.precision.bound else 1
        numpy = _time(problem, _numpy_call, widened, budget, rows)
    for run in (loop, numpy):
        if run and run.finished:
            operands.load(device, [*[None] * len(inputs), run.result])
            try:
                ours.compare(operands).require_right()
            except WrongResultError as error:
                raise NoTimeError(Status.NO_BASELINE, f"on the CPU, {error}") from None
    return HostSide(with_copies_seconds, loop, numpy)


def _loop_call(problem: Problem, *arrays: Array) -> Callable[[], object]:
    others = problem.shape[1:] if isinstance(problem, Gemm) else ()
    sizes = map(ctypes.c_longlong, (len(arrays[0]), *others))
    addresses = (array.ctypes.data_as(ctypes.c_void_p) for array in arrays)
    return partial(_loops()[f"{problem.operation}_{problem.dtype}"], *sizes, *addresses)


def _numpy_call(problem: Problem, *arrays: Array) -> Callable[[], object]:
    return partial(numpy_function(problem), *arrays[:-1], out=arrays[-1])


def numpy_function(problem: Problem) -> Callable[..., Array]:
    return np.minimum.reduce if problem.operation == "minimum" else getattr(np, problem.operation)


def median_seconds(call: Callable[[], object]) -> float:
    """By the host's clock. The first call only warms up, unless it is long."""
    first = timeit.timeit(call, number=1)
    if first > SAMPLING_SECONDS:
        return first
    count = math.ceil(BATCH_SECONDS / first)
    samples = min(MOST_SAMPLES, math.ceil(SAMPLING_SECONDS / (first * count)))
    return statistics.median(timeit.repeat(call, number=count, repeat=samples)) / count


def _time(
    problem: Problem, bind: Bind, inputs: Sequence[Array], budget_seconds: float, rows: int = 1
) -> CpuRun:
    """Tries more and more of the first rows, so as not to start what would outlast the budget."""
    first, *others = inputs
    shape = problem.array_shapes[-1]
    result = np.full(shape, 0, problem.dtype)  # written once, so that no call waits for its pages

    while rows < len(first):
        same_rows = others if isinstance(problem, Gemm) else [other[:rows] for other in others]
        part = bind(problem, first[:rows], *same_rows, result[:rows] if shape else result)
        seconds = timeit.timeit(part, number=1)
        if seconds > TELLING_SHARE * budget_seconds:
            seconds = min(seconds, timeit.timeit(part, number=1))  # the first may have been cold
        if seconds > TELLING_SHARE * budget_seconds:
            if (whole := seconds * len(first) / rows) > budget_seconds:
                return CpuRun(whole, None)
            break
        rows *= 4
    return CpuRun(median_seconds(bind(problem, *inputs, result)), result)


@cache
def _loops() -> Any:
    """None without a compiler."""
    if not (compiler := shutil.which("c++")):
        return None
    with tempfile.TemporaryDirectory() as folder:
        library, source = f"{folder}/loops.so", Path(__file__).with_name("loops.cpp")
        command = [compiler, "-O2", "-fno-tree-vectorize", "-shared", "-fPIC", "-o", library]
        failed = subprocess.run([*command, source], capture_output=True).returncode
        return None if failed else ctypes.CDLL(library)
