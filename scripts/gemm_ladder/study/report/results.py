"""Everything that the report may know: the stored rows, and the files that describe them."""

import math
import re
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import pandas as pd

from gemm_ladder.core.describe.cards import PUBLISHED, Datasheet, load_datasheets, split_label
from gemm_ladder.core.describe.documents import Document, read_document
from gemm_ladder.core.describe.kernels import BASELINE, OUR_FOLDERS, Kernel, load_kernels
from gemm_ladder.core.describe.precisions import FP32, PRECISIONS, Precision
from gemm_ladder.core.folders import Study
from gemm_ladder.study.experiments import CARD_TABLES
from gemm_ladder.study.experiments.programs import ProgramTiming
from gemm_ladder.study.experiments.training import ProgramStep
from gemm_ladder.study.grouping import grouped
from gemm_ladder.study.results.frames import read_frame
from gemm_ladder.study.results.own_tables import own_model, read_own_table
from gemm_ladder.study.results.rows import Ceiling, PublishedRate, Row, Status, Timing
from gemm_ladder.study.results.runs import MERGED, Run, card_folders, read_runs
from gemm_ladder.study.results.tables import read_table
from gemm_ladder.study.results.winners import staleness, tuned_for

HEADLINE_TABLES = (ProgramStep, ProgramTiming)  # what the headline has beyond the main job's rows
SITTING_SECONDS = 24 * 3600  # cards of one kind that were measured so close count as one study's


class Summary(SimpleNamespace):
    """A stored row, or what was found about one thing, under the names that its template uses."""


class Series(Document):
    """A column of published figures."""

    card: str
    source: str
    note: str = ""
    note_url: str = ""


class Publications(Document):
    series: dict[str, Series]


class CardInfo:
    """A folder of results, or a datasheet that has none yet."""

    def __init__(self, gpu: str, datasheet: Datasheet | None, runs: dict[str, Run]) -> None:
        self.gpu, self.datasheet, self.runs = gpu, datasheet, runs
        self.model, self.label = split_label(gpu)
        self.latest_run = next(reversed(runs.values()), None)
        driver = self.driver = self.latest_run.card if self.latest_run else None
        self.facts: Any = driver or datasheet  # where the two differ, the driver is right
        if driver:
            self.l2_mib, self.memory_gib = driver.l2_bytes / 2**20, driver.memory_bytes / 2**30
        elif datasheet:
            self.l2_mib, self.memory_gib = datasheet.l2_mib, datasheet.memory_gb
        limits = (run.setup.power_limit_watts for run in reversed(runs.values()))
        self.power_watts = next(filter(None, limits), datasheet.power_watts if datasheet else None)
        name = driver.name if driver else self.model
        is_named_so = bool(driver and re.search("laptop|mobile|max-q", name.lower()))
        self.is_mobile = datasheet.form == "laptop" if datasheet else is_named_so
        self.model_title = datasheet.title if datasheet else name
        self.title = f"{self.model_title} ({self.label})" if self.label else self.model_title

    def was_in_use(self, run_id: str) -> bool:
        """By another process, during that run."""
        return run_id in self.runs and self.runs[run_id].card_in_use


