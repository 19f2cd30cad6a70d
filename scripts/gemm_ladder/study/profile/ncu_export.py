"""Reads every form of CSV that Nsight Compute writes.

details page, summary   a row per launch and metric
raw page                a row per launch, under a row of units
the GUI's               a row or a column per launch, with [units] in the titles
"""

import math
import re
from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

from gemm_ladder.study.diagnose import metrics
from gemm_ladder.study.diagnose.metrics import CYCLES_AND_CLOCKS, DURATION, metric_name
from gemm_ladder.study.parsing import LineError
from gemm_ladder.study.parsing.delimited import Line, find_table, plain
from gemm_ladder.study.parsing.numbers import Mark, Token, decide_mark, readings, value
from gemm_ladder.study.parsing.units import in_base_unit

NAMES = ("kernel name", "function name", "demangled name")
DEVICE = re.compile(r"device[ _-]+(attribute[ _-]display[ _-])?name", re.IGNORECASE)
VALUES = ("metric value", "average")
# A summary has no launch ids, and these tell its entries apart.
IDENTITY = ("process id", "device", "block size", "grid size")
DIMENSIONS = ("block size", "grid size")  # as columns they hold x, y and z

CLUE = r"(kernel|function|demangled)[ _-]*name|^\W*id\W+\d"
ID = re.compile(r"[0-9]{1,9}([.,]0+)?")
INSTANCES = re.compile(r" *[{(%].*", re.DOTALL)  # after the figure: 4,096 {2066}, or 12 (5; 7)
NO_VALUE = frozenset({"", "n/a", "na", "#n/a", "nan", "inf", "no data", "-"})
WHOLE_UNITS = frozenset({"ns", "nsecond", "byte", "sector"})
HERTZ = ("hz", "cycle/s")
CLOCKS = frozenset(name for pair in CYCLES_AND_CLOCKS for name in pair)

# The details page gives these figures only inside its rules' sentences.
EXCESS = re.compile(r"(\d{1,20}) excessive (sectors|wavefronts) \(\d+% of the total (\d{1,20})")
EXCESS_METRICS = {"sectors": metrics.GLOBAL_SECTORS, "wavefronts": metrics.SHARED_WAVEFRONTS}
STALL = re.compile(r"spends (\d{1,9})[.,](\d) cycles being stalled (.{1,120})")
STALL_PHRASES = {
    "scoreboard dependency on a l1tex": "long_scoreboard",
    "scoreboard dependency on a mio": "short_scoreboard",
    "local and global (lg)": "lg_throttle",
    "mio (memory input/output) instruction queue": "mio_throttle",
    "queue for texture": "tex_throttle",
    "cta barrier": "barrier",
    "execution pipe": "math_pipe_throttle",
    "fixed latency": "wait",
    "micro scheduler": "not_selected",
}


class Reading(NamedTuple):
    value: float
    unit: str  # a base unit: ns, byte, byte/s


class Launch:
    def __init__(self, written_id: str, name: str) -> None:
        self.id, self.name = int(re.split(r"\D", written_id)[0] or -1), " ".join(name.split())
        self.device, self.readings = "", dict[str, Reading]()

    @property
    def counters(self) -> dict[str, float]:
        return {metric: reading.value for metric, reading in self.readings.items()}

    @property
    def seconds(self) -> float | None:
        return self.readings[DURATION].value / 1e9 if DURATION in self.readings else None


Cells = Iterator[tuple[Launch, Token]]  # each with its title and unit


def read_launches(text: str, wanted: Collection[str], mark: Mark | None) -> list[Launch] | None:
    """The launches with their `wanted` metrics, or None if the text is not an export."""
    if not (table := find_table(text, CLUE, lambda c: _is_header(c) or _is_row_of_ids(c))):
        return None
    launches: list[Launch] = []
    kept: list[tuple[Launch, str, Token]] = []
    bystander: Mark | None = None  # what the other metrics say of the decimal mark
    for launch, cell in _cells(table.lines, launches):
        if not launch.device and DEVICE.fullmatch(cell.what):
            launch.device = cell.text
        name = metric_name(cell.what, cell.unit)
        if not name or (number := INSTANCES.sub("", cell.text)).lower() in NO_VALUE:
            continue
        if name in wanted or name in CLOCKS:
            is_whole = cell.unit.lower() in WHOLE_UNITS or name.endswith("_size")
            kept.append((launch, name, cell._replace(text=number, is_whole=is_whole)))
        if name not in wanted and not bystander and len(found := readings(number)) == 1:
            (bystander,) = found
    timed = {launch for launch, name, _ in kept if name == DURATION}
    kept = [(x, name, cell) for x, name, cell in kept if name in wanted or x not in timed]
    mark = mark or decide_mark((cell for *_, cell in kept), bystander)
    for launch, name, cell in kept:
        factor, unit = in_base_unit(cell.unit)
        figure = float(value(cell, mark) * factor)
        if (name == DURATION and unit != "ns") or not 0 <= figure < math.inf:
            fault = f"{cell.what} cannot be {cell.text!r} in the unit {cell.unit!r}"
            raise LineError(cell.line, f"{fault}. Keep ncu's own figures and units in the file.")
        # A metric that stands twice is the same both times, or more exact the first.
        launch.readings.setdefault(name, Reading(figure, unit))
    # Each keeps ncu's id, unless it has none or an earlier export in the file has used it.
    by_id, free = dict[int, Launch](), 0
    for launch in launches:
        _time_by_cycles(launch.readings)
        launch.id = free if launch.id < 0 or launch.id in by_id else launch.id
        by_id[launch.id], free = launch, max(free, launch.id + 1)
    return [by_id[number] for number in sorted(by_id)]


