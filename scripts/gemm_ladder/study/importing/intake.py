"""One call of `gemm-ladder import`: read everything, then store it and say what was understood."""

import statistics
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from gemm_ladder.core.describe.shapes import Shape, by_work, parse_shape
from gemm_ladder.core.errors import StudyError, unknown
from gemm_ladder.core.folders import enclosing_study, shown
from gemm_ladder.study.importing import store
from gemm_ladder.study.importing.cards import Catalogue, NamedCard, checked_title
from gemm_ladder.study.importing.copies import Originals
from gemm_ladder.study.importing.sources import Source, read_source
from gemm_ladder.study.parsing.numbers import Mark

MOST_LISTED = 20  # kernels or warnings of one file


def import_files(
    paths: Sequence[Path],
    gpu: str,
    namings: Sequence[str],
    size: str | None,
    mark: Mark | None,
    column: str | None = None,
) -> list[str]:
    """Returns the lines to show the user."""
    study = enclosing_study()
    if study is None:
        raise StudyError("There is no study here to import into: make one with gemm-ladder init.")
    cards = Catalogue(study)
    card, shape = cards.find(checked_title(gpu)), parse_shape(size) if size else None
    sources, faults = [], []
    for path in paths:
        try:
            sources.append(_held_to_peak(read_source(path, mark, shape, column), card, cards))
        except StudyError as error:
            faults.append(str(error))
    if faults:
        raise StudyError("\n".join([*faults, "Nothing was imported."]))

    names, folder = _names(namings, sources), store.imports_folder(study.results) / card.gpu
    originals = Originals(cards, store.stored_imports(study.results))
    said = [] if card.is_known else [f"config/gpus has no {card.title}: filed as {card.gpu}."]
    firsts: dict[str, Source] = {}
    imports = []
    for source in sources:
        if (first := firsts.setdefault(store.digest(source), source)) is not source:
            said.append(f"{source.path}: skipped, since it has the figures of {first.path}.")
            continue
        imports.append(new := store.prepare(source, folder, card.title, names))
        said += _summary(source, new)
        warnings = [*originals.warnings(new), *_doubts(source, card, cards)]
        said += _some([f"Warning: {source.path}: {warning}." for warning in warnings])
    for new in imports:
        store.save(new)
    return [*said, "To see it in the report: snakemake --cores 1 --config measure=never"]


def _held_to_peak(source: Source, card: NamedCard, cards: Catalogue) -> Source:
    rates = []
    for rate in source.rates:
        warnings = (rate.warning, cards.above_peak(card, rate.dtype, rate.gflops))
        rates.append(rate._replace(warning="; ".join(filter(None, warnings))))
    return replace(source, rates=rates)


def _names(namings: Sequence[str], sources: Sequence[Source]) -> dict[str, str]:
    """OLD=NEW pairs. A bare NEW will do where the files hold one kernel."""
    labels = {rate.label.lower() for source in sources for rate in source.rates}
    known = labels | {f"kernel_{label}" for label in labels if label.isdigit()}
    known |= {name for s in sources for label, name in s.usual_names.items() if label in labels}
    names: dict[str, str] = {}
    for pair in (pair for naming in namings for pair in naming.lower().split(",")):
        old, _, new = (part.strip() for part in pair.rpartition("="))
        if not labels:
            raise StudyError("--name is for logs and tables. A profile keeps ncu's names.")
        if not new or not new.isprintable() or not (old or len(labels) == 1):
            raise StudyError(f"--name {pair} must have the form OLD=NEW, as in 6=vectorized.")
        old = old or min(labels)
        if old not in known:
            raise unknown("kernel in --name", old, labels)
        if names.setdefault(old, new) != new:
            raise StudyError(f"--name gives {old} two names: {names[old]} and {new}.")
    return names


def _summary(source: Source, new: store.Import) -> Iterator[str]:
    count = len(source.rates or source.launches)
    one, many = ("rate", "rates") if new.rates else ("launch", "launches")
    verb = "replacing" if new.folder.exists() else "stored in"
    yield f"{source.path}: {count} {one if count == 1 else many}, {verb} {shown(new.folder)}"
    series: dict[str, dict[Shape, list[float]]] = defaultdict(lambda: defaultdict(list))
    for rate, row in zip(source.rates, new.rates, strict=True):
        was = "" if rate.label.lower() == row.kernel else f" (the file's {rate.label})"
        dtype = "" if row.dtype == "float32" else f" in {row.dtype}"
        series[f"{row.kernel}{was}{dtype}"][row.shape].append(row.gflops)
    lines = []
    for kernel, runs in series.items():
        largest = max(runs, key=by_work)
        lines.append(f"  {kernel}: {statistics.median(runs[largest]):,.1f} GFLOP/s at {largest}")
    yield from _some(lines)
    if any(rate.label.isdigit() for rate in source.rates):
        taken = "are taken as siboehm/SGEMM_CUDA's" if source.usual_names else "may mean any kernel"
        yield f"  The numbers {taken}. To name one, import again with --name NUMBER=NAME."


def _doubts(source: Source, card: NamedCard, cards: Catalogue) -> Iterator[str]:
    for device in sorted(source.devices)[:MOST_LISTED]:
        if not cards.could_be(card, device):
            yield f"it names the device {device}, but is filed under {card.title}"
    yield from (f"line {rate.line}: {rate.warning}" for rate in source.rates if rate.warning)
    runs = Counter((rate.label.lower(), rate.dtype, rate.shape) for rate in source.rates)
    for (label, _, shape), count in runs.items():
        if count > 1:
            yield f"kernel {label} has {count} rates at {shape}, and the report shows their median"


def _some(lines: list[str]) -> list[str]:
    rest = len(lines) - MOST_LISTED
    return [*lines[:MOST_LISTED], f"  and {rest} more"] if rest > 0 else lines