@dataclass(frozen=True, eq=False)  # hashed by identity, so that an analysis can be cached
class Results:
    stored: dict[type[Row], list[Summary]]  # of every card
    on_ladders: dict[str, Kernel]  # as described: all but the basics
    basics: dict[str, Kernel]
    tuned: dict[str, dict[str, Kernel]]  # as they run on each card that has a folder
    cards: dict[str, CardInfo]
    published: dict[str, Series]
    folder: Path  # results/
    precision: Precision = FP32  # that the analyses look at
    named_card: str = ""  # leads, if a rung has a time on it

    @property
    def study(self) -> Study:
        return Study(self.folder.parent)

    @cached_property
    def kernels(self) -> dict[str, Kernel]:
        dtype = self.precision.dtype
        # Those of another ladder that have this type too, as `auto` and the baseline do, go last.
        kernels = sorted(
            self.on_ladders.values(), key=lambda k: k.precision.ladder != self.precision.ladder
        )
        return {k.name: k.types[dtype] for k in kernels if dtype in k.types}

    @cached_property
    def by_type(self) -> dict[str, "Results"]:
        """The same results, as seen from each type that has a ladder."""
        return {
            dtype: self if precision == self.precision else replace(self, precision=precision)
            for dtype, precision in PRECISIONS.items()
            if precision.ladder
        }

    @cached_property
    def last_measured(self) -> dict[str, float]:
        """By card, the timestamp of its last timing. Those that were sent in count as oldest."""
        merged = {path.parent.name for path in self.folder.glob(f"*/runs/*/{MERGED}")}
        return {
            gpu: max(0 if row.run_id in merged else row.measured_at.timestamp() for row in rows)
            for gpu, rows in grouped(self.stored[Timing], lambda row: row.gpu).items()
        }

    @cached_property
    def shown(self) -> list[CardInfo]:
        """One card of each model, so that a class's report is no longer than one person's.

        The first leads. Of the cards that lack the fewest FP32 rungs it was measured last, so a
        run of a few kernels takes over nothing. Of another model it is the card with most rungs.
        """
        rungs = {name: k for name, k in self.on_ladders.items() if k.description.rung is not None}
        rows = [row for row in self.stored[Timing] if row.kernel in rungs]
        timed = Counter(gpu for gpu, _ in {(row.gpu, row.kernel) for row in ok(rows)})
        tried, last = {(row.gpu, row.kernel) for row in rows}, self.last_measured

        def by_rungs(card: CardInfo) -> tuple[float, ...]:
            return -timed[card.gpu], -last.get(card.gpu, 0), not card.runs

        def by_right_to_lead(card: CardInfo) -> tuple[float, ...]:
            gpu, facts = card.gpu, card.facts
            untried = (k for k in rungs.values() if (gpu, k.name) not in tried)
            lacks = sum(k.precision == FP32 and (not facts or k.runs_on(facts.sm)) for k in untried)
            if gpu not in timed:
                return 2, -last.get(gpu, 0)
            return gpu != self.named_card, lacks, self._yields_to_a_sibling(card), -last[gpu]

        ranked = sorted(self.cards.values(), key=by_rungs)
        lead = sorted(ranked, key=by_right_to_lead)[:1]
        return [cards[0] for cards in grouped(lead + ranked, lambda card: card.model).values()]

    def _yields_to_a_sibling(self, card: CardInfo) -> bool:
        """One that was measured with it has more of the headline, or had as much of it first."""
        tables = [{row.card for row in ok(self.stored[model])} for model in HEADLINE_TABLES]
        last = self.last_measured

        def claim(each: CardInfo) -> tuple[int, float]:
            return sum(each in cards for cards in tables), -last[each.gpu]

        return any(
            (other.label, other.facts.sm) == (card.label, card.facts.sm)
            and last[other.gpu] > last[card.gpu] - SITTING_SECONDS
            and claim(other) > claim(card)
            for other in set().union(*tables)
            if other.gpu in last and other.facts and card.facts
        )

    def rows(self, model: type[Row]) -> list[Summary]:
        """The table's rows of the shown cards, in their order."""
        return [row for card in self.shown for row in self.stored[model] if row.card is card]

    def is_from_elsewhere(self, kernel: str) -> bool:
        """It has rows, which came with someone's folder of results, and no source in this study."""
        return kernel not in self.on_ladders and kernel not in self.basics

    def is_inexact(self, name: str) -> bool:
        return name in self.on_ladders and self.on_ladders[name].description.inexact

    def is_shipped(self, name: str) -> bool:
        """It came with the study."""
        if not (kernel := self.on_ladders.get(name) or self.basics.get(name)):
            return False
        return kernel.description_path.relative_to(kernel.root).parts[0] in OUR_FOLDERS

    def is_someones_own(self, name: str) -> bool:
        """It is on no ladder, and did not come with the study."""
        if not (kernel := self.on_ladders.get(name)):
            return self.is_from_elsewhere(name)
        about = kernel.description
        has_a_role = about.rung is not None or about.rival or kernel.offered or name == BASELINE
        return not (has_a_role or self.is_shipped(name))

    def table(self, name: str) -> pd.DataFrame:
        """The rows of every results/<gpu>/<name>.csv, with `gpu`, `card` and `stale`."""
        if model := next((model for model in CARD_TABLES if model.table == name), None):
            frame = read_frame(card_folders(self.folder), model, staleness())
            frame = frame[["gpu", *model.model_fields, "stale"]]
        else:
            frame = self._own_table(name)
        return frame.assign(card=[self.cards[gpu].title for gpu in frame["gpu"]])

    def _own_table(self, name: str) -> pd.DataFrame:
        is_stale, model = staleness(), own_model(name)
        rows = [
            cells | {"gpu": folder.name, "stale": is_stale(folder, model.model_validate(cells))}
            for folder in card_folders(self.folder)
            for cells in read_own_table(folder, name)
        ]
        frame = pd.DataFrame(rows) if rows else pd.DataFrame(columns=["gpu", "stale"])
        for column in set(frame) - {"gpu", "stale", "kernel", "code_hash"}:
            with suppress(ValueError):  # it is text
                frame[column] = pd.to_numeric(frame[column])
        return frame

    def ceilings(self, card: CardInfo) -> dict[str, Any]:
        """The card's rows that have a value, by the ceiling's name."""
        return {row.ceiling: row for row in ok(self.stored[Ceiling]) if row.card is card}

    @cached_property
    def rungs(self) -> list[str]:
        return [name for name, k in self.kernels.items() if k.description.rung is not None]

    @cached_property
    def plain_rungs(self) -> list[str]:
        return [name for name in self.rungs if not self.kernels[name].description.tensor_products]

    def in_order(self, names: Iterable[str]) -> list[str]:
        """Kernel names in the ladder's order, and then those that have left the study."""
        present = set(names)
        known = self.kernels | self.on_ladders | self.basics
        return [name for name in known if name in present] + sorted(present - known.keys())


