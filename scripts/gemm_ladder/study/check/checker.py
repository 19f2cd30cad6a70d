"""The checks of a GEMM, and which checks a kernel gets."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

from gemm_ladder.core.describe.kernels import BASELINE, Kernel
from gemm_ladder.core.describe.problems import Gemm
from gemm_ladder.core.describe.shapes import Shape
from gemm_ladder.core.gpu.interface import Array, Compute
from gemm_ladder.study.check.accuracy import HOST, Product, compare_product
from gemm_ladder.study.check.buffers import Operands
from gemm_ladder.study.check.cases import ALIGNED_ROWS, ANY_SIZE, INF_AND_NAN, Case, contract_cases
from gemm_ladder.study.check.causes import likely_cause
from gemm_ladder.study.check.comparison import Comparison, Values, WrongResultError
from gemm_ladder.study.check.identities import identities, shapes_for
from gemm_ladder.study.check.operation import OTHER_STREAM, OperationChecker
from gemm_ladder.study.check.vectors import VectorChecker
from gemm_ladder.study.gpu.interface import Device


@dataclass(frozen=True, kw_only=True)
class Checker(OperationChecker):
    inexact: bool = False  # it is held to a wider bound, and always shown with its error
    multiples: Shape = ANY_SIZE
    has_contract: bool = True
    identity_shapes: Sequence[Shape] = ()  # at which it is held to clauses 5 to 7

    def queue(self, *arrays: Array) -> Array | None:
        return self.compute(*arrays, 1.0, 0.0)

    def check_contract(self) -> list[str]:
        if not self.has_contract:
            return []
        failed = []
        for case in contract_cases(self.multiples, self.precision):
            try:
                if case.values != "other" or not self.inexact:
                    self.check_case(case)
            except WrongResultError:
                if case.name not in self.may_fail:
                    raise
                failed.append(case.name)
        for shape in self.identity_shapes:
            self.check_identities(shape)
        return failed + self.check_stream_order(self._gemm(ALIGNED_ROWS))

    def check_case(self, case: Case) -> None:
        product, problem = case.product, self._gemm(case.product.shape)
        operands = Operands.allocate(self.device, problem, [case.offset] * 3)
        self.clear(operands)
        operands.load(self.device, product[:3])

        def multiply(*matrices: Array) -> Array | None:
            return self.compute(*matrices, product.alpha, product.beta)

        with self.blaming(case.name, problem):
            operands.run(self.device, multiply)
            c = self.device.to_host(operands.result.array)
            comparison = compare_product(HOST, product, c, case.values, self.inexact, self.log)
            self.judge(case.name, operands, comparison)

    def check_identities(self, shape: Shape) -> None:
        for identity in identities(shape):
            operands = Operands.allocate(self.device, identity.problem)
            operands.load(self.device, (identity.a, identity.b)[: len(operands.inputs)])
            self.check_loaded(operands, identity.name)  # zeros too are symmetric, and equal
            with self.blaming(f"the bits of {identity.name}", identity.problem):
                identity.require(self.device.to_host(operands.result.array))

    def check_shape(self, operands: Operands) -> float:
        # With a long K the rounding bound is wider than a product, so only integers show one lost.
        if operands.problem.is_exact_on_integers:
            operands.fill(self.device, "integers")
            self.check_loaded(operands, "integers", "integers")
        if not self.precision.bound:
            return 0.0
        operands.fill(self.device)
        return self.check_loaded(operands, "normal values", "normal")

    def compare(self, operands: Operands, values: Values = "other") -> Comparison:
        a, b, c = operands.arrays
        return compare_product(self.device, Product(a, b), c, values, self.inexact, self.log)

    def _gemm(self, shape: Shape) -> Gemm:
        return Gemm(shape.rounded_up(self.multiples), dtype=self.precision.dtype)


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
