"""Finds a series that equals another card's, as when a table was copied from a README."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from gemm_ladder.core.describe.cards import PUBLISHED
from gemm_ladder.core.describe.documents import read_yaml
from gemm_ladder.core.describe.shapes import Shape
from gemm_ladder.study.importing.cards import Catalogue
from gemm_ladder.study.importing.store import Import
from gemm_ladder.study.results.rows import PublishedRate, Timing
from gemm_ladder.study.results.runs import card_folders
from gemm_ladder.study.results.tables import read_table

ENOUGH_EQUAL = 3  # one or two rates can agree by chance

Point = tuple[Shape, float]


class Series(NamedTuple):
    gpu: str
    title: str
    points: frozenset[Point]


def _series(gpu: str, title: str, rates: Iterable[Point]) -> Series:
    """Kernel names are left out, since a copy may have others. Logs print one decimal."""
    return Series(gpu, title, frozenset((shape, round(gflops, 1)) for shape, gflops in rates))


def _imported(one: Import) -> Series:
    title = f"the import {one.folder.name} of the {one.card}"
    return _series(one.gpu, title, ((row.shape, row.gflops) for row in one.rates))


def _in_results(cards: Catalogue) -> Iterator[Series]:
    results = cards.study.results
    for folder in card_folders(results):
        rates = ((row.shape, row.gflops) for row in read_table(folder, Timing) if row.gflops)
        yield _series(folder.name, f"the measurements of {folder.name}", rates)
    published = defaultdict(list)
    for row in read_table(results / PUBLISHED, PublishedRate):
        published[row.series].append((row.shape, row.gflops))
    sources = results / PUBLISHED / "sources.yaml"
    described = read_yaml(sources).get("series", {}) if sources.exists() else {}
    for name, points in published.items():
        card = described.get(name, {}).get("card", name)
        yield _series(cards.find(card).gpu, f"the published figures of the {card}", points)


class Originals:
    """Every series that an import might be a copy of."""

    def __init__(self, cards: Catalogue, imports: Iterable[Import]) -> None:
        self._holders: dict[Point, list[Series]] = defaultdict(list)
        for each in dict.fromkeys([*_in_results(cards), *map(_imported, imports)]):
            for point in each.points:
                self._holders[point].append(each)

    def warnings(self, one: Import) -> list[str]:
        points = _imported(one).points
        equal = Counter(
            other
            for point in points
            for other in self._holders.get(point, ())
            if other.gpu != one.gpu
        )
        return sorted(
            f"{count} of its {len(points)} rates equal those of {other.title}"
            for other, count in equal.items()
            if count >= ENOUGH_EQUAL
        )
