"""Add old logs, tables and ncu exports to the report, marked as imported.

It reads logs in the format of siboehm/SGEMM_CUDA and its forks, tables of kernel, size and
GFLOP/s, and the CSV files of Triton, nvbench and ncu. If one cannot be read, nothing is stored.
See docs/importing.md.
"""

import argparse
import re
import statistics
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from gemm_ladder.core.describe.cards import Datasheet, card_id, load_datasheets, split_label
from gemm_ladder.core.describe.sizes import by_work, parse_shape
from gemm_ladder.core.errors import StudyError, unknown
from gemm_ladder.core.folders import enclosing_study, shown
from gemm_ladder.study.grouping import grouped
from gemm_ladder.study.importing import store
from gemm_ladder.study.importing.doubts import Originals, above_peak
from gemm_ladder.study.importing.rates import Source
from gemm_ladder.study.importing.sources import read_source
from gemm_ladder.study.parsing import units

MOST_LISTED = 20  # kernels or warnings of one file
CARD_NAME = re.compile(r"(?=.*[A-Za-z0-9])[^/\\]{1,60}")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("files", metavar="FILE", nargs="+", type=Path)
    add("--gpu", metavar="NAME", required=True, help="the card that they ran on")
    add("--name", metavar="OLD=NEW", action="append", default=[], help="as in 2=tiled,6=vectorized")
    add("--size", help="for rates without a whole one: 4096, or MxNxK")
    add("--rate", metavar="COLUMN", default="", help="a table's rates or times")
    add("--unit", type=str.lower, default="", help="for columns that name none: TFLOP/s, or ms")
    add("--decimal", choices=("point", "comma"), help="the decimal mark, if a file leaves it open")


def main(arguments: argparse.Namespace) -> int:
    """Reads everything, then stores it and says what was understood."""
    card, unit, size = " ".join(arguments.gpu.split()), arguments.unit, arguments.size
    if (study := enclosing_study()) is None:
        raise StudyError("There is no study here to import into: make one with gemm-ladder init.")
    if not (CARD_NAME.fullmatch(card) and card.isprintable()):
        raise StudyError(f"{card[:60]!r} is not the name of a card: write one such as RTX 3090.")
    if not re.fullmatch(f"|{units.RATE}|{units.TIME}", unit):
        raise StudyError(f"--unit {unit} is no rate or time: write one such as TFLOP/s or ms.")
    (gpu, title), sheets = store.filed_under(card, study), load_datasheets(study)
    sheet, shape = sheets.get(split_label(gpu)[0]), parse_shape(size) if size else None
    sources, faults = [], []
    for path in arguments.files:
        try:
            sources.append(read_source(path, arguments.decimal, shape, arguments.rate, unit))
        except StudyError as error:
            faults.append(str(error))
    if faults:
        raise StudyError("\n".join([*faults, "Nothing was imported."]))

    names, folder = _names(arguments.name, sources), store.imports_folder(study.results) / gpu
    originals = Originals(study, store.stored_imports(study.results))
    said = [] if sheet else [f"config/gpus has no {title}: filed as {gpu}."]
    imports = []
    for source, *copies in grouped(sources, store.digest).values():
        for place, rate in enumerate(source.rates):
            both = rate.warning, above_peak(sheet, rate.dtype, rate.gflops)
            source.rates[place] = rate._replace(warning="; ".join(filter(None, both)))
        imports.append(new := store.prepare(source, folder, title, names))
        warnings = [*originals.warnings(new), *_doubts(source, new, sheets)]
        said += _summary(source, new)
        said += _some([f"Warning: {source.path}: {warning}." for warning in warnings])
        said += [f"{c.path}: skipped, since it has the figures of {source.path}." for c in copies]
    for new in imports:
        store.save(new)
    print(*said, "To see it in the report: snakemake --cores 1 --config measure=never", sep="\n")
    return 0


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
    was, lines = {}, []
    for rate, row in zip(source.rates, new.rates, strict=True):
        was[row.kernel] = "" if rate.label.lower() == row.kernel else f" (the file's {rate.label})"
    for (kernel, dtype), rows in grouped(new.rates, lambda row: (row.kernel, row.dtype)).items():
        largest = max((row.shape for row in rows), key=by_work)
        gflops = statistics.median(row.gflops for row in rows if row.shape == largest)
        typed = "" if dtype == "float32" else f" in {dtype}"
        lines.append(f"  {kernel}{was[kernel]}{typed}: {gflops:,.1f} GFLOP/s at {largest}")
    yield from _some(lines)
    if any(rate.label.isdigit() for rate in source.rates):
        taken = "are taken as siboehm/SGEMM_CUDA's" if source.usual_names else "may mean any kernel"
        yield f"  The numbers {taken}. To name one, import again with --name NUMBER=NAME."


def _doubts(source: Source, new: store.Import, sheets: Mapping[str, Datasheet]) -> Iterator[str]:
    # A P100-SXM2 is a P100, whatever label the user has added.
    model = re.escape(re.split(r"[-_@.]", new.gpu)[0])
    for device in sorted(source.devices)[:MOST_LISTED]:
        if not re.search(f"{model}(?!0|ti|super)", card_id(device, sheets)):
            yield f"it names the device {device}, but is filed under {new.card}"
    yield from (f"{reason}, and is left out" for reason in source.left_out)
    yield from (f"line {rate.line}: {rate.warning}" for rate in source.rates if rate.warning)
    runs = Counter((rate.label.lower(), rate.dtype, rate.shape) for rate in source.rates)
    for (label, _, shape), count in runs.items():
        if count > 1:
            yield f"kernel {label} has {count} rates at {shape}, and the report shows their median"


def _some(lines: list[str]) -> list[str]:
    rest = len(lines) - MOST_LISTED
    return [*lines[:MOST_LISTED], f"  and {rest} more"] if rest > 0 else lines
