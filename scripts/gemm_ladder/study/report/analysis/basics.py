"""Findings of the basics: typed products, vector operations, launch shapes and the CPU."""

import itertools
import math
from collections.abc import Iterator
from typing import Any

import pandas as pd

from gemm_ladder.core.describe.launch_shapes import LaunchShape
from gemm_ladder.core.describe.shapes import Shape
from gemm_ladder.core.describe.sizes import by_work
from gemm_ladder.study.experiments.basics import CpuTiming, LaunchTiming
from gemm_ladder.study.experiments.sizes import ColdTiming
from gemm_ladder.study.grouping import grouped
from gemm_ladder.study.report.analysis import Summary
from gemm_ladder.study.report.analysis.speed import any_stale, rows_of, verdict
from gemm_ladder.study.report.results import Results
from gemm_ladder.study.results.rows import Timing

LEADING_SHAPE = Shape(4096, 2048, 1024)  # that of the program which `basic` takes over
RIVALS = {"loop_seconds": "a plain loop", "numpy_seconds": "NumPy"}


def findings(results: Results) -> dict[str, Any]:
    warm, cold = (list(_lines(results, model)) for model in (Timing, ColdTiming))
    found = races(results)
    cards = [c for c in results.shown if any(c.gpu in line.by_card for line in warm + cold)]
    machines = ((row.card.title, row.processor, row.blas) for race in found for row in race.rows)
    series = (each for line in warm for each in line.by_card.values())
    return {
        "basics_kernels": results.basics,
        "basics_cards": cards,
        "basics_series": grouped(series, lambda each: each.card.gpu),
        "basics_lines": warm,
        "cold_basics_lines": cold,
        "launch_sweeps": sweeps(results),
        "cpu_races": found,
        "cpu_machines": list(dict.fromkeys(machines)),
    }


def sweeps(results: Results) -> list[Summary]:
    """Every launch shape of a kernel, at the largest size."""
    found = list(_series(results, results.rows(LaunchTiming), of_any_kernel=True))
    for sweep in found:
        rows = sweep.rows = [row for row in sweep.rows if row.shape == sweep.rows[-1].shape]
        own = sweep.typed.description.takes_launch_shape and LaunchShape.of(sweep.typed)
        sweep.launch, sweep.stale = _launch, any_stale(rows)
        sweep.best, sweep.worst = (pick(rows, key=lambda row: row.rate) for pick in (max, min))
        sweep.described = next((row for row in rows if _launch(row) == own), None)
        sweep.level_with_best = sum(verdict(row.rate / sweep.best.rate) == "level" for row in rows)
    return found


def races(results: Results) -> list[Summary]:
    """Several kernels time the same problem on the CPU. It is given its best of those times."""
    table, kernels = results.rows(CpuTiming), results.basics | results.on_ladders
    table = table[table["kernel"].isin(kernels)].query("status == 'ok'")
    table = table.assign(operation=[kernels[name].operation for name in table["kernel"]])
    alike = table.groupby(["gpu", "operation", "dtype", "m", "n", "k", "processor", "blas"])
    table[list(RIVALS)] = alike[list(RIVALS)].transform("min")
    found = list(_series(results, table, of_any_kernel=True))
    for race in found:
        ways = itertools.product(RIVALS, ("seconds", "with_copies_seconds"))
        race.duels = [_duel(race.rows, rival, ours) for rival, ours in ways]
    return found


def _duel(rows: list[Any], rival: str, ours: str) -> Summary:
    """The GPU against one way of using the CPU, at the sizes which that finished."""
    ratios = {row.shape: getattr(row, rival) / getattr(row, ours) for row in rows}
    speed_ups = {shape: ratio for shape, ratio in ratios.items() if not math.isnan(ratio)}
    duel = Summary(rival=rival, ours=ours, speed_ups=speed_ups)
    downwards = list(reversed(speed_ups))
    won = list(itertools.takewhile(lambda shape: verdict(speed_ups[shape]) == "faster", downwards))
    duel.largest = next(iter(downwards), None)
    duel.wins_from, duel.wins_everywhere = won[-1] if won else None, won == downwards
    return duel


def _series(results: Results, table: pd.DataFrame, of_any_kernel: bool) -> Iterator[Summary]:
    """The timed rows of each kernel, type and card, smallest first, with a `rate` in their unit."""
    table = table.assign(rate=table["gbps"].fillna(table["gflops"])).query("status == 'ok'")
    rows = grouped(rows_of(results, table), lambda row: (row.kernel, row.dtype, row.gpu))
    for name, kernel in (results.basics | (results.on_ladders if of_any_kernel else {})).items():
        for precision, card in itertools.product(kernel.description.precisions, results.shown):
            if own := rows.get((name, precision.dtype, card.gpu)):
                own.sort(key=lambda row: by_work(row.shape))
                typed = kernel.in_type(precision.dtype)
                yield Summary(card=card, kernel=name, typed=typed, rows=own, stale=any_stale(own))


def _lines(results: Results, model: type[Timing]) -> Iterator[Summary]:
    """Each kernel and type, on every card that has it."""

    def dram_share(row: Any) -> float | None:
        """Of the specification. Data that fits in L2 need not come from DRAM at all."""
        typed, driver = results.basics[row.kernel].in_type(row.dtype), row.card.driver
        is_long = driver and typed.problem(row.shape).bytes >= 4 * driver.l2_bytes
        return row.rate / driver.dram_gbps if typed.on_vectors and is_long else None

    found = _series(results, results.rows(model), of_any_kernel=False)
    for (name, _), series in grouped(found, lambda s: (s.kernel, s.typed.precision.dtype)).items():
        for each in series:
            each.at, each.dram_share = {row.shape: row for row in each.rows}.get, dram_share
        shapes = sorted({row.shape for each in series for row in each.rows}, key=by_work)
        line = Summary(kernel=name, typed=series[0].typed, shapes=shapes)
        line.by_card = {each.card.gpu: each for each in series}
        line.leading_shape = LEADING_SHAPE if LEADING_SHAPE in shapes else shapes[-1]
        yield line


def _launch(row: Any) -> LaunchShape:
    return LaunchShape(int(row.threads_x), int(row.threads_y), int(row.blocks), bool(row.one_each))
