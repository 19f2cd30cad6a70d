"""Compiles side by side what a program's first step will need. No result depends on it."""

import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache, cached_property
from itertools import compress
from typing import Any

from gemm_ladder.core.compile.nvrtc import compile_kernel
from gemm_ladder.core.describe.cards import DriverFacts
from gemm_ladder.core.describe.kernels import Kernel
from gemm_ladder.core.describe.shapes import Shape
from gemm_ladder.core.gpu.choice import choose
from gemm_ladder.core.gpu.program import Rehearsal
from gemm_ladder.core.gpu.routes import Route

FIRST_ROUTES = 32  # later ones mostly find their code compiled, and would only be planned twice

_compilers = ThreadPoolExecutor(os.cpu_count())


class _WithoutWaiting(Rehearsal):
    @cached_property
    def _compiled(self) -> Any:
        return _compilers.submit(compile_kernel, self.kernel, self.card.sm)


def compile_ahead(route: Route, of_a: bool, of_b: bool) -> None:
    """The route's launches, and those of the gradients that autograd will ask for."""
    dispatcher, gemm, (m, n, k) = route.dispatcher, route.gemm, route.gemm.shape
    if len(dispatcher.routes) > FIRST_ROUTES or "plan" in vars(route):
        return
    is_layer = gemm.b.is_transposed  # whose weights' gradient is computed transposed too
    to_a = gemm.without_gaps(Shape(m, k, n), gemm.batch, "nn" if is_layer else "nt")
    to_b = gemm.without_gaps(Shape(n, k, m) if is_layer else Shape(k, n, m), gemm.batch, "tn")
    for each in compress((gemm, to_a, to_b), (True, of_a, of_b)):
        with suppress(ValueError, RuntimeError):  # the call that needs it will say so
            kernel = choose(dispatcher.kernel, dispatcher.card, each, dispatcher.seconds)
            if kernel.launcher_path and kernel.is_compiled and kernel.takes_any_strides:
                _planner(kernel, dispatcher.card.facts)(each)


@cache
def _planner(kernel: Kernel, card: DriverFacts) -> Any:
    return _WithoutWaiting(kernel, card).prepare()
