"""Panels of labelled bars, one bar for each kernel."""

from collections.abc import Mapping
from typing import NamedTuple

import seaborn as sns
from matplotlib.figure import Figure

from gemm_ladder.study.report.analysis.chart import Chart, Series
from gemm_ladder.study.report.analysis.charts import TIMES
from gemm_ladder.study.report.style import DASHED, PLAIN_NUMBERS, Look, panels


class Bar(NamedTuple):
    kernel: str
    length: float
    label: str
    stale: bool

    @property
    def text(self) -> str:
        return f"{self.label} (stale)" if self.stale else self.label


def ratio_bar(kernel: str, factor: float, stale: bool) -> Bar:
    return Bar(kernel, factor, f"{factor:.2f} {TIMES}", stale)


def leading_panel(chart: Chart) -> dict[str, list[Series]]:
    return dict(list(chart.main_panels.items())[:1])


def bar_chart(chart: Chart, look: Look, note: str = "") -> Figure:
    bars = {
        title: [Bar(s.kernel, s.columns[chart.x.key][0], s.bar_label, s.stale[0]) for s in series]
        for title, series in leading_panel(chart).items()
    }
    return bar_panels(bars, look, chart.x.key + note, chart.x.dashed_at or 0)


def bar_panels(
    bars_by_title: Mapping[str, list[Bar]], look: Look, label: str, dashed: float, across: int = 2
) -> Figure:
    """On one scale, but for panels whose bars it would dwarf. A `dashed` of 0 draws no line."""
    found = {title: bars for title, bars in bars_by_title.items() if bars}
    most = max(map(len, found.values()), default=0)
    longest = max([dashed, *(bar.length for bars in found.values() for bar in bars)])
    letters = max((len(bar.text) for bars in found.values() for bar in bars), default=0)
    room = 1.06 + 0.014 * across * letters
    figure, grid = panels(list(found), 1.1 + 0.3 * most, across)
    for axes, bars in zip(grid, found.values(), strict=True):
        names, lengths = [bar.kernel for bar in bars], [bar.length for bar in bars]
        drawn = axes.barh(names, lengths, color=[look.colours[name] for name in names])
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