def ok(rows: Iterable[Summary]) -> list[Summary]:
    return [row for row in rows if row.status == Status.OK]


def read_results(study: Study) -> Results:
    datasheets, kernels, is_stale = load_datasheets(study), load_kernels(study), staleness()
    folders = card_folders(study.results)
    runs = {folder.name: read_runs(folder) for folder in folders}
    cards = {
        gpu: CardInfo(gpu, datasheets.get(split_label(gpu)[0]), runs.get(gpu, {}))
        for gpu in sorted(datasheets | runs)
    }
    titles = [card.title for card in cards.values()]
    for card in (card for card in cards.values() if titles.count(card.title) > 1):
        card.title = f"{card.model_title} ({card.gpu})"  # no two may have the same

    def read(model: type[Row], places: list[Path]) -> list[Summary]:
        rows = ((place, row) for place in places for row in read_table(place, model))
        return [summary_of(row, cards.get(place.name), is_stale(place, row)) for place, row in rows]

    sources = study.results / PUBLISHED / "sources.yaml"
    return Results(
        stored={model: read(model, folders) for model in CARD_TABLES}
        | {PublishedRate: read(PublishedRate, [sources.parent])},
        on_ladders={name: each for name, each in kernels.items() if not each.is_basic},
        basics={name: each for name, each in kernels.items() if each.is_basic},
        tuned={gpu: tuned_for(study.results / gpu, kernels) for gpu in runs},
        cards=cards,
        published=read_document(Publications, sources).series if sources.exists() else {},
        folder=study.results,
    )


def summary_of(row: Row, card: CardInfo | None, stale: bool) -> Summary:
    """Its cells, with NaN for a gap. A product has its `shape` too, and a timing its `problem`."""
    cells = {column: math.nan if cell is None else cell for column, cell in vars(row).items()}
    cells |= {name: getattr(row, name) for name in ("shape", "problem") if hasattr(type(row), name)}
    origin = {"gpu": card and card.gpu, "card": card, "source": type(row), "original": row}
    return Summary(**cells, **origin, stale=stale)
