"""What speaks against imported rates: the card's peak, or their being another card's."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

from gemm_ladder.core.describe.cards import PUBLISHED, Datasheet
from gemm_ladder.core.describe.documents import read_yaml
from gemm_ladder.core.describe.shapes import Shape
from gemm_ladder.core.folders import Study
from gemm_ladder.study.grouping import grouped
from gemm_ladder.study.importing.store import Import, ImportedRate, filed_under
from gemm_ladder.study.results.rows import PublishedRate, Timing
from gemm_ladder.study.results.runs import card_folders
from gemm_ladder.study.results.tables import read_table

ENOUGH_EQUAL = 3  # one or two rates can agree by chance

Rows = Iterable[Timing | PublishedRate | ImportedRate]


def above_peak(sheet: Datasheet, row: ImportedRate) -> str:
    tensor = sheet.tensor_fp16_tflops
    unit, peak = ("FP32", sheet.fp32_tflops) if row.dtype == "float32" else ("tensor-core", tensor)
    if row.dtype not in ("float32", "float16", "bfloat16") or row.gflops <= 1000 * peak:
        return ""
    is_possible = row.gflops <= 1000 * tensor
    why = "it takes tensor cores or a higher clock" if is_possible else "check its unit"
    limit = f"the {sheet.title}'s {unit} peak of {1000 * peak:,.0f} GFLOP/s"
    return f"{row.gflops:,.1f} GFLOP/s is above {limit}: {why}"


class Originals:
    """Every series that an import might be a copy of, as when a table was taken from a README."""

    def __init__(self, study: Study, imports: Iterable[Import]) -> None:
        self._holders: dict[tuple[Shape, float], set[tuple[str, str]]] = defaultdict(set)
        for gpu, title, rows in _series(study, imports):
            for point in _points(rows):
                self._holders[point].add((gpu, title))

    def warnings(self, one: Import) -> list[str]:
        points = _points(one.rates)
        equal = Counter(holder for point in points for holder in self._holders[point])
        return sorted(
            f"{count} of its {len(points)} rates equal those of {title}"
            for (gpu, title), count in equal.items()
            if count >= ENOUGH_EQUAL and gpu != one.gpu
        )


def _points(rows: Rows) -> set[tuple[Shape, float]]:
    """Kernel names are left out, since a copy may have others. Logs print one decimal."""
    return {(row.shape, round(row.gflops, 1)) for row in rows if row.gflops}


def _series(study: Study, imports: Iterable[Import]) -> Iterator[tuple[str, str, Rows]]:
    for folder in card_folders(study.results):
        yield folder.name, f"the measurements of {folder.name}", read_table(folder, Timing)
    for one in imports:
        yield one.gpu, f"the import {one.folder.name} of the {one.card}", one.rates
    sources = study.results / PUBLISHED / "sources.yaml"
    described = read_yaml(sources).get("series", {}) if sources.exists() else {}
    published = read_table(sources.parent, PublishedRate)
    for name, rows in grouped(published, lambda row: row.series).items():
        card = described.get(name, {}).get("card", name)
        yield filed_under(card, study)[0], f"the published figures of the {card}", rows
