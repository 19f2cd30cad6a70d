"""The figures of the basics."""

import itertools
from typing import Any, TypeVar

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Rectangle
from matplotlib.ticker import FuncFormatter, NullLocator

from gemm_ladder.core.describe.launch_shapes import LaunchShape
from gemm_ladder.study.report.analysis.basics import RIVALS, Race, Sweep, races, sweeps
from gemm_ladder.study.report.results import Results
from gemm_ladder.study.report.style import INK, PLAIN_NUMBERS, Look, legend, panels

Found = TypeVar("Found", Race, Sweep)

BEST: dict[str, Any] = {"label": "the best", "edgecolor": "#CC3311", "linewidth": 2.5}
DESCRIBED: dict[str, Any] = {"label": "the kernel's own", "edgecolor": INK, "linestyle": ":"}
WAYS = {"kernel alone": "-", "with copies": "--"}
RAISED = str.maketrans("0123456789", "⁰¹²³⁴⁵⁶⁷⁸⁹")
POWERS_OF_TWO = FuncFormatter(lambda value, _: "2" + f"{np.log2(value):.0f}".translate(RAISED))


def plot_launch_shapes(results: Results, look: Look) -> Figure:
    found = _of_one_card(results, sweeps(results))
    titles = [f"{s.kernel}, {s.card.title}{' (stale)' if s.stale else ''}" for s in found]
    figure, grid = panels(titles, height=2.9)
    for axes, sweep in zip(grid, found, strict=True):
        _heat_map(axes, sweep)
    if found:
        marks = [Rectangle((0, 0), 1, 1, fill=False, **style) for style in (BEST, DESCRIBED)]
        legend(figure, marks, 2, "Each cell: the speed in percent of the panel's best")
    return figure


def _of_one_card(results: Results, found: list[Found]) -> list[Found]:
    first = min((each.card for each in found), key=results.shown.index, default=None)
    return [each for each in found if each.card is first]


def _heat_map(axes: Axes, sweep: Sweep) -> None:
    def place(launch: LaunchShape) -> tuple[int, Any]:
        grid = (launch.one_each, not launch.blocks, launch.blocks)
        return launch.threads_x, grid if sweep.typed.on_vectors else launch.threads_y

    shares = {place(sweep.launch(row)): row.rate / sweep.best.rate for row in sweep.rows}
    across, down = (sorted(set(values)) for values in zip(*shares, strict=True))
    cells = np.array([[shares.get((x, y), np.nan) for x in across] for y in down])
    edges = (np.arange(len(side) + 1) - 0.5 for side in (across, down))
    # Paler at the fast end, so that the marks stand out there.
    axes.pcolormesh(*edges, np.ma.masked_invalid(cells), cmap="Blues_r", vmin=-0.1, vmax=1.1)
    for (x, y), share in shares.items():
        style: dict[str, Any] = {"color": "white" if share < 0.4 else INK, "fontsize": 8}
        cell = across.index(x), down.index(y)
        axes.text(*cell, f"{100 * share:.0f}", ha="center", va="center", **style)
    for row, mark in ((sweep.best, BEST), (sweep.described, DESCRIBED)):
        if row:
            x, y = place(sweep.launch(row))
            corner = (across.index(x) - 0.5, down.index(y) - 0.5)
            axes.add_patch(Rectangle(corner, 1, 1, fill=False, clip_on=False, zorder=3, **mark))
    axes.grid(False)
    axes.set_xticks(range(len(across)), map(str, across))
    if sweep.typed.on_vectors:
        grids = ("one each" if each else "one pass" if one else f"{n:,}" for each, one, n in down)
        axes.set_yticks(range(len(down)), grids)
        axes.set(xlabel="Threads a block", ylabel="Blocks")
    else:
        axes.set_yticks(range(len(down)), map(str, down))
        axes.set(xlabel="Threads along a row of C", ylabel="Threads down")


def plot_cpu(results: Results, look: Look) -> Figure:
    found = _of_one_card(results, races(results))
    groups: dict[tuple[str, bool], list[Race]] = {}
    for race in sorted(found, key=lambda race: race.typed.on_vectors):
        groups.setdefault((race.card.title, race.typed.on_vectors), []).append(race)
    cells = list(itertools.product(groups, RIVALS))
    titles = [f"{card}\nover {RIVALS[rival]}" for (card, _), rival in cells]
    figure, grid = panels(titles, height=3.3, across=4)
    for axes, (key, rival) in zip(grid, cells, strict=True):
        _speed_ups(axes, groups[key], rival, look)
        if axes is not grid[0]:
            axes.sharey(grid[0])
        axes.tick_params(labelleft=axes.get_subplotspec().is_first_col())  # type: ignore[union-attr]
    if found:
        keys = {r.kernel: Line2D([], [], label=r.kernel, **look.line(r.kernel)) for r in found}
        ways = [Line2D([], [], color=INK, ls=style, label=way) for way, style in WAYS.items()]
        legend(figure, [*keys.values(), *ways], across=4)
        figure.supylabel("The GPU's speed over the CPU's", fontsize="medium")
    return figure


def _speed_ups(axes: Axes, group: list[Race], rival: str, look: Look) -> None:
    for race, (way, style) in itertools.product(group, WAYS.items()):
        speed_ups = race.duel(rival, way == "with copies").speed_ups
        sizes, ratios = [shape.m for shape in speed_ups], list(speed_ups.values())
        axes.plot(sizes, ratios, linestyle=style, markersize=4, **look.line(race.kernel))
    on_vectors = group[0].typed.on_vectors
    axes.axhline(1, color=INK, linewidth=1)
    axes.set_xscale("log", base=2)
    axes.set_yscale("log")
    axes.set_xlabel("Length of the vectors" if on_vectors else "Side of the matrices")
    axes.xaxis.set_major_formatter(POWERS_OF_TWO if on_vectors else PLAIN_NUMBERS)
    axes.yaxis.set(major_formatter=PLAIN_NUMBERS, minor_locator=NullLocator())
