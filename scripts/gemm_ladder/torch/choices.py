"""Which kernel runs a product. Choosing takes far longer than a call, so like products share it."""

from functools import cached_property
from typing import Any

from gemm_ladder.core.describe.kernels import cdiv
from gemm_ladder.core.describe.shapes import Shape
from gemm_ladder.core.describe.strided import Plan, StridedGemm
from gemm_ladder.torch import cuda

LEADING_BITS = 5  # of a side, so that it grows by at most 1/16


class Choice:
    """Nothing is compiled until `plan` is asked for."""

    def __init__(self, dtype: str, device: int, gemm: StridedGemm) -> None:
        self._dispatcher, self._gemm = cuda.dispatcher(dtype, device), gemm
        like = self._dispatcher.choice(rounded_up(gemm))
        self.kernel, self.seconds = like.kernel, like.seconds

    @cached_property
    def plan(self) -> Plan | None:
        """None for a kernel that takes no strides. Its card must be the current one."""
        if not self.kernel.takes_any_strides:
            return None
        return self._dispatcher.plan(self.kernel, self._gemm)


def rounded_up(gemm: StridedGemm) -> StridedGemm:
    """With the same layout and broadcasting, and with rows that are as aligned as they were."""

    def up(side: int) -> int:
        step = 1 << max(side.bit_length() - LEADING_BITS, 0)
        return cdiv(side, step) * step

    layout: Any = "".join("nt"[each.is_transposed] for each in (gemm.a, gemm.b))
    like = StridedGemm.without_gaps(Shape(*map(up, gemm.shape)), up(gemm.batch), layout)
    return like._replace(
        a=like.a._replace(batch=like.a.batch if gemm.a.batch else 0),
        b=like.b._replace(batch=like.b.batch if gemm.b.batch else 0),
        aligned=gemm.aligned and not any(s.leading % 4 for s in (gemm.a, gemm.b, gemm.c)),
    )
