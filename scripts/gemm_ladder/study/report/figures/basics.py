"""The figures of the basics."""

import itertools
from typing import Any

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from gemm_ladder.study.grouping import grouped
from gemm_ladder.study.report.analysis import Summary
from gemm_ladder.study.report.analysis.basics import RIVALS, races, sweeps
from gemm_ladder.study.report.results import Results
from gemm_ladder.study.report.style import INK, Look, key, legend, log_scale, marked, panels

BEST: dict[str, Any] = {"label": "the best", "edgecolor": "#CC3311", "linewidth": 2.5}
DESCRIBED: dict[str, Any] = {"label": "the kernel's own", "edgecolor": INK, "linestyle": ":"}
WAYS = {"seconds": ("kernel alone", "-"), "with_copies_seconds": ("with copies", "--")}
SIZES = {True: "Length of the vectors", False: "Side of the matrices"}  # on vectors, or not
RAISED = str.maketrans("0123456789", "⁰¹²³⁴⁵⁶⁷⁸⁹")


def plot_launch_shapes(results: Results, look: Look) -> Figure:
    found = _of_one_card(results, sweeps(results))
    figure, grid = panels([marked(f"{s.kernel}, {s.card.title}", s.stale) for s in found], 2.9)
    for axes, sweep in zip(grid, found, strict=True):
        _heat_map(axes, sweep)
    marks = [Rectangle((0, 0), 1, 1, fill=False, **style) for style in (BEST, DESCRIBED) if found]
    legend(figure, marks, 2, "Each cell: the speed in percent of the panel's best")
    return figure


def plot_cpu(results: Results, look: Look) -> Figure:
    if not (found := _of_one_card(results, races(results))):
        return panels([], 0)[0]
    groups = grouped(found, lambda race: race.typed.on_vectors)
    cells = list(itertools.product(sorted(groups), RIVALS))
    titles = [f"{found[0].card.title}\nover {RIVALS[rival]}" for _, rival in cells]
    figure, grid = panels(titles, height=3.3, across=4, sharey=True)
    for axes, (on_vectors, rival) in zip(grid, cells, strict=True):
        for race in groups[on_vectors]:
            for duel in (duel for duel in race.duels if duel.rival == rival):
                sizes, ratios = [shape.m for shape in duel.speed_ups], [*duel.speed_ups.values()]
                axes.plot(sizes, ratios, ls=WAYS[duel.ours][1], ms=4, **look.line(race.kernel))
        axes.axhline(1, color=INK, linewidth=1)
        log_scale(axes, "y", xlabel=SIZES[on_vectors])
        axes.set_xscale("log", base=2)
        axes.xaxis.set_major_formatter(_power_of_two if on_vectors else "{x:,.0f}")
    keys = {race.kernel: key(race.kernel, **look.line(race.kernel)) for race in found}
    ways = (key(way, ls=style) for way, style in WAYS.values())
    legend(figure, [*keys.values(), *ways], across=4)
    figure.supylabel("The GPU's speed over the CPU's", fontsize="medium")
    return figure


def _of_one_card(results: Results, found: list[Summary]) -> list[Summary]:
    first = min((each.card for each in found), key=results.shown.index, default=None)
    return [each for each in found if each.card is first]


def _heat_map(axes: Axes, sweep: Summary) -> None:
    def place(row: Any) -> tuple[Any, str]:
        blocks = "one each" if row.one_each else f"{row.blocks:,.0f}" if row.blocks else "one pass"
        return int(row.threads_x), blocks if sweep.typed.on_vectors else f"{row.threads_y:.0f}"

    rows = sorted(sweep.rows, key=lambda r: (r.threads_y, r.one_each, not r.blocks, r.blocks))
    percents = pd.Series({place(row): 100 * row.rate / sweep.best.rate for row in rows})
    cells = percents.unstack(level=0).reindex(list(dict.fromkeys(place(row)[1] for row in rows)))
    # Paler at the fast end, so that the marks stand out there.
    colours = {"cmap": "Blues_r", "vmin": -10, "vmax": 110, "cbar": False}
    text = {"annot": True, "fmt": ".0f", "annot_kws": {"size": 8}, "yticklabels": True}
    sns.heatmap(cells, ax=axes, **colours, **text).invert_yaxis()
    for row, mark in ((sweep.best, BEST), (sweep.described, DESCRIBED)):
        if row:
            x, y = place(row)
            corner = list(cells.columns).index(x), list(cells.index).index(y)
            axes.add_patch(Rectangle(corner, 1, 1, fill=False, clip_on=False, zorder=3, **mark))
    axes.tick_params(labelrotation=0)
    if sweep.typed.on_vectors:
        axes.set(xlabel="Threads a block", ylabel="Blocks")
    else:
        axes.set(xlabel="Threads along a row of C", ylabel="Threads down")


def _power_of_two(value: float, _: float) -> str:
    return "2" + f"{np.log2(value):.0f}".translate(RAISED)
