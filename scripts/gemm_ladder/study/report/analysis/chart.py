"""A chart's table and axes. The web page draws all of it, and the figure its main view."""

import bisect
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from gemm_ladder.core.describe.shapes import Shape
from gemm_ladder.study.grouping import grouped
from gemm_ladder.study.report.results import CardInfo

Value = float | str | None
Point = Mapping[str, Any]  # hovering shows each value under its key, but for that of "stale"
MAIN_SIZE = "The main size"  # which may differ from card to card


@dataclass(frozen=True)
class Axis:
    key: str  # of the points' value, and the axis's title
    scale: Literal["linear", "logarithmic", "category"] = "linear"
    dashed_at: float | None = None
    ticks_at_points: bool = False


@dataclass(frozen=True)
class Series:
    """One kernel in one card's panel."""

    gpu: str
    panel: str
    view: str  # the reader sees one view at a time, such as one size
    kernel: str
    columns: dict[str, list[Any]]
    stale: list[bool]
    bar_label: str
    on_request: bool  # left out of the figure, and of the page until the reader picks its kernel


@dataclass(frozen=True)
class Chart:
    name: str  # its place is that of report/figures/<name>.svg
    title: str
    mark: Literal["bars", "lines", "dots"]
    x: Axis
    ys: list[Axis]  # for the reader to choose from
    folds_figure: bool = True  # False if the figure shows more at a glance
    series: list[Series] = field(default_factory=list)

    def add(
        self,
        card: CardInfo,
        kernel: str,
        points: Sequence[Point],
        at: Shape | None = None,
        main: Shape | None = None,
        bar_label: str = "",
        on_request: bool = False,
    ) -> None:
        """To the view of the shape `at`, and to the first view if that is the card's `main` one."""
        columns = {key: [_plain(p[key]) for p in points] for key in next(iter(points), {})}
        if stale := list(map(bool, columns.pop("stale", []))):
            filled = {key: each for key, each in columns.items() if set(each) != {None}}
            panel = f"{card.title} at {at}" if at else card.title
            for view in [str(at), MAIN_SIZE] if at and at == main else [str(at or "")]:
                series = Series(card.gpu, panel, view, kernel, filled, stale, bar_label, on_request)
                bisect.insort(self.series, series, key=lambda each: each.view != MAIN_SIZE)

    @property
    def main_panels(self) -> dict[str, list[Series]]:
        main = (s for s in self.series if s.view in ("", MAIN_SIZE) and not s.on_request)
        return grouped(main, lambda series: series.panel)


def _plain(value: Value) -> Value:
    """As JSON can hold it, with the six digits that results are stored with."""
    if value is None or isinstance(value, str):
        return value or None
    if not math.isfinite(value):
        return None
    rounded = float(f"{value:.6g}")
    return int(rounded) if rounded.is_integer() else rounded
