"""What `gemm-ladder import` has stored. No other analysis sees it."""

import statistics
from collections import Counter, defaultdict
from dataclasses import dataclass
from typing import Any, NamedTuple

from gemm_ladder.describe.shapes import Shape
from gemm_ladder.importing.cards import Catalogue
from gemm_ladder.importing.copies import Originals
from gemm_ladder.importing.store import Import, stored_imports
from gemm_ladder.report.diagnoses import DiagnosedLaunch
from gemm_ladder.report.record import Record
from gemm_ladder.study import Study

MOST_ROWS = 30  # sizes of a table, or warnings of a file
MOST_PROFILED = 8  # kernels of a file
COLUMNS = 10  # of one table


class Column(NamedTuple):
    kernel: str
    dtype: str
    source: str  # empty unless two files have this kernel
    gflops: dict[Shape, float]


class RateTable(NamedTuple):
    columns: list[Column]
    shapes: list[Shape]
    shapes_left_out: int


class ProfiledKernel(NamedTuple):
    longest: DiagnosedLaunch
    launches: int
    seconds: float


@dataclass(frozen=True)
class ImportedFile:
    name: str
    rates: int
    warnings: list[str]
    profiled: list[ProfiledKernel]  # the longest in total first

    @property
    def shown_warnings(self) -> list[str]:
        return self.warnings[:MOST_ROWS]

    @property
    def shown_profiled(self) -> list[ProfiledKernel]:
        return self.profiled[:MOST_PROFILED]


@dataclass(frozen=True)
class ImportedCard:
    title: str
    files: list[ImportedFile]
    tables: list[RateTable]


def findings(record: Record) -> dict[str, Any]:
    imports = stored_imports(record.results)
    if not imports:
        return {"imported_cards": []}
    originals = Originals(Catalogue(Study(record.results.parent)), imports)
    by_card = defaultdict(list)
    for one in imports:
        by_card[one.gpu].append(one)
    cards = [
        ImportedCard(own[0].card, [_file(one, originals) for one in own], _tables(own))
        for own in by_card.values()
    ]
    return {"imported_cards": cards}


def _file(one: Import, originals: Originals) -> ImportedFile:
    warnings = [f"{row.kernel} at {row.shape}: {row.warning}" for row in one.rates if row.warning]
    launches: dict[str, dict[int, dict[str, float]]] = defaultdict(lambda: defaultdict(dict))
    for row in one.counters:
        launches[row.launch_name][row.launch][row.metric] = row.value
    profiled = []
    for name, by_id in launches.items():
        each = [DiagnosedLaunch(name, counters) for counters in by_id.values()]
        longest = max(each, key=lambda launch: launch.seconds or 0)
        profiled.append(ProfiledKernel(longest, len(each), sum(x.seconds or 0 for x in each)))
    profiled.sort(key=lambda kernel: -kernel.seconds)
    return ImportedFile(
        one.folder.name, len(one.rates), originals.warnings(one) + warnings, profiled
    )


def _tables(imports: list[Import]) -> list[RateTable]:
    runs: dict[tuple[str, str, str], dict[Shape, list[float]]] = defaultdict(dict)
    for one in imports:
        for row in one.rates:
            series = runs[row.kernel, row.dtype, one.folder.name]
            series.setdefault(row.shape, []).append(row.gflops)
    files = Counter((kernel, dtype) for kernel, dtype, _ in runs)
    columns = [
        Column(
            kernel,
            dtype,
            source if files[kernel, dtype] > 1 else "",
            {shape: statistics.median(rates) for shape, rates in series.items()},
        )
        for (kernel, dtype, source), series in runs.items()
    ]
    return [_table(columns[start : start + COLUMNS]) for start in range(0, len(columns), COLUMNS)]


def _table(columns: list[Column]) -> RateTable:
    shapes = sorted(
        {shape for column in columns for shape in column.gflops}, key=lambda s: (s.flops, s)
    )
    return RateTable(columns, shapes[-MOST_ROWS:], len(shapes[:-MOST_ROWS]))
