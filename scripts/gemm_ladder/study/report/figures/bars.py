"""The figures that are panels of labelled bars."""

from typing import NamedTuple

import seaborn as sns
from matplotlib.figure import Figure

from gemm_ladder.study.report.analysis import bandwidth, charts, halves, sm_shares, sweeps
from gemm_ladder.study.report.pages.templates import tflops
from gemm_ladder.study.report.results import Results
from gemm_ladder.study.report.style import DASHED, PLAIN_NUMBERS, Look, marked, panels

GREY = "#999999"


class Bar(NamedTuple):
    name: str
    colour: str
    length: float
    stale: bool = False
    label: str = ""  # its length as a factor, unless given

    @property
    def text(self) -> str:
        return marked(self.label or f"{self.length:.2f} {charts.TIMES}", self.stale)


def plot_ladder(results: Results, look: Look) -> Figure:
    numbers = {name: f"{results.kernels[name].description.rung}. " for name in results.rungs}

    def numbered(bar: Bar) -> Bar:
        label = f"{tflops(1000 * bar.length)} ({bar.label})"
        return bar._replace(name=numbers.get(bar.name, "") + bar.name, label=label)

    found = _of_chart(charts.ladder(results), look)
    found = {title: list(map(numbered, bars)) for title, bars in found.items()}
    label = f"{charts.RATE} in {results.precision.dtype}, and the share of cuBLAS"
    if any("*" in bar.label for bars in found.values() for bar in bars):
        label += "\n* on tensor cores, which cuBLAS in FP32 does not use"
    return _draw(found, label, dashed=0)


def plot_bf16_ladder(results: Results, look: Look) -> Figure:
    return plot_ladder(halves.leading(results), look)


def plot_gains(results: Results, look: Look) -> Figure:
    return _draw(_of_chart(charts.gains(results), look), f"{charts.GAIN} (dashed: no gain)")


def plot_energy(results: Results, look: Look) -> Figure:
    return _draw(_of_chart(charts.energy(results), look), charts.THRIFT, dashed=0)


def plot_bandwidth(results: Results, look: Look) -> Figure:
    """Each panel opens with the ratio of the bandwidths, which is the most that could be gained."""
    found = {
        f"{pair.wide.title} over {pair.narrow.title}\n{condition}": [
            Bar("DRAM probe" if pair.is_probed else "DRAM, specified", GREY, pair.ratio),
            *(Bar(name, look.colours[name], s.factor, s.stale) for name, s in speeds.items()),
        ]
        for pair in bandwidth.find_twins(results)[:1]
        for condition, speeds in pair.conditions.items()
    }
    return _draw(found, "Ratio (dashed: equal)", across=3)


def plot_sm_shares(results: Results, look: Look) -> Figure:
    found = {
        f"{part.card.title} at {part.shape}, {part.sms} of {part.card.facts.sm_count} SMs": [
            Bar(name, look.colours[name], x.per_sm, x.stale) for name, x in part.kernels.items()
        ]
        for part in sm_shares.smallest_parts(results)[:1]
    }
    return _draw(found, "Speed per SM over the whole card's (dashed: equal)")


def plot_operands(results: Results, look: Look) -> Figure:
    every = sweeps.findings(results)["operand_cases"]
    found = {
        f"{each.kernel} on the {each.card.title}": [
            Bar(name, look.colours[row.kernel], row.vs_baseline, row.stale)
            for name, row, _ in each.cases
        ]
        for each in every
        if each.card is every[0].card
    }
    return _draw(found, "Speed over cuBLAS's on the same operands (dashed: equal)")


def _of_chart(chart: charts.Chart, look: Look) -> dict[str, list[Bar]]:
    columns = ["kernel", chart.x.key, "stale", "label"]
    return {
        title: [Bar(name, look.colours[name], *rest) for name, *rest in frame[columns].to_numpy()]
        for title, frame in chart.main_panel().items()
    }


def _draw(found: dict[str, list[Bar]], label: str, dashed: float = 1, across: int = 2) -> Figure:
    """On one scale, but for panels whose bars it would dwarf. A `dashed` of 0 draws no line."""
    most = max(map(len, found.values()), default=0)
    longest = max([dashed, *(bar.length for bars in found.values() for bar in bars)])
    letters = max((len(bar.text) for bars in found.values() for bar in bars), default=0)
    room = 1.06 + 0.014 * across * letters
    figure, grid = panels(list(found), 1.1 + 0.3 * most, across)
    for axes, bars in zip(grid, found.values(), strict=True):
        names, colours, lengths, *_ = zip(*bars, strict=True)
        drawn = axes.barh(names, lengths, color=colours)
        backing = {"facecolor": "white", "linewidth": 0, "pad": 0.5}  # hides a line behind a label
        axes.bar_label(drawn, [bar.text for bar in bars], padding=4, bbox=backing)
        own = max(dashed, *lengths)
        end = longest if own > longest / 2 else own
        axes.set(xlim=(0, end * room), ylim=(most - 0.4, -0.6), xlabel=label)
        if dashed:
            axes.axvline(dashed, **DASHED)
        axes.locator_params(axis="x", nbins=5)
        axes.xaxis.set_major_formatter(PLAIN_NUMBERS)
        axes.grid(visible=False, axis="y")
        sns.despine(ax=axes, left=True)
    return figure
