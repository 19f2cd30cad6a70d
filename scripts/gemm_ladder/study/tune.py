"""The search for a kernel's best parameters on a card.

What to try next follows from the trials so far alone, so a search resumes from its rows.
"""

import itertools
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from typing import Any

from gemm_ladder.core.compile import nvcc
from gemm_ladder.core.describe.cards import Card
from gemm_ladder.core.describe.kernel import Setting
from gemm_ladder.core.describe.kernels import Kernel
from gemm_ladder.core.describe.shapes import Shape
from gemm_ladder.core.describe.strided import StridedGemm
from gemm_ladder.core.errors import StudyError, UnsupportedError
from gemm_ladder.core.gpu.choice import estimate_seconds
from gemm_ladder.study.describe.settings import Method
from gemm_ladder.study.gpu.resources import compile_resources
from gemm_ladder.study.measure.benchmark import Benchmark, Columns
from gemm_ladder.study.measure.isolate import Worker
from gemm_ladder.study.results.rows import Status

# Parameters depend on each other, so that a good change is often two at once.
MOST_CHANGES_AT_ONCE = 2
# A configuration whose estimate is this many times the best one's is not tried.
HOPELESS = 1.5
LEAST_GAIN = 1.01  # a smaller one is not worth leaving the defaults for

Speeds = Mapping[Setting, float | None]  # over the baseline's; None if it got no time

SAME_CODE = "it gives the same code"


def starting_points(kernel: Kernel, card: Card, shape: Shape) -> list[Setting]:
    if not kernel.configurations:
        return [Setting()]
    estimates = {
        name: estimate_seconds(each, card, StridedGemm.without_gaps(shape)) or 0.0
        for name, each in kernel.configurations.items()
    }
    limit = HOPELESS * min(estimates.values())
    return [Setting(name) for name in estimates if estimates[name] <= limit]


def next_batch(kernel: Kernel, starts: list[Setting], speeds: Speeds) -> list[Setting]:
    """The untried settings nearest to the best. There are none once the search is over."""
    if untried := [setting for setting in starts if setting not in speeds]:
        return untried
    if (best := fastest(speeds)) is None:
        return []
    for distance in range(1, MOST_CHANGES_AT_ONCE + 1):
        if untried := [s for s in _neighbours(kernel, best, distance) if s not in speeds]:
            return untried
    return []


def fastest(speeds: Speeds) -> Setting | None:
    timed = {setting: speed for setting, speed in speeds.items() if speed}
    return max(timed, key=timed.__getitem__, default=None)


def pick_winner(entrants: Mapping[Setting, Any]) -> Setting:
    """The defaults, unless another is clearly faster: its whole interval lies below theirs."""
    defaults = entrants[Setting()]
    best = min(entrants, key=lambda setting: entrants[setting]["seconds"])
    clear = entrants[best]["seconds_high"] < defaults["seconds_low"]
    worthwhile = entrants[best]["seconds"] * LEAST_GAIN <= defaults["seconds"]
    return best if clear and worthwhile else Setting()


def _neighbours(kernel: Kernel, centre: Setting, distance: int) -> Iterator[Setting]:
    described = kernel.with_setting(Setting(centre.configuration)).description.parameters
    current = described | dict(centre.changes)
    others = {
        name: [
            value for value in dict.fromkeys((*values, described[name])) if value != current[name]
        ]
        for name, values in kernel.description.tuning.items()
    }
    for names in itertools.combinations(others, distance):
        for values in itertools.product(*(others[name] for name in names)):
            parameters = current | dict(zip(names, values, strict=True))
            yield Setting(
                centre.configuration, tuple(sorted(parameters.items() - described.items()))
            )


class Tuner:
    """The steps that need the card or the compiler. The public ones run in the worker's process."""

    def __init__(self, card: Worker, kernel: Kernel, baseline: Kernel, method: Method) -> None:
        self._card, self._kernel, self._objection = card, kernel, cache(self._find_objection)
        self._benchmark = cache(lambda: Benchmark(card.device, kernel, baseline, method, card.log))
        self._first_with: dict[bytes, Setting] = {}  # each build's machine code
        self.is_ready = card.remote(lambda: bool(self._benchmark()))
        self.next_batch = card.remote(self._next_batch)
        self.compile_all, self.trial = card.remote(self._compile_all), card.remote(self._trial)
        self.check, self.race = card.remote(self._check), card.remote(self._race)

    def _next_batch(self, shape: Shape, rivals: list[Setting], speeds: Speeds) -> list[Setting]:
        starts = starting_points(self._kernel, self._benchmark().card, shape)
        return next_batch(self._kernel, list(dict.fromkeys(starts + rivals)), speeds)

    def _compile_all(self, settings: list[Setting]) -> None:
        """Before any is timed: a busy host could not keep the card fed."""
        with ThreadPoolExecutor(len(settings)) as pool:
            list(pool.map(self._objection, settings))

    def _trial(self, shape: Shape, setting: Setting) -> Columns:
        if reason := self._objection(setting) or self._repeats(setting):
            raise UnsupportedError(reason)
        return self._race(shape, [setting], quick=True)[0]

    def _check(self, _: Shape, setting: Setting) -> bool:
        self._benchmark().checker(self._kernel.with_setting(setting)).check_contract()
        return True

    def _race(self, shape: Shape, settings: list[Setting], quick: bool = False) -> list[Columns]:
        kernels = list(map(self._kernel.with_setting, settings))
        return self._benchmark().race(self._kernel.problem(shape), kernels, quick)

    def _find_objection(self, setting: Setting) -> str:
        """Why, by the compiler alone, a setting is not worth the card's time. Empty if it is."""
        kernel, candidate = self._kernel, self._kernel.with_setting(setting)
        resources = partial(compile_resources, sm=self._card.device.facts)
        try:
            candidate.check_expressions()
        except StudyError as error:
            return str(error)
        if candidate.refusal(kernel.multiples):
            return "it would take fewer shapes than the kernel as described"
        rows = resources(candidate)[0] if candidate.is_compiled else []
        if rows and rows[0].status != Status.OK:
            return rows[0].detail
        if spilled := sum(row.spill_bytes or 0 for row in rows):
            described, _ = resources(kernel.with_setting(Setting(setting.configuration)))
            if spilled > sum(row.spill_bytes or 0 for row in described):
                return f"it spills {spilled} bytes of registers"
        return ""

    def _repeats(self, setting: Setting) -> str:
        """Between two builds of the same code, only noise could choose."""
        if not self._kernel.description.call:
            return ""
        for each in (setting,) if self._first_with else (Setting(), setting):
            built = nvcc.build(self._kernel.with_setting(each), self._card.device.facts.sm)
            first = self._first_with.setdefault(built.machine_code, each)
        return "" if first == setting else f"{SAME_CODE} as {str(first) or 'the defaults'}"
