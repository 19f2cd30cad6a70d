"""Reads every form of CSV that Nsight Compute writes.

details page, summary   a row per launch and metric
raw page                a row per launch, under a row of units
the GUI's               a row or a column per launch, with [units] in the titles
"""

import math
import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from gemm_ladder.core.errors import StudyError
from gemm_ladder.study.diagnose.metrics import CYCLES_AND_CLOCKS, DURATION
from gemm_ladder.study.parsing.delimited import Line, find_table, plain
from gemm_ladder.study.parsing.numbers import Mark, Token, decide_mark, readings, value
from gemm_ladder.study.parsing.units import in_base_unit
from gemm_ladder.study.profile.ncu_labels import figures_in_remark, metric_name

NAMES = ("kernel name", "function name", "demangled name")
DEVICES = ("device name", "device attribute display name")
VALUES = ("metric value", "average")
# A summary has no launch ids, and these tell its entries apart.
IDENTITY = ("process id", "device", "block size", "grid size")
DIMENSIONS = ("block size", "grid size")  # as columns they hold x, y and z

CLUE = re.compile(r"(kernel|function|demangled)[ _-]*name|^\W*id\W+\d", re.IGNORECASE)
NO_VALUE = frozenset({"", "n/a", "na", "#n/a", "nan", "inf", "no data", "-"})
WHOLE_UNITS = frozenset({"ns", "nsecond", "byte", "sector"})
HERTZ = ("hz", "cycle/s")
CLOCKS = frozenset(name for pair in CYCLES_AND_CLOCKS for name in pair)


class Reading(NamedTuple):
    value: float
    unit: str  # a base unit: ns, byte, byte/s


@dataclass
class Launch:
    id: int
    name: str
    device: str = ""
    readings: dict[str, Reading] = field(default_factory=dict)

    @property
    def counters(self) -> dict[str, float]:
        return {metric: reading.value for metric, reading in self.readings.items()}

    @property
    def seconds(self) -> float | None:
        return self.readings[DURATION].value / 1e9 if DURATION in self.readings else None


class _Cell(NamedTuple):
    launch: Launch
    title: str
    unit: str
    text: str
    line: int


class _Launches:
    """Each keeps ncu's id, unless it has none or an earlier export in the file has used it."""

    def __init__(self) -> None:
        self.by_id: dict[int, Launch] = {}
        self.free = 0

    def add(self, written_id: str, name: str) -> Launch:
        number = int(re.split(r"\D", written_id)[0] or self.free)
        number = self.free if number in self.by_id else number
        self.free = max(self.free, number + 1)
        return self.by_id.setdefault(number, Launch(number, " ".join(name.split())))


def read_launches(
    text: str, where: str, wanted: Collection[str], mark: Mark | None = None
) -> list[Launch] | None:
    """The launches with their `wanted` metrics, or None if the text is not an export."""
    table = find_table(text, where, CLUE, lambda c: _is_header(c) or _is_row_of_ids(c))
    if table is None:
        return None
    launches = _Launches()
    kept: list[tuple[_Cell, str, Token]] = []
    clocks: list[tuple[_Cell, str, Token]] = []
    bystander: Mark | None = None  # what the other metrics say of the decimal mark
    for cell in _cells(table.lines, where, launches):
        name = metric_name(cell.title, cell.unit)
        if not name or (number := _number(cell.text)).lower() in NO_VALUE:
            continue
        if name in wanted or name in CLOCKS:
            is_whole = cell.unit.lower() in WHOLE_UNITS or name.endswith("_size")
            token = Token(number, cell.line, cell.title, is_whole)
            (kept if name in wanted else clocks).append((cell, name, token))
        if name not in wanted and not bystander and len(found := readings(number)) == 1:
            (bystander,) = found
    timed = {cell.launch.id for cell, name, _ in kept if name == DURATION}
    kept += [entry for entry in clocks if entry[0].launch.id not in timed]
    mark = mark or decide_mark((token for *_, token in kept), where, bystander)
    for cell, name, token in kept:
        factor, unit = in_base_unit(cell.unit)
        figure = float(value(token, mark, where) * factor)
        if (name == DURATION and unit != "ns") or not math.isfinite(figure):
            raise StudyError(
                f"{where}, line {cell.line}: {cell.title} cannot be read in the unit "
                f"{cell.unit!r}. Keep ncu's own units in the file."
            )
        # A metric that stands twice is the same both times, or more exact the first.
        cell.launch.readings.setdefault(name, Reading(figure, unit))
    for launch in launches.by_id.values():
        _time_by_cycles(launch.readings)
    return [launches.by_id[number] for number in sorted(launches.by_id)]


def _time_by_cycles(found: dict[str, Reading]) -> None:
    """Roofline recipes collect the elapsed cycles and their rate, and no duration."""
    for cycles, clock in CYCLES_AND_CLOCKS:
        if cycles in found and (rate := found.get(clock)) and rate.value and rate.unit in HERTZ:
            found.setdefault(DURATION, Reading(found[cycles].value / rate.value * 1e9, "ns"))


def _number(text: str) -> str:
    """Without the count or the list of its instances: `4,096 {2066}`, `12 (5; 7)`."""
    return re.split(r"[{(%]", text, maxsplit=1)[0].strip()


def _is_header(cells: list[str]) -> bool:
    if not any(map(CLUE.match, cells)) or any(map(_is_id, cells)):
        return False
    titles = set(map(plain, cells))
    has_metrics = "metric name" in titles or any(metric_name(*_split_unit(c)) for c in cells)
    return has_metrics and not titles.isdisjoint(NAMES)


