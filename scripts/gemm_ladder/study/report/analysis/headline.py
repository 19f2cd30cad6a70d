"""The headline: the leading card's best figure, beside every figure that qualifies it."""

from collections.abc import Iterable
from statistics import geometric_mean
from typing import Any
from urllib.parse import quote, urlencode

from gemm_ladder.core.describe.kernels import AUTO, BASELINE
from gemm_ladder.study.experiments.inputs import NORMAL, FamilyTiming, OperandsTiming
from gemm_ladder.study.experiments.limits import PowerTiming, SustainedTiming
from gemm_ladder.study.experiments.programs import BatchTiming, LayoutTiming, ProgramTiming
from gemm_ladder.study.experiments.sizes import RandomTiming, ThinTiming
from gemm_ladder.study.experiments.training import ProgramStep, Training
from gemm_ladder.study.report.analysis import Summary, halves, power, rivals, sweeps, training
from gemm_ladder.study.report.analysis.speed import any_stale, lead_card, timed_rows
from gemm_ladder.study.report.results import Results
from gemm_ladder.study.results.rows import Row, Timing

SHAPE_TABLES = (Timing, RandomTiming, ThinTiming, BatchTiming, LayoutTiming, ProgramTiming)


def findings(results: Results) -> dict[str, Any]:
    if not (lead := lead_card(results)) or not (best := lead.headline.best):
        return {"headline": None}
    card, plain = lead.card, lead.headline.best_plain
    # What a caller gets at other shapes and on other input.
    chooser = AUTO if any(row.kernel == AUTO for row in lead.timed) else best.kernel

    def here(found: Iterable[Any]) -> list[Any]:
        return [each for each in found if each.card is card]

    def lines_of(model: type[Timing], kernel: str) -> list[Summary]:
        return [_line(model, r) for r in here(timed_rows(results, model)) if r.kernel == kernel]

    sustained = lines_of(SustainedTiming, best.kernel)
    # The power experiment is sustained work too, and the only such for a plain kernel.
    runs = {(r.kernel, r.shape): r for load in here(power.under_load(results)) for r in load.runs}
    if all(both := [runs.get((name, best.shape)) for name in (best.kernel, BASELINE)]):
        sustained.append(_line(PowerTiming, *both))
    operands = lines_of(OperandsTiming, chooser)
    families = lines_of(FamilyTiming, chooser) or lines_of(FamilyTiming, best.kernel)
    programs, steps = (
        [_line(table, each.ours) for each in here(training.side_by_side(results, table))]
        for table in (ProgramStep, Training)
    )
    steps = [] if programs else steps
    races = here(rivals.races(results))
    duels = [_line(Timing, each.over, each.row) for race in races for each in race.comparisons()]
    rough = (row for row in lead.headline.speeds.values() if results.is_inexact(row.kernel))
    inexact = (r for r in rough if results.is_shipped(r.kernel) and not results.is_rival(r.kernel))
    in_halves = (each.headline.best for each in here(c.speeds for c in halves.climbs(results)))
    lines = {
        "burst": _line(Timing, best),
        "sustained": _worst(sustained),
        "plain": _line(Timing, plain) if plain and plain is not best else None,
        "shape": _worst(line for model in SHAPE_TABLES for line in lines_of(model, chooser)),
        "operands": _worst(line for line in operands if line.row.operands != NORMAL),
        "family": _worst(x for x in families if x.row.family != NORMAL),
        "programs": _mean(programs) if programs[1:] else None,
        "worst_program": _worst(programs),
        "best_step": max(steps, key=lambda line: line.factor) if steps[1:] else None,
        "worst_step": _worst(steps),
        "rival": _worst(line for line in duels if line.row.shape == best.shape),
        "rivals_size": next((line for line in duels[:1] if line.row.shape != best.shape), None),
        "inexact": _worst(_line(Timing, best, row) for row in inexact),
        "half": next((_line(Timing, row) for row in in_halves if row), None),
    }
    sweep = next(iter(here(sweeps.sweeps_of(results, RandomTiming, [chooser]))), None)
    found = {key: line for key, line in lines.items() if line}
    return {"headline": Summary(card=card, lines=found, random_sweep=sweep, link=_link)}


def _line(table: type[Row], row: Any, rival: Any = None) -> Summary:
    """Our speed over the rival's, or else over that of the row's own baseline."""
    line = Summary(table=table, row=row, rival=rival, among=1, stale=any_stale((row, rival)))
    line.key_columns = table.key_columns
    line.factor = row.gflops / rival.gflops if rival else row.vs_baseline
    line.is_throttled = getattr(row, "throttled_share", 0) > 0
    return line


def _worst(lines: Iterable[Summary]) -> Summary | None:
    """With the number of lines that it is `among`."""
    found = sorted(lines, key=lambda line: line.factor)
    return Summary(**vars(found[0]) | {"among": len(found)}) if found else None


def _mean(lines: list[Summary]) -> Summary:
    factor, stale = geometric_mean(x.factor for x in lines), any(x.stale for x in lines)
    mean = {"factor": factor, "stale": stale, "among": len(lines), "key_columns": ("mode",)}
    return Summary(**vars(lines[0]) | mean)


def _link(line: Summary, root: str = "") -> str:
    """To the table, with the keys by which the web page finds the rows of both sides."""
    if line.table is PowerTiming:  # no one row has the rate of a run
        return ("" if root else "report/") + "experiments.md#power"
    key = [(column, getattr(line.row, column)) for column in line.key_columns]
    key += [("kernel", line.rival.kernel)] if line.rival else []
    return f"{root}results/{quote(line.row.gpu)}/{line.table.table}.csv?{urlencode(key)}"
