"""Findings of the basics: typed products, vector operations, launch shapes and the CPU."""

from typing import Any

import pandas as pd

from gemm_ladder.study.describe.launch_shapes import LaunchShape
from gemm_ladder.study.experiments.basics import CpuTiming, LaunchTiming
from gemm_ladder.study.experiments.sizes import ColdTiming
from gemm_ladder.study.grouping import grouped
from gemm_ladder.study.report.results import Results, Summary, ok
from gemm_ladder.study.results.rows import Timing

RACES = {  # the CPU's column and the GPU's
    "Speed over a loop, alone": ("loop_seconds", "seconds"),
    "Speed over a loop, with copies": ("loop_seconds", "with_copies_seconds"),
    "Speed over NumPy, alone": ("numpy_seconds", "seconds"),
    "Speed over NumPy, with copies": ("numpy_seconds", "with_copies_seconds"),
}


def findings(results: Results) -> dict[str, Any]:
    rows = (row for model in (Timing, ColdTiming) for row in _timed(results, model))
    basics = (row for row in rows if row.kernel in results.basics)
    return {
        "basics_series": list(grouped(basics, lambda r: (r.source, r.kernel, r.dtype)).values()),
        "launch_sweeps": launch_sweeps(results),
        "cpu_races": cpu_races(results),
    }


def launch_sweeps(results: Results) -> list[Summary]:
    """Each kernel's best launch shape at the largest size, with all `rows`, the slowest first."""
    found, timed = [], _timed(results, LaunchTiming)
    for every in grouped(timed, lambda row: (row.kernel, row.dtype, row.card)).values():
        rows = sorted((r for r in every if r.shape == every[-1].shape), key=lambda row: row.rate)
        for row in rows:
            row.launch = LaunchShape(row.threads_x, row.threads_y, row.blocks, bool(row.one_each))
            blocks = "one each" if row.one_each else f"{row.blocks:,}" if row.blocks else "one pass"
            row.down = blocks if row.typed.on_vectors else str(row.threads_y)
        own = rows[0].typed.description.takes_launch_shape and LaunchShape.of(rows[0].typed)
        described = next((row for row in rows if row.launch == own), None)
        found.append(Summary(**vars(rows[-1]), rows=rows, described=described))
    return found


def cpu_races(results: Results) -> list[Summary]:
    """Several kernels time the same problem on the CPU. It is given its best of those times."""
    rows = _timed(results, CpuTiming)
    for alike in grouped(rows, lambda r: (r.card, r.problem, r.processor, r.blas)).values():
        best = pd.DataFrame(map(vars, alike))[["loop_seconds", "numpy_seconds"]].min()
        for row in alike:
            row.speed_ups = {
                name: best[cpu] / getattr(row, gpu) for name, (cpu, gpu) in RACES.items()
            }
    return rows


def _timed(results: Results, model: type[Timing]) -> list[Summary]:
    """By card, kernel and size. Each has its `typed` kernel, and a `rate` in its problem's unit."""
    kernels, found = results.basics | results.on_ladders, []
    for row in ok(results.rows(model)):
        if row.kernel in kernels and (typed := kernels[row.kernel].types.get(row.dtype)):
            problem, driver = typed.problem(row.shape), row.card.driver
            rate = row.gbps if typed.on_vectors else row.gflops
            # Data that fits in L2 need not come from DRAM at all.
            is_long = typed.on_vectors and driver and problem.bytes >= 4 * driver.l2_bytes
            more = {"typed": typed, "rate": rate, "dram_share": is_long and rate / driver.dram_gbps}
            found.append(Summary(**vars(row) | more | {"problem": problem}))
    cards, names = results.shown, list(kernels)
    return sorted(found, key=lambda r: (cards.index(r.card), names.index(r.kernel), r.shape.flops))
