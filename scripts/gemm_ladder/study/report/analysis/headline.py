"""The headline: the leading card's best figure, beside every figure that qualifies it."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple
from urllib.parse import quote, urlencode

from gemm_ladder.core.describe.kernels import AUTO, BASELINE
from gemm_ladder.study.experiments.inputs import NORMAL, FamilyTiming, OperandsTiming
from gemm_ladder.study.experiments.limits import PowerTiming, SustainedTiming
from gemm_ladder.study.experiments.sizes import RandomTiming, ThinTiming
from gemm_ladder.study.experiments.strided import BatchTiming, LayoutTiming
from gemm_ladder.study.experiments.training import Training
from gemm_ladder.study.report.analysis.dispatchers import Sweep, sweeps_of
from gemm_ladder.study.report.analysis.halves import Halves
from gemm_ladder.study.report.analysis.power import under_load
from gemm_ladder.study.report.analysis.rivals import races
from gemm_ladder.study.report.analysis.speed import CardSpeeds, Comparison, lead_card, measured
from gemm_ladder.study.report.analysis.training import trained_models
from gemm_ladder.study.report.results import CardInfo, Results
from gemm_ladder.study.results.rows import Row, Timing
from gemm_ladder.study.results.tables import table_path

SHAPE_TABLES = (Timing, RandomTiming, ThinTiming, BatchTiming, LayoutTiming)


class Line(NamedTuple):
    table: type[Row]
    row: Any
    factor: float  # our speed over the other's
    among: int = 1  # the rows that it is the best or the worst of
    rival: Any = None  # the other's row, unless that is the row's own baseline

    @property
    def stale(self) -> bool:
        return bool(self.row.stale or (self.rival and self.rival.stale))

    @property
    def is_throttled(self) -> bool:
        return bool(getattr(self.row, "throttled_share", 0) > 0)


@dataclass(frozen=True)
class Headline:
    results: Results
    card: CardInfo
    lines: dict[str, Line]  # without those that the card has no rows for
    random_sweep: Sweep | None

    def link(self, line: Line, root: str = "") -> str:
        """To the table, with the keys by which the web page finds the rows of both sides."""
        if line.table is PowerTiming:  # no one row has the rate of a run
            return ("" if root else "report/") + "experiments.md#power"
        path = table_path(self.results.folder / self.card.gpu, line.table)
        key = [(column, getattr(line.row, column)) for column in line.table.key_columns]
        key += [("kernel", line.rival.kernel)] if line.rival else []
        return f"{root}results/{quote(self.card.gpu)}/{path.name}?{urlencode(key)}"


def findings(results: Results) -> dict[str, Any]:
    return {"headline": headline(results)}


def headline(results: Results) -> Headline | None:
    if not (lead := lead_card(results)) or not (best := lead.headline.best):
        return None
    gpu, plain = lead.card.gpu, lead.headline.best_plain
    # What a caller gets at other shapes and on other input.
    chooser = AUTO if any(row.kernel == AUTO for row in lead.timed) else best.kernel

    def lines_of(model: type[Timing], kernel: str) -> list[Line]:
        rows = (r for each in measured(results, model) if each.card.gpu == gpu for r in each.timed)
        return [Line(model, row, row.vs_baseline) for row in rows if row.kernel == kernel]

    operands = [each for each in lines_of(OperandsTiming, chooser) if each.row.operands != NORMAL]
    families = [each for each in lines_of(FamilyTiming, best.kernel) if each.row.family != NORMAL]
    trained = (each.ours for each in trained_models(results) if each.card.gpu == gpu)
    steps = [Line(Training, row, row.vs_baseline) for row in trained]
    rivals = [c for race in races(results) if race.card.gpu == gpu for c in race.comparisons()]
    halves = (c.speeds.headline.best for c in Halves(results).climbs if c.speeds.card.gpu == gpu)
    half = next(filter(None, halves), None)
    lines = {
        "burst": Line(Timing, best, best.vs_baseline),
        "sustained": _worst(
            [*lines_of(SustainedTiming, best.kernel), *_unbroken(results, gpu, best)]
        ),
        "plain": Line(Timing, plain, plain.vs_baseline) if plain and plain is not best else None,
        "shape": _worst(line for model in SHAPE_TABLES for line in lines_of(model, chooser)),
        "operands": _worst(operands),
        "family": _worst(families),
        "best_step": max(steps, key=lambda line: line.factor) if steps[1:] else None,
        "worst_step": _worst(steps),
        "rival": _worst(_against(c) for c in rivals if c.row.shape == best.shape),
        "rivals_size": next((_against(c) for c in rivals[:1] if c.row.shape != best.shape), None),
        "inexact": _worst(_against(Comparison(row, best)) for row in _inexact(results, lead)),
        "half": half and Line(Timing, half, half.vs_baseline),
    }
    sweeps = (s for s in sweeps_of(results, RandomTiming, [chooser]) if s.card.gpu == gpu)
    found = {key: line for key, line in lines.items() if line}
    return Headline(results, lead.card, found, next(sweeps, None))


def _worst(lines: Iterable[Line]) -> Line | None:
    found = sorted(lines, key=lambda line: line.factor)
    return found[0]._replace(among=len(found)) if found else None


def _against(theirs: Comparison) -> Line:
    return Line(Timing, theirs.over, 1 / theirs.factor, rival=theirs.row)


def _inexact(results: Results, lead: CardSpeeds) -> Iterator[Any]:
    for name, kernel in results.kernels.items():
        is_reference = kernel.description.inexact and not results.is_someones_own(name)
        if is_reference and not kernel.description.rival and name in lead.headline.speeds:
            yield lead.headline.speeds[name]


def _unbroken(results: Results, gpu: str, best: Any) -> Iterator[Line]:
    """The power experiment is sustained work too, and the only such for a plain kernel."""
    loads = (load for load in under_load(results) if load.card.gpu == gpu)
    runs = {run.kernel: run for load in loads for run in load.runs if run.shape == best.shape}
    if {best.kernel, BASELINE} <= runs.keys():
        ours, theirs = runs[best.kernel], runs[BASELINE]
        yield Line(PowerTiming, ours, ours.gflops / theirs.gflops, rival=theirs)
