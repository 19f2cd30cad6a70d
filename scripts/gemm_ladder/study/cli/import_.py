"""`import`: reads all the files, then stores them and says what was understood."""

import hashlib
import re
import statistics
from argparse import Namespace
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from gemm_ladder.core.describe.cards import Datasheet, card_id, load_datasheets, split_label
from gemm_ladder.core.errors import StudyError, unknown
from gemm_ladder.core.folders import shown
from gemm_ladder.study.cli import own_study
from gemm_ladder.study.describe.sizes import by_work, parse_shape
from gemm_ladder.study.grouping import grouped
from gemm_ladder.study.importing import store
from gemm_ladder.study.importing.doubts import Originals, above_peak
from gemm_ladder.study.importing.rates import Source
from gemm_ladder.study.importing.sources import read_source
from gemm_ladder.study.parsing import units
from gemm_ladder.study.results.publish import with_added_cells
from gemm_ladder.study.results.rows import Row
from gemm_ladder.study.results.tables import read_table, write_table

MOST_LISTED = 20  # kernels or warnings of one file
CARD_NAME = re.compile(r"(?=.*[A-Za-z0-9])[^/\\]{1,60}")
# Some compilers name a lambda after the file that it stands in.
DIRECTORIES = re.compile(r"(?<= at )[^()<>]{1,500}[/\\]")


def main(arguments: Namespace) -> None:
    study, card, unit = own_study(), " ".join(arguments.gpu.split()), arguments.unit
    if not (CARD_NAME.fullmatch(card) and card.isprintable()):
        raise StudyError(f"{card[:60]!r} is not the name of a card: write one such as RTX 3090.")
    if not re.fullmatch(f"|{units.RATE}|{units.TIME}", unit):
        raise StudyError(f"--unit {unit} is no rate or time: write one such as TFLOP/s or ms.")
    (gpu, card), sheets = store.filed_under(card, study), load_datasheets(study)
    sheet, size = sheets.get(split_label(gpu)[0]), arguments.size and parse_shape(arguments.size)
    sources, faults = [], []
    for path in arguments.files:
        try:
            sources.append(read_source(path, arguments.decimal, size, arguments.rate, unit))
        except StudyError as error:
            faults.append(str(error))
    if faults:
        raise StudyError("\n".join([*faults, "Nothing was imported."]))

    names, home = _names(arguments.name, sources), study.results / store.IMPORTED / gpu
    originals, tables = Originals(study, store.stored_imports(study.results)), {}
    said = [] if sheet else [f"config/gpus has no {card}: filed as {gpu}."]
    for digest, (source, *copies) in grouped(sources, _digest).items():
        # The same figures go where they went before, and other figures never replace them.
        stem = re.sub(r"[^a-z0-9]+", "_", source.path.stem.lower())[:60].strip("_") or "file"
        folder = min(home.glob(f"*-{digest}"), default=home / f"{stem}-{digest}")
        rates, counters = [*_rates(source, names, card, sheet)], [*_counters(source, card)]
        new = store.Import(folder, gpu, card, rates, counters)
        rows: list[Row] = [*rates, *counters]
        tables[folder] = list(with_added_cells(rows, read_table(folder, type(rows[0]))))
        said += _summary(source, new)
        warnings = [*originals.warnings(new), *_doubts(source, new, sheets)]
        said += _some([f"Warning: {source.path}: {warning}." for warning in warnings])
        said += [f"{c.path}: skipped, since it has the figures of {source.path}." for c in copies]
    for folder, rows in tables.items():
        write_table(folder, type(rows[0]), rows)
    print(*said, "To see it in the report: snakemake --cores 1 --config measure=never", sep="\n")


def _digest(source: Source) -> str:
    """Of what the file says, so that it outlives --name, and a spreadsheet's saving."""
    rates = sorted((row.kernel, row.dtype, row.shape, row.gflops) for row in source.rates)
    launches = [(launch.name, sorted(launch.counters.items())) for launch in source.launches]
    return hashlib.sha256(repr((rates, launches)).encode()).hexdigest()[:8]


def _usual_name(source: Source, label: str) -> str:
    return source.usual_names.get(label, f"kernel_{label}" if label.isdigit() else label)


