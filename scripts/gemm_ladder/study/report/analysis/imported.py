"""What `gemm-ladder import` has stored. No other analysis sees it."""

import statistics
from collections import Counter
from collections.abc import Iterator
from typing import Any

from gemm_ladder.core.folders import Study
from gemm_ladder.study.describe.sizes import by_work
from gemm_ladder.study.grouping import grouped
from gemm_ladder.study.importing.doubts import Originals
from gemm_ladder.study.importing.store import Import, stored_imports
from gemm_ladder.study.report.analysis.diagnoses import launches_of, longest
from gemm_ladder.study.report.results import Results, Summary

MOST_ROWS = 30  # sizes of a table
COLUMNS = 10  # of one table


def findings(results: Results) -> dict[str, Any]:
    if not (imports := stored_imports(results.folder)):
        return {"imported_cards": []}
    originals = Originals(Study(results.folder.parent), imports)
    cards = [
        Summary(title=own[0].card, files=[_file(x, originals) for x in own], tables=[*_tables(own)])
        for own in grouped(imports, lambda one: one.gpu).values()
    ]
    return {"imported_cards": cards}


def _file(one: Import, originals: Originals) -> Summary:
    warnings = originals.warnings(one)
    warnings += [f"{row.kernel} at {row.shape}: {row.warning}" for row in one.rates if row.warning]
    by_kernel = list(map(launches_of, grouped(one.counters, lambda row: row.launch_name).values()))
    by_kernel.sort(key=lambda launches: -sum(each.seconds or 0 for each in launches))
    profiled = [Summary(longest=longest(each), launches=len(each)) for each in by_kernel]
    return Summary(name=one.folder.name, rates=len(one.rates), warnings=warnings, profiled=profiled)


def _tables(imports: list[Import]) -> Iterator[Summary]:
    """A column of medians for each kernel. It names its file if another file has that kernel."""
    files = Counter(key for one in imports for key in {(r.kernel, r.dtype) for r in one.rates})
    columns = []
    for one in imports:
        for (kernel, dtype), rows in grouped(one.rates, lambda r: (r.kernel, r.dtype)).items():
            runs = grouped(rows, lambda row: row.shape).items()
            gflops = {shape: statistics.median(row.gflops for row in some) for shape, some in runs}
            source = one.folder.name if files[kernel, dtype] > 1 else ""
            columns.append(Summary(kernel=kernel, dtype=dtype, source=source, gflops=gflops))
    for start in range(0, len(columns), COLUMNS):
        some = columns[start : start + COLUMNS]
        shapes = sorted({shape for column in some for shape in column.gflops}, key=by_work)
        left_out = len(shapes[:-MOST_ROWS])
        yield Summary(columns=some, shapes=shapes[left_out:], shapes_left_out=left_out)
