"""Compiles side by side what a program's first step will need. No result depends on it."""

from contextlib import suppress
from itertools import compress

from gemm_ladder.core.describe.shapes import Shape
from gemm_ladder.core.gpu.choice import choose
from gemm_ladder.core.gpu.rehearsal import rehearsal_of
from gemm_ladder.core.gpu.routes import Route

FIRST_ROUTES = 32  # later ones mostly find their code compiled, and would only be planned twice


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
                rehearsal_of(kernel, dispatcher.card.facts)(each)