def _names(namings: Sequence[str], sources: Sequence[Source]) -> dict[str, str]:
    """OLD=NEW pairs. A bare NEW will do where the files hold one kernel."""
    labels = {row.kernel for source in sources for row in source.rates}
    usual = {_usual_name(source, row.kernel) for source in sources for row in source.rates}
    names: dict[str, str] = {}
    for pair in (pair for naming in namings for pair in naming.lower().split(",")):
        old, _, new = (part.strip() for part in pair.rpartition("="))
        if not labels:
            raise StudyError("--name is for logs and tables. A profile keeps ncu's names.")
        if not new or not new.isprintable() or not (old or len(labels) == 1):
            raise StudyError(f"--name {pair} must have the form OLD=NEW, as in 6=vectorized.")
        if (old := old or min(labels)) not in labels | usual:
            raise unknown("kernel in --name", old, labels)
        if names.setdefault(old, new) != new:
            raise StudyError(f"--name gives {old} two names: {names[old]} and {new}.")
    return names


def _rates(
    source: Source, names: Mapping[str, str], card: str, sheet: Datasheet | None
) -> Iterator[store.ImportedRate]:
    labels: dict[str, str] = {}
    for row in source.rates:
        usual = _usual_name(source, row.kernel)
        kernel = names.get(row.kernel) or names.get(usual, usual)
        if (other := labels.setdefault(kernel, row.kernel)) != row.kernel:
            clash = f"the kernels {other} and {row.kernel} would both be called {kernel}"
            raise StudyError(f"{source.path}: {clash}. Name each with --name.")
        warning = "; ".join(filter(None, (row.warning, above_peak(sheet, row) if sheet else "")))
        yield row.model_copy(update={"card": card, "kernel": kernel, "warning": warning})


def _counters(source: Source, card: str) -> Iterator[store.ImportedCounter]:
    for launch in source.launches:
        name = DIRECTORIES.sub("", launch.name) or "unnamed"
        for metric, reading in sorted(launch.readings.items()):
            cells = {"metric": metric} | reading._asdict()
            yield store.ImportedCounter(card=card, launch=launch.id, launch_name=name, **cells)


def _summary(source: Source, new: store.Import) -> Iterator[str]:
    count = len(source.rates or source.launches)
    noun = (("rate", "rates") if new.rates else ("launch", "launches"))[count > 1]
    verb = "replacing" if new.folder.exists() else "stored in"
    yield f"{source.path}: {count} {noun}, {verb} {shown(new.folder)}"
    lines, labels = [], {b.kernel: a.kernel for a, b in zip(source.rates, new.rates, strict=True)}
    for (kernel, dtype), rows in grouped(new.rates, lambda row: (row.kernel, row.dtype)).items():
        largest = max((row.shape for row in rows), key=by_work)
        gflops = statistics.median(row.gflops for row in rows if row.shape == largest)
        was = "" if labels[kernel] == kernel else f" (the file's {labels[kernel]})"
        lines.append(f"  {kernel}{was} in {dtype}: {gflops:,.1f} GFLOP/s at {largest}")
    yield from _some(lines)
    if any(map(str.isdigit, labels.values())):
        taken = "are taken as siboehm/SGEMM_CUDA's" if source.usual_names else "may mean any kernel"
        yield f"  The numbers {taken}. To name one, import again with --name NUMBER=NAME."


def _doubts(source: Source, new: store.Import, sheets: Mapping[str, Datasheet]) -> Iterator[str]:
    # A P100-SXM2 is a P100, whatever label the user has added.
    model = re.escape(re.split(r"[-_@.]", new.gpu)[0])
    for device in sorted(source.devices)[:MOST_LISTED]:
        if not re.search(f"{model}(?!0|ti|super)", card_id(device, sheets)):
            yield f"it names the device {device}, but is filed under {new.card}"
    yield from (f"{reason}, and is left out" for reason in source.left_out)
    yield from (f"{row.kernel} at {row.shape}: {row.warning}" for row in new.rates if row.warning)
    runs = Counter((row.kernel, row.dtype, row.shape) for row in new.rates)
    for (kernel, _, shape), count in runs.items():
        if count > 1:
            yield f"{kernel} has {count} rates at {shape}, and the report shows their median"


def _some(lines: list[str]) -> list[str]:
    rest = len(lines) - MOST_LISTED
    return [*lines[:MOST_LISTED], f"  and {rest} more"] if rest > 0 else lines
