"""Searches on an open card, and has the best of the search race the defaults afresh.

The fastest of many quick trials is partly just the luckiest, so a trial never picks the winner.
"""

import time
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

from gemm_ladder.core.compile import nvcc
from gemm_ladder.core.describe.cards import Card
from gemm_ladder.core.describe.kernels import Kernel
from gemm_ladder.core.describe.shapes import Shape
from gemm_ladder.core.describe.tuning import Setting
from gemm_ladder.study.measure.benchmark import Benchmark, Columns
from gemm_ladder.study.measure.isolate import NoTimeError
from gemm_ladder.study.results.rows import Finalist, Status, Trial
from gemm_ladder.study.tune.prune import objection
from gemm_ladder.study.tune.search import fastest, next_batch, starting_points

SAME_CODE = "it gives the same code"
LEAST_GAIN = 1.01  # a smaller one is not worth leaving the defaults for


class Trying(NamedTuple):
    """Names the setting that is to blame if the process now fails."""

    shape: Shape
    setting: Setting | None


class Timed(NamedTuple):
    """The trial of one setting, or the final of several."""

    model: type[Trial | Finalist]
    shape: Shape
    columns: dict[Setting, Columns]
    failure: NoTimeError | None = None


class Ended(NamedTuple):
    shape: Shape
    complete: bool  # else time ran out


@dataclass
class Progress:
    """How far tuning has come at one shape."""

    rivals: list[Setting]  # the stored winners, of any card
    speeds: dict[Setting, float | None] = field(default_factory=dict)
    raced: set[Setting] = field(default_factory=set)  # in the last final

    def batch(self, kernel: Kernel, card: Card, shape: Shape) -> list[Setting]:
        rivals = [setting for setting in self.rivals if setting != Setting()]
        return next_batch(kernel, starting_points(kernel, card, shape) + rivals, self.speeds)

    @property
    def entrants(self) -> list[Setting]:
        """The defaults come first."""
        rivals = filter(self.speeds.get, self.rivals)
        return list(dict.fromkeys([Setting(), fastest(self.speeds) or Setting(), *rivals]))

    @property
    def needs_a_final(self) -> bool:
        return fastest(self.speeds) is not None and not self.raced >= set(self.entrants)


def pick_winner(entrants: Mapping[Setting, Columns]) -> Setting:
    """The defaults, unless another is clearly faster: its whole interval lies below theirs."""
    defaults = entrants[Setting()]
    best = min(entrants, key=lambda setting: entrants[setting]["seconds"])
    clear = entrants[best]["seconds_high"] < defaults["seconds_low"]
    worthwhile = entrants[best]["seconds"] * LEAST_GAIN <= defaults["seconds"]
    return best if clear and worthwhile else Setting()


@dataclass(frozen=True)
class Tuner:
    benchmark: Benchmark  # of the kernel as described
    kernel: Kernel
    card: Card
    compilers: int
    deadline: float  # by time.monotonic
    first_with: dict[bytes, Setting] = field(default_factory=dict)  # each build's machine code

    def tune(self, shapes: Mapping[Shape, Progress]) -> Iterator[Trying | Timed | Ended]:
        """However short the time, it makes one trial, and holds every final that is due."""
        late = False
        for shape, progress in shapes.items():
            for event in () if late else self._search(shape, progress):
                yield event
                if late := isinstance(event, Timed) and time.monotonic() > self.deadline:
                    break
            if progress.needs_a_final:
                yield from self._final(shape, progress.entrants)
            yield Ended(shape, complete=not progress.batch(self.kernel, self.card, shape))

    def _search(self, shape: Shape, progress: Progress) -> Iterator[Trying | Timed]:
        while batch := progress.batch(self.kernel, self.card, shape):
            for start in range(0, len(batch), self.compilers):
                settings = batch[start : start + self.compilers]
                # All compile before any is timed: a busy host could not keep the card fed.
                with ThreadPoolExecutor(self.compilers) as pool:
                    prune = partial(objection, self.kernel, sm=self.card.facts)
                    objections = list(pool.map(prune, settings))
                for setting, reason in zip(settings, objections, strict=True):
                    yield Trying(shape, setting)
                    trial = self._trial(shape, setting, reason)
                    progress.speeds[setting] = trial.columns[setting].get("vs_baseline")
                    yield trial

    def _trial(self, shape: Shape, setting: Setting, ruled_out_by: str) -> Timed:
        if reason := ruled_out_by or self._repeats(setting):
            return Timed(Trial, shape, {setting: {}}, NoTimeError(Status.UNSUPPORTED, reason))
        checker = self.benchmark.checker(self.kernel.with_setting(setting))
        (columns,) = self.benchmark.race(self.kernel.problem(shape), [checker], quick=True)
        return Timed(Trial, shape, {setting: columns})

    def _repeats(self, setting: Setting) -> str:
        """Between two builds of the same code, only noise could choose."""
        if not self.kernel.description.call:
            return ""
        for each in (setting,) if self.first_with else (Setting(), setting):
            built = nvcc.build(self.kernel.with_setting(each), self.card.facts.sm)
            first = self.first_with.setdefault(built.machine_code, each)
        return "" if first == setting else f"{SAME_CODE} as {str(first) or 'the defaults'}"

    def _final(self, shape: Shape, settings: list[Setting]) -> Iterator[Trying | Timed]:
        checkers = self.benchmark.contenders[:1]
        for setting in settings[1:]:
            yield Trying(shape, setting)
            checkers.append(self.benchmark.checker(self.kernel.with_setting(setting)))
            checkers[-1].check_contract()
        yield Trying(shape, None)
        raced = self.benchmark.race(self.kernel.problem(shape), checkers)
        winner = pick_winner(entrants := dict(zip(settings, raced, strict=True)))
        yield Timed(Finalist, shape, {s: entrants[s] | {"won": s == winner} for s in settings})
