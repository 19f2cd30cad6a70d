"""Findings of the basics: typed products, vector operations, launch shapes and the CPU."""

import itertools
import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np

from gemm_ladder.core.describe.kernels import Kernel
from gemm_ladder.core.describe.launch_shapes import LaunchShape
from gemm_ladder.core.describe.shapes import Shape, by_work
from gemm_ladder.study.experiments.basics import CpuTiming, LaunchTiming
from gemm_ladder.study.experiments.sizes import ColdTiming
from gemm_ladder.study.grouping import grouped
from gemm_ladder.study.report.analysis.speed import rows_of, verdict
from gemm_ladder.study.report.results import CardInfo, Results
from gemm_ladder.study.results.rows import Status, Timing

LEADING_SHAPE = Shape(4096, 2048, 1024)  # that of the program which `basic` takes over
RIVALS = {"loop_seconds": "a plain loop", "numpy_seconds": "NumPy"}


@dataclass(frozen=True)
class Series:
    """The timed rows of one kernel and type on one card, smallest first."""

    card: CardInfo
    kernel: str
    typed: Kernel
    rows: list[Any]  # each with `shape`, and `rate` in its problem's unit

    @property
    def stale(self) -> bool:
        return any(row.stale for row in self.rows)

    def at(self, shape: Shape) -> Any:
        return next((row for row in self.rows if row.shape == shape), None)

    def dram_share(self, row: Any) -> float | None:
        """Of the specification. Data that fits in L2 need not come from DRAM at all."""
        l2_bytes = self.card.driver.l2_bytes if self.card.driver else math.inf
        if not self.typed.on_vectors or self.typed.problem(row.shape).bytes < 4 * l2_bytes:
            return None
        return float(row.rate / self.card.facts.dram_gbps)


@dataclass(frozen=True)
class Line:
    """One kernel and type, on every card that has it."""

    kernel: str
    typed: Kernel
    by_card: dict[str, Series]

    @property
    def shapes(self) -> list[Shape]:
        return sorted({row.shape for s in self.by_card.values() for row in s.rows}, key=by_work)

    @property
    def leading_shape(self) -> Shape:
        return LEADING_SHAPE if LEADING_SHAPE in self.shapes else self.shapes[-1]


@dataclass(frozen=True)
class Sweep(Series):
    own: LaunchShape | None  # the description's

    @property
    def best(self) -> Any:
        return max(self.rows, key=lambda row: row.rate)

    @property
    def worst(self) -> Any:
        return min(self.rows, key=lambda row: row.rate)

    @property
    def described(self) -> Any:
        return next((row for row in self.rows if self.launch(row) == self.own), None)

    @property
    def level_with_best(self) -> int:
        return sum(verdict(row.rate / self.best.rate) == "level" for row in self.rows)

    @staticmethod
    def launch(row: Any) -> LaunchShape:
        threads = int(row.threads_x), int(row.threads_y)
        return LaunchShape(*threads, int(row.blocks), bool(row.one_each))


class Duel(NamedTuple):
    """The GPU against one way of using the CPU, at the sizes which that finished."""

    speed_ups: dict[Shape, float]

    @property
    def largest(self) -> Shape:
        return list(self.speed_ups)[-1]

    @property
    def wins_from(self) -> Shape | None:
        """The size from which the GPU is faster at every larger one too."""
        downwards = reversed(self.speed_ups.items())
        won = list(itertools.takewhile(lambda pair: verdict(pair[1]) == "faster", downwards))
        return won[-1][0] if won else None

    @property
    def wins_everywhere(self) -> bool:
        return self.wins_from == next(iter(self.speed_ups))


@dataclass(frozen=True)
class Race(Series):
    def duel(self, rival: str, with_copies: bool) -> Duel:
        ours = "with_copies_seconds" if with_copies else "seconds"
        ratios = {row.shape: getattr(row, rival) / getattr(row, ours) for row in self.rows}
        return Duel({shape: ratio for shape, ratio in ratios.items() if not math.isnan(ratio)})

    @property
    def duels(self) -> list[Duel]:
        return [self.duel(*pair) for pair in itertools.product(RIVALS, (False, True))]


def findings(results: Results) -> dict[str, Any]:
    warm, cold = _lines(results, Timing), _lines(results, ColdTiming)
    found = races(results)
    gpus = [c.gpu for c in results.shown if any(c.gpu in line.by_card for line in warm + cold)]
    machines = ((race.card.title, r.processor, r.blas) for race in found for r in race.rows)
    return {
        "basics_kernels": results.basics,
        "basics_cards": [results.cards[gpu] for gpu in gpus],
        "basics_series": {gpu: [x.by_card[gpu] for x in warm if gpu in x.by_card] for gpu in gpus},
        "basics_lines": warm,
        "cold_basics_lines": cold,
        "launch_sweeps": sweeps(results),
        "cpu_races": found,
        "cpu_machines": list(dict.fromkeys(machines)),
    }


def sweeps(results: Results) -> list[Sweep]:
    found = []
    for each in series(results, LaunchTiming):
        kernel = results.basics.get(each.kernel) or results.on_ladders[each.kernel]
        own = LaunchShape.of(kernel) if kernel.description.takes_launch_shape else None
        rows = [row for row in each.rows if row.shape == each.rows[-1].shape]
        found.append(Sweep(each.card, each.kernel, each.typed, rows, own))
    return found


def races(results: Results) -> list[Race]:
    """Several kernels time the same problem on the CPU. It is given its best of those times."""
    found = list(series(results, CpuTiming))
    alike, work = defaultdict(list), attrgetter("gpu", "shape", "processor", "blas")
    for each in found:
        for row in each.rows:
            alike[each.typed.problem(row.shape), work(row)].append(row)

    def at_its_best(typed: Kernel, row: Any) -> Any:
        same = alike[typed.problem(row.shape), work(row)]
        times = {rival: [getattr(r, rival) for r in same] for rival in RIVALS}
        return row._replace(**{rival: np.fmin.reduce(seconds) for rival, seconds in times.items()})

    return [
        Race(s.card, s.kernel, s.typed, [at_its_best(s.typed, r) for r in s.rows]) for s in found
    ]


def series(results: Results, model: type[Timing]) -> Iterator[Series]:
    """By kernel, then type, then card. Any kernel may join one of the two experiments."""
    table = results.rows(model)
    table = table[table["status"] == Status.OK]
    kernels = results.basics | (results.on_ladders if model in (LaunchTiming, CpuTiming) else {})
    for name, kernel in kernels.items():
        for dtype in (precision.dtype for precision in kernel.description.precisions):
            ours = table[(table["kernel"] == name) & (table["dtype"] == dtype)]
            for gpu, frame in ours.groupby("gpu", sort=False):
                rows = rows_of(frame.assign(rate=frame["gbps" if kernel.on_vectors else "gflops"]))
                ordered = sorted(rows, key=lambda row: by_work(row.shape))
                yield Series(results.cards[str(gpu)], name, kernel.in_type(dtype), ordered)


def _lines(results: Results, model: type[Timing]) -> list[Line]:
    alike = grouped(series(results, model), lambda each: (each.kernel, each.typed.precision.dtype))
    return [Line(s[0].kernel, s[0].typed, {x.card.gpu: x for x in s}) for s in alike.values()]
