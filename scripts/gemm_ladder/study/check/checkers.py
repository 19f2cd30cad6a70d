"""Which checks a kernel gets."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from gemm_ladder.core.describe.kernels import BASELINE, Kernel
from gemm_ladder.core.gpu.interface import Compute
from gemm_ladder.study.check.cases import INF_AND_NAN
from gemm_ladder.study.check.causes import likely_cause
from gemm_ladder.study.check.checker import Checker
from gemm_ladder.study.check.identities import shapes_for
from gemm_ladder.study.check.operation import OTHER_STREAM, OperationChecker
from gemm_ladder.study.check.vectors import VectorChecker
from gemm_ladder.study.gpu.interface import Device


def strict_checker(
    device: Device, kernel: Kernel, compute: Compute, log: Callable[..., None]
) -> OperationChecker:
    """For any code that does the kernel's operation in its type."""
    if kernel.on_vectors:
        return VectorChecker(device, compute, log, kernel.precision, operation=kernel.operation)
    return Checker(device, compute, log, kernel.precision)


def checker_for(device: Device, kernel: Kernel, log: Callable[..., None]) -> OperationChecker:
    described = kernel.description
    compute = device.as_written(kernel) if described.as_written else device.multiplier(kernel)
    checker = strict_checker(device, kernel, compute, log)
    if isinstance(checker, Checker):
        checker = replace(checker, inexact=described.inexact, multiples=kernel.multiples)
        if described.as_written:  # a corner case may crash it: measure/corners.py tries those
            cause = partial(likely_cause, device, kernel)
            return replace(checker, zeroes_c=True, cause=cause, has_contract=False)
        checker = replace(checker, identity_shapes=shapes_for(kernel))
    names = {each.name for each in kernel.offered or [kernel] if each.runs_on(device.facts.sm)}
    if kernel.precision.is_complex and names == {BASELINE}:
        return replace(checker, may_fail=(INF_AND_NAN,))  # (1 + 0i) (Inf + Inf i) is NaN
    is_for_auto = described.auto or described.auto_for or kernel.offered
    return replace(checker, may_fail=() if is_for_auto else (OTHER_STREAM,))
