"""What `gemm-ladder import` has stored. No other analysis sees it."""

import statistics
from collections import Counter, defaultdict
from typing import Any, NamedTuple

from gemm_ladder.core.describe.shapes import Shape, by_work
from gemm_ladder.core.folders import Study
from gemm_ladder.study.grouping import grouped
from gemm_ladder.study.importing.cards import Catalogue
from gemm_ladder.study.importing.copies import Originals
from gemm_ladder.study.importing.store import Import, stored_imports
from gemm_ladder.study.report.analysis.diagnoses import DiagnosedLaunch
from gemm_ladder.study.report.results import Results

MOST_ROWS = 30  # sizes of a table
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


class ImportedFile(NamedTuple):
    name: str
    rates: int
    warnings: list[str]
    profiled: list[ProfiledKernel]  # the longest in total first


class ImportedCard(NamedTuple):
    title: str
    files: list[ImportedFile]
    tables: list[RateTable]


def findings(results: Results) -> dict[str, Any]:
    imports = stored_imports(results.folder)
    if not imports:
        return {"imported_cards": []}
    originals = Originals(Catalogue(Study(results.folder.parent)), imports)
    cards = [
        ImportedCard(own[0].card, [_file(one, originals) for one in own], _tables(own))
        for own in grouped(imports, lambda one: one.gpu).values()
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
    warnings = originals.warnings(one) + warnings
    return ImportedFile(one.folder.name, len(one.rates), warnings, profiled)


def _tables(imports: list[Import]) -> list[RateTable]:
    runs: dict[tuple[str, str, str], dict[Shape, list[float]]] = defaultdict(dict)
    for one in imports:
        for row in one.rates:
            series = runs[row.kernel, row.dtype, one.folder.name]
            series.setdefault(row.shape, []).append(row.gflops)
    files = Counter((kernel, dtype) for kernel, dtype, _ in runs)
    columns = []
    for (kernel, dtype, source), series in runs.items():
        medians = {shape: statistics.median(rates) for shape, rates in series.items()}
        columns.append(Column(kernel, dtype, source if files[kernel, dtype] > 1 else "", medians))
    return [_table(columns[start : start + COLUMNS]) for start in range(0, len(columns), COLUMNS)]


def _table(columns: list[Column]) -> RateTable:
    shapes = sorted({shape for c in columns for shape in c.gflops}, key=by_work)
    return RateTable(columns, shapes[-MOST_ROWS:], len(shapes[:-MOST_ROWS]))
