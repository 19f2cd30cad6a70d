"""What a job does for its kernel before its turn on the card, so as not to hold that idle."""

import os
from collections.abc import Iterable, Sequence
from contextlib import closing, suppress
from functools import cache
from typing import Any

from gemm_ladder.core.compile.nvrtc import compile_kernel
from gemm_ladder.core.describe.backends import NVRTC
from gemm_ladder.core.describe.cards import Card
from gemm_ladder.core.describe.kernels import Kernel
from gemm_ladder.core.describe.problems import Gemm, Problem
from gemm_ladder.core.describe.strided import StridedGemm
from gemm_ladder.core.gpu.choice import choose
from gemm_ladder.core.gpu.program import Rehearsal
from gemm_ladder.study import gpu
from gemm_ladder.study.check.cases import contract_cases
from gemm_ladder.study.check.identities import identities, shapes_for
from gemm_ladder.study.grouping import grouped
from gemm_ladder.study.measure.benchmark import PILOT
from gemm_ladder.study.measure.isolate import Send, Worker


def get_ready(kernel: Kernel, card: Card, problems: Sequence[Problem], patience: float) -> None:
    """Makes the checks' inputs, which a fork inherits, and compiles all that will be called."""
    with suppress(Exception):  # it will fail again on the card, and get its row there
        gpu.load_libraries()
    products = {}
    gemms = (problem for problem in problems if isinstance(problem, Gemm))
    for dtype, alike in grouped(gemms, lambda problem: problem.dtype).items():
        typed = kernel.in_type(dtype)
        if typed.runs_on(card.facts.sm) and not typed.description.as_written:
            cases = contract_cases(typed.multiples, typed.precision)
            alike += [Gemm(case.product.shape) for case in cases]
            alike += [each.problem for shape in shapes_for(typed) for each in identities(shape)]
            products[typed] = [*alike, Gemm(PILOT.rounded_up(typed.multiples))]

    def compile_all() -> None:
        os.environ["CUDA_VISIBLE_DEVICES"] = ""  # whatever a launcher may try
        for typed, gemms in products.items():
            rehearse(typed, card, [each.strided for each in gemms], worker.log)

    with suppress(Exception), closing(Worker(patience)) as worker:
        worker.remote(compile_all)()


def rehearse(kernel: Kernel, card: Card, gemms: Iterable[StridedGemm], alive: Send) -> None:
    """Leaves the code in the compiler's cache, with the builds that a launcher asks for."""

    @cache
    def planner(chosen: Kernel) -> Any:
        if chosen.description.strided:
            return Rehearsal(chosen, card.facts).prepare()
        compile_kernel(chosen, card.facts.sm)
        return lambda _: None

    for gemm in gemms:
        if not kernel.refusal(gemm.shape):
            if (chosen := choose(kernel, card, gemm)).backend == NVRTC:
                planner(chosen)(gemm)
            alive()
