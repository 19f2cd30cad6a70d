"""What charts.js is told about a chart. It draws these, and knows nothing of the study."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Literal

from gemm_ladder.report.record import Card

Value = float | str | None
Point = Mapping[str, Value]  # hovering shows all of it, each value under its key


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
    columns: dict[str, list[Value]]
    stale: list[bool]
    bar_label: str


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
        card: Card,
        kernel: str,
        points: Iterable[tuple[Point, bool]],
        view: str = "",
        at: object = None,
        bar_label: str = "",
    ) -> None:
        """Each point comes with whether it is stale. Without any, nothing is added."""
        if not (found := list(points)):
            return
        columns = {key: [_plain(point[key]) for point, _ in found] for key in found[0][0]}
        filled = {key: each for key, each in columns.items() if set(each) != {None}}
        panel = f"{card.title} at {at}" if at else card.title
        stale = [bool(is_stale) for _, is_stale in found]
        self.series.append(Series(card.gpu, panel, view, kernel, filled, stale, bar_label))


def _plain(value: Value) -> Value:
    """As JSON can hold it, with the six digits that results are stored with."""
    if value is None or isinstance(value, str):
        return value or None
    if not math.isfinite(value):
        return None
    rounded = float(f"{value:.6g}")
    return int(rounded) if rounded.is_integer() else rounded
