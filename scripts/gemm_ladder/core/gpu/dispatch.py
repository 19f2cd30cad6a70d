"""From a kernel's name and a GEMM to the code that runs it, each step taken once."""

import os
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cache, lru_cache
from typing import Any

from gemm_ladder.core.describe.cards import Card
from gemm_ladder.core.describe.kernel import Kernel
from gemm_ladder.core.describe.kernels import AUTO, kernel_named, load_kernels, with_variants
from gemm_ladder.core.describe.learned import TABLE, card_in, folder_of, proven_on, read_learned
from gemm_ladder.core.describe.shapes import Operation
from gemm_ladder.core.describe.strided import Plan, StridedGemm
from gemm_ladder.core.errors import StudyError
from gemm_ladder.core.folders import find_study
from gemm_ladder.core.gpu import driver
from gemm_ladder.core.gpu.choice import choose, estimate_seconds
from gemm_ladder.core.gpu.program import load


class Dispatcher:
    """A kernel in one type on one card. Code is loaded when a GEMM first needs it."""

    def __init__(self, kernel: Kernel, card: Card, untested: Iterable[Kernel] = ()) -> None:
        self.kernel, self.card = kernel, card
        self.untested = {each.name: each for each in untested}  # that must pass the self-test
        self.loaded: Callable[[Kernel], Any] = cache(lambda chosen: load(chosen, card.facts))
        self.seconds = lru_cache(4096)(lambda chosen, gemm: estimate_seconds(chosen, card, gemm))
        self.routes: dict[object, Any] = {}  # routes.py keeps them here

    def choose(self, gemm: StridedGemm, may_wait: bool = False) -> Kernel:
        """Unless it may wait for the card, a kernel that has had no self-test yet will do."""
        chosen = choose(self.kernel, self.card, gemm, self.seconds)
        if kernel := self.untested.get(chosen.name):
            from gemm_ladder.core.gpu.self_test import passes

            if (verdict := passes(kernel, self.card, self.plan, may_wait)) is False:
                self.kernel = replace(self.kernel, failed=self.kernel.failed | {kernel.name})
            if verdict is not None:
                self.untested.pop(kernel.name, None)
                return self.choose(gemm, may_wait)
        return chosen

    def plan(self, chosen: Kernel, gemm: StridedGemm) -> Plan:
        described = chosen.description
        if described.strided or not (described.launcher or described.as_written):
            plan: Plan = self.loaded(chosen)(gemm)
            return plan
        streams = driver.needing_cupy("gemm_ladder.core.gpu.streams")
        return Plan(0, streams.on_arrays(self.loaded(chosen), chosen.precision.dtype, gemm.shape))


def dispatchers(
    name: str, dtype: str, operation: Operation = "matmul"
) -> Callable[[int], Dispatcher]:
    """By device: the kernel of the study that the directory is in, as tuned and timed there."""
    return _dispatchers(name, dtype, operation, os.getcwd())  # noqa: PTH109 (a Path costs a launch)


@cache
def _dispatchers(
    name: str, dtype: str, operation: Operation, working_directory: str
) -> Callable[[int], Dispatcher]:
    study = find_study()
    kernels = load_kernels(study, vet=False)
    described = kernel_named(name, with_variants(kernels))
    if described.operation != operation:
        raise StudyError(f"{name} computes {described.operation}, not {operation}.")
    described.in_type(dtype)

    @cache
    def on_device(device: int) -> Dispatcher:
        facts = driver.describe_card(device)
        learned = read_learned(study.results / folder_of(study, facts) / TABLE)
        kernel = with_variants(learned.inform(learned.tuned(kernels)))[name].in_type(dtype)
        untested = []
        if name == AUTO:
            proven, ours = proven_on(study, facts), kernel.offered or [kernel]
            untested = [k for k in ours if k.is_compiled and (k.name, dtype) not in proven]
        return Dispatcher(kernel, card_in(study, facts), untested)

    return on_device
