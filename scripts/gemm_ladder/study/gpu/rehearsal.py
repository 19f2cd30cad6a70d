"""Compiles what some products will need, with no card: a launcher may ask for builds of its own."""

from collections.abc import Callable, Iterable
from functools import cache

from gemm_ladder.core.compile.nvrtc import compile_kernel
from gemm_ladder.core.describe.backends import NVRTC
from gemm_ladder.core.describe.cards import Card
from gemm_ladder.core.describe.kernels import Kernel
from gemm_ladder.core.describe.strided import StridedGemm
from gemm_ladder.core.gpu.choice import choose
from gemm_ladder.core.gpu.launches import Launch
from gemm_ladder.core.gpu.program import Program


class _Unloaded(Program):
    """Its plans can be made, but not started."""

    def _load_entry(self, name: str) -> Launch:
        compile_kernel(self.kernel, self.card.sm)
        return Launch(name, 0, (), *self.kernel.launch(name), False, None)


def rehearse(
    kernel: Kernel, card: Card, products: Iterable[StridedGemm], alive: Callable[[], None]
) -> None:
    """Leaves the code in the compiler's cache."""

    @cache
    def planner(chosen: Kernel) -> Callable[[StridedGemm], object]:
        if chosen.description.strided:
            plan: Callable[[StridedGemm], object] = _Unloaded(chosen, card.facts).prepare()
            return plan
        compile_kernel(chosen, card.facts.sm)
        return lambda _: None

    for gemm in products:
        if not kernel.refusal(gemm.shape):
            if (chosen := choose(kernel, card, gemm)).backend == NVRTC:
                planner(chosen)(gemm)
            alive()
