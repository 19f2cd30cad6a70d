"""Compiles side by side, and without a card, what a kernel will launch for a GEMM."""

import os
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache, cached_property
from typing import Any

from gemm_ladder.core.compile.nvrtc import compile_kernel
from gemm_ladder.core.describe.cards import DriverFacts
from gemm_ladder.core.describe.kernels import Kernel
from gemm_ladder.core.describe.strided import StridedGemm
from gemm_ladder.core.gpu.launches import Launch
from gemm_ladder.core.gpu.program import Program

_compilers = ThreadPoolExecutor(os.cpu_count())
builds: list[Future[Any]] = []  # each leaves its code in the compiler's cache


class _Rehearsal(Program):
    """Its plans cannot be started. Making one begins to compile what it would launch."""

    @cached_property
    def _compiled(self) -> Any:
        builds.append(build := _compilers.submit(compile_kernel, self.kernel, self.card.sm))
        return build

    def _load_entry(self, name: str) -> Launch:
        assert self._compiled
        return Launch(name, 0, (), (), 0, False, None)


@cache
def rehearsal_of(kernel: Kernel, card: DriverFacts) -> Callable[[StridedGemm], object]:
    """Only a strided launcher asks for other builds than the kernel's own."""
    program = _Rehearsal(kernel, card)
    return program.prepare() if kernel.description.strided else lambda _: program._compiled