def _is_row_of_ids(cells: list[str]) -> bool:
    title, *ids = [cell for cell in cells if cell] or [""]
    return plain(title) == "id" and bool(ids) and all(map(_is_id, ids))


def _is_id(text: str) -> bool:
    return bool(re.fullmatch(r"[0-9]{1,9}([.,]0+)?", text))


def _split_unit(title: str) -> tuple[str, str]:
    name, bracket, unit = title.removesuffix("]").rpartition("[")
    return (name.strip(), unit) if bracket and title.endswith("]") else (title, "")


def _cells(lines: Iterable[Line], where: str, launches: _Launches) -> Iterator[_Cell]:
    """Exports that were joined into one file each start with a header of their own."""
    layout: _Rows | _Columns | None = None
    for line in lines:
        if _is_row_of_ids(line.cells):
            layout = _Columns(line, where, launches)
        elif _is_header(line.cells) and not (isinstance(layout, _Columns) and layout.names(line)):
            layout = _Rows(line, where, launches)
        elif layout is None:  # it was a header until its last cell ran on into the next line
            raise StudyError(f"{where}, line {line.number}: a quote in the header is never closed.")
        else:
            yield from layout.read(line)


class _Rows:
    """The layouts with a header on top."""

    def __init__(self, header: Line, where: str, launches: _Launches) -> None:
        self.where, self.launches = where, launches
        self.titles, self.units = map(list, zip(*map(_split_unit, header.cells), strict=True))
        self.columns = {plain(t): n for n, t in reversed(list(enumerate(self.titles))) if t}
        self.width = max(self.columns.values()) + 1
        self.id, self.name = self._column("id"), self._column(*NAMES)
        self.metric, self.value = self._column("metric name"), self._column(*VALUES)
        if self.metric is not None and self.value is None:
            raise StudyError(f"{where}, line {header.number}: the column Metric Value is missing.")
        self.identity = list(map(self._column, ["id"] if self.id is not None else IDENTITY))
        self.needed = self.width if self.value is None else self.value + 1
        self.seen: dict[tuple[str, ...], Launch] = {}

    def _column(self, *titles: str) -> int | None:
        return next((self.columns[title] for title in titles if title in self.columns), None)

    def read(self, line: Line) -> Iterator[_Cell]:
        written_id, name = line.cell(self.id), line.cell(self.name)
        if not (name or written_id) and self.metric is None and not self.seen:
            self.units = [line.cell(n) or unit for n, unit in enumerate(self.units)]
        if not self._is_data(line):
            return
        key = (name, *map(line.cell, self.identity))
        if key not in self.seen or self.metric is None:
            self.seen[key] = self.launches.add(written_id, name)
        launch = self.seen[key]
        if self.metric is None:
            launch.device = line.cell(self._column(*DEVICES))
            for title, unit, text in zip(self.titles, self.units, line.cells, strict=False):
                if title.lower() not in DIMENSIONS:
                    yield _Cell(launch, title, unit, text, line.number)
            return
        title, unit = line.cell(self.metric), line.cell(self._column("metric unit"))
        if plain(title) in DEVICES:
            launch.device = line.cell(self.value)
        yield _Cell(launch, title, unit, line.cell(self.value), line.number)
        for metric, figure in figures_in_remark(line.cell(self._column("rule description"))):
            launch.readings.setdefault(metric, Reading(figure, ""))

    def _is_data(self, line: Line) -> bool:
        """False for units, and for what the program or ncu printed between or under the rows."""
        name, at = line.cell(self.name), f"{self.where}, line {line.number}"
        is_whole = len(line.cells) >= self.needed
        ids = [line.cell(n) for n in (self.id, self._column("process id")) if n is not None]
        starts_like_data = all(map(_is_id, ids)) and sum(map(bool, line.cells)) > 1
        ends_like_data = bool(name) and any(line.cells[self.needed - 1 :])
        if not (ends_like_data or (ids and starts_like_data)):
            return False
        if self.id is not None and not _is_id(line.cell(self.id)):
            raise StudyError(f"{at}: the ID is {line.cell(self.id)[:40]!r}, not a number.")
        if not is_whole or any(line.cells[self.width :]):
            raise StudyError(f"{at}: has {len(line.cells)} cells, but the header has {self.width}.")
        if not name:
            raise StudyError(f"{at}: the kernel's name is missing.")
        return True


class _Columns:
    """The GUI's layout with a title at the start of each line."""

    def __init__(self, ids: Line, where: str, launches: _Launches) -> None:
        self.where = where
        self.title, *columns = (n for n, cell in enumerate(ids.cells) if cell)
        self.launches = {n: launches.add(ids.cells[n], "") for n in columns}
        self.width = columns[-1] + 1

    def names(self, line: Line) -> bool:
        """Whether the line has its kernels' names, which may look like a header's metrics."""
        return plain(line.cell(self.title)) in NAMES and not any(line.cells[self.width :])

    def read(self, line: Line) -> Iterator[_Cell]:
        title, unit = _split_unit(line.cell(self.title))
        if metric_name(title, unit) and any(line.cells[self.width :]):
            raise StudyError(
                f"{self.where}, line {line.number}: has more values than there are launches."
            )
        for column, text in enumerate(line.cells):
            if (launch := self.launches.get(column)) is None:
                continue
            if plain(title) in NAMES:
                launch.name = launch.name or text
            elif plain(title) in DEVICES:
                launch.device = launch.device or text
            elif title.lower() not in DIMENSIONS:
                yield _Cell(launch, title, unit, text, line.number)
