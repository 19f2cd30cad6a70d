"""One check and one timing of a kernel on inputs of the user's choice. Nothing is stored."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gemm_ladder.core.describe.kernels import Kernel
from gemm_ladder.core.describe.problems import Problem, VectorOp
from gemm_ladder.core.gpu.interface import Array
from gemm_ladder.study.check.accuracy import Product, wrapped_product
from gemm_ladder.study.check.buffers import Fill, Operands
from gemm_ladder.study.check.comparison import Comparison, Values, WrongResultError
from gemm_ladder.study.gpu.interface import Device
from gemm_ladder.study.measure.benchmark import Benchmark, Columns
from gemm_ladder.study.measure.cpu import HostSide, numpy_function, time_host_side


class Outcome(NamedTuple):
    card: str
    comparison: Comparison
    fault: str  # empty if the result is right
    gpu: Columns | None  # a wrong result gets no time
    host: HostSide | None
    arrays: list[Array]  # if asked for: the inputs, the GPU's result and the CPU's
    failed_cases: list[str]  # which cost it no time


def try_once(
    benchmark: Benchmark,
    described: Kernel,
    problem: Problem,
    inputs: Fill | list[Array],
    keep_arrays: bool,
) -> Outcome:
    """The user's inputs come first, and then the workflow's checks.

    Those at other sizes are for the kernel as `described`: a launch shape may fit only this one.
    """
    device, ours, operands = benchmark.device, benchmark.contenders[0], benchmark.allocate(problem)
    values = _give(device, operands, inputs)
    with ours.blaming("the given values", problem):
        ours.clear(operands)
        operands.run(device, ours.queue)
    comparison = ours.compare(operands, values)
    arrays = [device.to_host(array) for array in operands.arrays] if keep_arrays else []

    fault, gpu, host = "", None, None
    try:
        rel_error = ours.judge("the given values", operands, comparison)
        benchmark.failed_cases = benchmark.checker(described).check_contract()
        ours.check_shape(operands)
        _give(device, operands, inputs)
        gpu = benchmark.bursts(operands, rel_error, values)
    except WrongResultError as error:
        fault = str(error)
    else:
        host = time_host_side(benchmark, operands)
    if keep_arrays:
        widened = [each.astype(problem.precision.sum_dtype, copy=False) for each in arrays[:-1]]
        arrays.append(_cpu_result(problem, widened, host).astype(problem.dtype, copy=False))
    return Outcome(device.facts.name, comparison, fault, gpu, host, arrays, benchmark.failed_cases)


def _give(device: Device, operands: Operands, inputs: Fill | list[Array]) -> Values:
    if isinstance(inputs, list):
        operands.load(device, inputs)
        return "other"
    operands.fill(device, inputs)
    exact = operands.problem.is_exact_on_integers
    return inputs if inputs == "normal" or (inputs == "integers" and exact) else "other"


def _cpu_result(problem: Problem, inputs: Sequence[Array], host: HostSide | None) -> Array:
    """The plain loop's, if that was run to its end."""
    if host and host.loop and host.loop.finished:
        return host.loop.result
    if problem.precision.bound or isinstance(problem, VectorOp):
        with np.errstate(all="ignore"):
            return numpy_function(problem)(*inputs)
    a, b = inputs  # NumPy would take minutes over a large product of integers
    c = np.empty((len(a), b.shape[1]), np.int32)
    for rows, cols, part in wrapped_product(np, Product(a, b)):
        c[rows, cols] = part
    return c
