"""The route to a kernel that takes one product, row-major without gaps, and perhaps aligned."""

import itertools
from functools import cached_property
from typing import Any

from gemm_ladder.core.describe.strided import Plan
from gemm_ladder.core.gpu.driver import relaxed_capture
from gemm_ladder.core.gpu.interface import Array
from gemm_ladder.core.gpu.routes import Route, multiply
from gemm_ladder.core.gpu.strides import Sizes, describe


class PlainRoute(Route):
    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        _, self.gemm, self.swapped, self.copies = describe(self.layouts, self.unit, plain=True)
        if refusal := self.kernel.refusal(self.gemm.shape):
            sides = "x".join(map(str, self.gemm.shape))
            raise ValueError(f"{self.kernel.name} {refusal}, and the product is {sides}")
        described = self.kernel.description
        if not self.gemm.aligned and (described.multiple_of or described.as_written):
            self.copies |= {"a": self.layouts.a[0], "b": self.layouts.b[0], "c": self.shape}
            self.gemm = self.gemm._replace(aligned=True)

    @cached_property
    def plan(self) -> Plan:
        """For one matrix of a stack."""
        one = self.gemm.without_gaps(self.gemm.shape)._replace(aligned=self.gemm.aligned)
        with relaxed_capture():
            return self.dispatcher.plan(self.kernel, one)

    def run(
        self, stream: int, a: Array, b: Array, out: Array, c0: Array, alpha: complex, beta: complex
    ) -> Array:
        if self.gemm.batch == 1:
            return super().run(stream, a, b, out, c0, alpha, beta)
        c = self.library.empty(a, self.shape) if out is None else out
        if beta and c0 is not None:
            c[...] = c0
        for index in itertools.product(*map(range, self.shape[: max(a.ndim, b.ndim) - 2])):
            operands = _matrix(a, index), _matrix(b, index), c[index]
            multiply(self.library, self.dispatcher, stream, *operands, alpha, beta)
        return c


def _matrix(stack: Array, index: Sizes) -> Array:
    """Of a stack that broadcasts to one which has that index."""
    pairs = zip(index[::-1], stack.shape[:-2][::-1], strict=False)
    return stack[tuple(at if size > 1 else 0 for at, size in pairs)[::-1]]