def _time_by_cycles(found: dict[str, Reading]) -> None:
    """Roofline recipes collect the elapsed cycles and their rate, and no duration."""
    for cycles, clock in CYCLES_AND_CLOCKS:
        if cycles in found and (rate := found.get(clock)) and rate.value and rate.unit in HERTZ:
            found.setdefault(DURATION, Reading(found[cycles].value / rate.value * 1e9, "ns"))


def _is_header(cells: list[str]) -> bool:
    titles = {plain(cell) for cell in cells if "name" in cell.lower()}
    if titles.isdisjoint(NAMES) or any(map(ID.fullmatch, cells)):
        return False
    return "metric name" in titles or any(metric_name(*_split_unit(cell)) for cell in cells)


def _is_row_of_ids(cells: list[str]) -> bool:
    title, *ids = [cell for cell in cells if cell] or [""]
    return plain(title) == "id" and bool(ids) and all(map(ID.fullmatch, ids))


def _split_unit(title: str) -> tuple[str, str]:
    name, bracket, unit = title.removesuffix("]").rpartition("[")
    return (name.strip(), unit) if bracket and title.endswith("]") else (title, "")


def _cells(lines: Iterable[Line], launches: list[Launch]) -> Cells:
    """Adds to `launches`. Exports that were joined into one file each have their own header."""
    exports: list[list[Line]] = []
    ids: list[int] = []  # the filled places in the GUI's row of ids, while that is the header
    for line in lines:
        # The kernels' names under those ids may look like a header's metrics.
        has_names = ids and plain(line.cell(ids[0])) in NAMES and not any(line.cells[ids[-1] + 1 :])
        if (is_ids := _is_row_of_ids(line.cells)) or (_is_header(line.cells) and not has_names):
            ids = [n for n, cell in enumerate(line.cells) if cell and is_ids]
            exports.append([])
        elif not exports:  # it was a header until its last cell ran on into the next line
            raise LineError(line.number, "a quote in the header is never closed.")
        exports[-1].append(line)
    for header, *rows in exports:
        layout = _by_columns if _is_row_of_ids(header.cells) else _by_rows
        yield from layout(header, rows, launches)


def _by_rows(header: Line, lines: list[Line], launches: list[Launch]) -> Cells:
    """The layouts with a header on top."""
    titles, units = map(list, zip(*map(_split_unit, header.cells), strict=True))
    columns = {plain(title): n for n, title in reversed(list(enumerate(titles))) if title}

    def cell(line: Line, *spellings: str) -> str:
        return line.cell(next((columns[each] for each in spellings if each in columns), None))

    width, is_by_metric = max(columns.values()) + 1, "metric name" in columns
    needed = next((columns[each] + 1 for each in VALUES if each in columns), width)
    if is_by_metric and columns.keys().isdisjoint(VALUES):
        raise LineError(header.number, "the column Metric Value is missing.")
    seen: dict[tuple[str, ...], Launch] = {}
    for line in lines:
        written_id, name, at = cell(line, "id"), cell(line, *NAMES), line.number
        if not (name or written_id or is_by_metric or seen):
            units = [line.cell(n) or unit for n, unit in enumerate(units)]
        ids = [cell(line, title) for title in ("id", "process id") if title in columns]
        starts_like_data = ids and all(map(ID.fullmatch, ids)) and sum(map(bool, line.cells)) > 1
        if not (starts_like_data or (name and any(line.cells[needed - 1 :]))):
            continue  # units, or what the program or ncu printed between or under the rows
        if "id" in columns and not ID.fullmatch(written_id):
            raise LineError(at, f"the ID is {written_id[:40]!r}, not a number.")
        if len(line.cells) < needed or any(line.cells[width:]):
            raise LineError(at, f"has {len(line.cells)} cells, but the header has {width}.")
        if not name:
            raise LineError(at, "the kernel's name is missing.")
        key = (name, written_id) if written_id else (name, *(cell(line, t) for t in IDENTITY))
        if key not in seen or not is_by_metric:
            seen[key] = Launch(written_id, name)
            launches.append(seen[key])
        if is_by_metric:
            title, unit = cell(line, "metric name"), cell(line, "metric unit")
            yield seen[key], Token(cell(line, *VALUES), at, title, unit)
            for metric, figure in _figures_in_remark(cell(line, "rule description")):
                seen[key].readings.setdefault(metric, Reading(figure, ""))
            continue
        for title, unit, text in zip(titles, units, line.cells, strict=False):
            if title.lower() not in DIMENSIONS:
                yield seen[key], Token(text, at, title, unit)


def _by_columns(ids: Line, lines: list[Line], launches: list[Launch]) -> Cells:
    """The GUI's layout with a title at the start of each line."""
    first, *columns = (n for n, cell in enumerate(ids.cells) if cell)
    own = {n: Launch(ids.cells[n], "") for n in columns}
    launches += own.values()
    for line in lines:
        title, unit = _split_unit(line.cell(first))
        if metric_name(title, unit) and any(line.cells[columns[-1] + 1 :]):
            raise LineError(line.number, "has more values than launches.")
        for column, launch in own.items():
            if plain(title) in NAMES:
                launch.name = launch.name or line.cell(column)
            elif title.lower() not in DIMENSIONS:
                yield launch, Token(line.cell(column), line.number, title, unit)


def _figures_in_remark(remark: str) -> Iterator[tuple[str, float]]:
    remark = remark.lower()
    if excess := EXCESS.search(remark):
        names, total = EXCESS_METRICS[excess[2]], float(excess[3])
        yield names.actual, total
        yield names.ideal, max(total - float(excess[1]), 0)
    if stall := STALL.search(remark):
        for phrase, reason in STALL_PHRASES.items():
            if phrase in stall[3]:
                yield metrics.STALLS[reason], float(f"{stall[1]}.{stall[2]}")
