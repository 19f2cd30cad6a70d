"""From tensors to a launch. What their sizes and strides decide is worked out once."""

import math
from functools import cached_property, partial

import torch
from torch import Tensor

from gemm_ladder.core.describe.shapes import Shape
from gemm_ladder.core.describe.strided import Plan, StridedGemm, Strides
from gemm_ladder.torch import cuda
from gemm_ladder.torch.choices import Choice
from gemm_ladder.torch.pieces import frugal

CONTIGUOUS = torch.contiguous_format


def strides_of(tensor: Tensor) -> Strides:
    """Of a matrix or a stack of them."""
    return Strides(tensor.stride(0) if tensor.shape[:-2].numel() > 1 else 0, *tensor.stride()[-2:])


class Route:
    """C = alpha A B + beta C0, for all tensors that lie as these do.

    A and B are both matrices, or both stacks. C0, if any, has the result's shape. C, if given, is
    row-major. What no launcher can read in place is copied, as it is for cuBLAS.
    """

    def __init__(
        self, a: Tensor, b: Tensor, c: Tensor | None, c0: Tensor | None, aligned: bool
    ) -> None:
        self.c_shape = (*a.shape[:-1], b.shape[-1])
        *stack, m, n = self.c_shape
        k = a.shape[-1]
        plain = StridedGemm.without_gaps(Shape(m, n, k), math.prod(stack))
        of_a, of_b = strides_of(a).for_matrix(m, k), strides_of(b).for_matrix(k, n)
        of_c = plain.c if c is None else strides_of(c).for_matrix(m, n)
        assert of_c
        of_c0 = of_c if c0 is None else strides_of(c0)
        self._copies_a, self._copies_b = not of_a, not of_b
        self._copies_c0 = of_c0.col != 1
        self.gemm = plain._replace(
            a=of_a or plain.a,
            b=of_b or plain.b,
            c=of_c,
            c0=of_c if self._copies_c0 else of_c0,
            aligned=aligned,
        ).folded()
        self.device, self._dtype = a.get_device(), a.dtype
        self._choose = partial(Choice, str(a.dtype).removeprefix("torch."), self.device)
        self.choice = self._choose(self.gemm)

    @cached_property
    def plan(self) -> Plan | None:
        """Compiles and loads the code. None for a kernel that takes no strides."""
        with cuda.on_device(self.device):
            cuda.is_current(self.device)
            if self._dtype is not torch.float32:  # a half type would be rounded once a piece
                return self.choice.plan
            return frugal(self.gemm, self._choose, cuda.describe(self.device).dram_gbps)

    def run(
        self, a: Tensor, b: Tensor, c: Tensor | None, c0: Tensor | None, alpha: float, beta: float
    ) -> Tensor:
        """If memory runs out, nothing has been written."""
        assert self.plan
        if not cuda.is_current(self.device):
            with cuda.on_device(self.device):
                return self.run(a, b, c, c0, alpha, beta)
        size, start = self.plan
        if c is None:
            c = a.new_empty(self.c_shape)
        if self._copies_a:
            a = a.clone(memory_format=CONTIGUOUS)
        if self._copies_b:
            b = b.clone(memory_format=CONTIGUOUS)
        # The allocator hands a freed block only to later work on this stream, or of this graph.
        workspace = a.new_empty(size, dtype=torch.uint8) if size else c
        if c0 is None:
            c0 = c
        elif self._copies_c0:
            c0 = c.copy_(c0)
        start(
            cuda.current_stream(self.device),
            *(a.data_ptr(), b.data_ptr(), c.data_ptr(), c0.data_ptr(), workspace.data_ptr()),
            *(alpha, beta),
        )
        return c
