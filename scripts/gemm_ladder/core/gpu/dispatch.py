"""From a kernel's name and a product to the code that runs it, each step taken once."""

import os
from collections.abc import Callable
from functools import cache, cached_property, lru_cache
from typing import Any

import cupy

from gemm_ladder.core.describe.cards import Card
from gemm_ladder.core.describe.kernels import Kernel, kernel_named, load_kernels, with_variants
from gemm_ladder.core.describe.learned import TABLE, card_in, folder_of, read_learned
from gemm_ladder.core.describe.problems import Operation
from gemm_ladder.core.describe.shapes import Shape
from gemm_ladder.core.describe.strided import Plan, StridedGemm
from gemm_ladder.core.errors import StudyError
from gemm_ladder.core.folders import find_study
from gemm_ladder.core.gpu.choice import choose, estimate_seconds
from gemm_ladder.core.gpu.driver import describe_card
from gemm_ladder.core.gpu.interface import Array, Multiply, NoCardError
from gemm_ladder.core.gpu.operands import on_aligned_copies
from gemm_ladder.core.gpu.program import load

MOST_PRODUCTS = 4096  # whose choices are remembered


class Choice:
    """The code for one product. Nothing is compiled until `plan` is asked for."""

    def __init__(self, dispatcher: "Dispatcher", gemm: StridedGemm) -> None:
        self._dispatcher, self._gemm = dispatcher, gemm
        self.kernel = choose(dispatcher.kernel, dispatcher.card, gemm)
        self.is_strided = self.kernel.takes_any_strides

    @cached_property
    def seconds(self) -> float | None:
        """The launcher's estimate of the GPU's time."""
        return estimate_seconds(self.kernel, self._dispatcher.card, self._gemm)

    @cached_property
    def plan(self) -> Plan | None:
        """None if the kernel takes only plain matrices. Its card must be the current one."""
        return self._dispatcher.plan(self.kernel, self._gemm) if self.is_strided else None


class Dispatcher:
    """A kernel in one type on one card. Code is loaded when a product first needs it."""

    def __init__(self, kernel: Kernel, card: Card) -> None:
        self.kernel, self.card = kernel, card
        self.loaded: Callable[[Kernel], Any] = cache(lambda chosen: load(chosen, card.facts))
        self.choice = lru_cache(MOST_PRODUCTS)(lambda gemm: Choice(self, gemm))
        self.plain = lru_cache(MOST_PRODUCTS)(self._prepare_plain)
        self._takes_any_strides = kernel.takes_any_strides

    def plan(self, chosen: Kernel, gemm: StridedGemm) -> Plan:
        plan: Plan = self.loaded(chosen)(gemm)
        return plan

    def plans(self, gemm: StridedGemm) -> Callable[[bool], Plan]:
        """By whether the matrices are aligned, which only a call's addresses tell."""
        chosen = self.choice(gemm).kernel
        return cache(lambda aligned: self.plan(chosen, gemm._replace(aligned=aligned)))

    def multiply(self, a: Array, b: Array, c: Array, alpha: float, beta: float) -> None:
        """A `Multiply`."""
        self.plain(c.shape, a.shape[1])(a, b, c, alpha, beta)

    def start_strided(
        self, gemm: StridedGemm, a: int, b: int, c: int, alpha: float, beta: float
    ) -> bool:
        """A `StartStrided`."""
        plan = self._takes_any_strides and self.choice(gemm).plan
        if plan:
            _start(plan, a, b, c, alpha, beta)
        return bool(plan)

    def on_vectors(self, *arrays: Array) -> None:
        self.loaded(self.kernel)(*arrays)

    def _prepare_plain(self, c_shape: tuple[int, ...], k: int) -> Multiply:
        if refusal := self.kernel.refusal(shape := Shape(c_shape[0], c_shape[1], k)):
            sides = "x".join(map(str, shape))
            raise ValueError(f"{self.kernel.name} {refusal}, and the product is {sides}")
        gemm = StridedGemm.without_gaps(shape)
        chosen, plan = self.choice(gemm).kernel, self.plans(gemm)

        def by_plan(a: Array, b: Array, c: Array, alpha: float, beta: float) -> None:
            a, b, c = a.data.ptr, b.data.ptr, c.data.ptr
            _start(plan(not (a | b | c) % 16), a, b, c, alpha, beta)

        multiply = by_plan if chosen.description.strided else self.loaded(chosen)
        return on_aligned_copies(multiply) if chosen.description.multiple_of else multiply


def _start(plan: Plan, a: int, b: int, c: int, alpha: float, beta: float) -> None:
    size, start = plan
    workspace = cupy.cuda.alloc(size) if size else None
    workspace_at = 0 if workspace is None else workspace.ptr
    start(cupy.cuda.get_current_stream().ptr, a, b, c, c, workspace_at, alpha, beta)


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
    described = kernel_named(name, with_variants(load_kernels(study)))
    if described.operation != operation:
        raise StudyError(f"{name} computes {described.operation}, not {operation}.")
    described.in_type(dtype)

    @cache
    def on_device(device: int) -> Dispatcher:
        card = card_in(study, describe_card(device))
        learned = read_learned(study.results / folder_of(study, card.facts) / TABLE)
        tuned = with_variants(learned.inform(learned.tuned(load_kernels(study))))
        return Dispatcher(tuned[name].in_type(dtype), card)

    return on_device


def current_device() -> int:
    """It also gives a new thread its context, which the driver's own launches do not."""
    try:
        device: int = cupy.cuda.runtime.getDevice()
        if not cupy.cuda.driver.ctxGetCurrent():
            cupy.cuda.runtime.setDevice(device)
        return device
    except cupy.cuda.runtime.CUDARuntimeError as error:
        describe_card(0)  # says why, if it can
        raise NoCardError(str(error)) from None
