"""Results on their way from one study to another: in a file, or through git.

An export is gzipped JSON with the text of each file. It has no links and no code to unpack, and
its rows are parsed and written anew, so nothing of a stranger's is stored unchecked.
"""

import gzip
import re
import zlib
from argparse import Namespace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any, Literal

from pydantic import Field, ValidationError

from gemm_ladder.core.describe.cards import PUBLISHED, load_datasheets, split_label, with_label
from gemm_ladder.core.describe.documents import Document
from gemm_ladder.core.describe.kernels import load_kernels
from gemm_ladder.core.errors import StudyError, unknown
from gemm_ladder.core.files import read_text, write_atomically
from gemm_ladder.core.folders import Study, find_study, shown
from gemm_ladder.study.cli import own_study
from gemm_ladder.study.experiments import CARD_TABLES
from gemm_ladder.study.grouping import grouped
from gemm_ladder.study.jobs.publish_results import refresh
from gemm_ladder.study.parsing.cards import resolve_card
from gemm_ladder.study.results.own_tables import own_model
from gemm_ladder.study.results.privacy import without_paths
from gemm_ladder.study.results.publish import locked, merge
from gemm_ladder.study.results.rows import Finalist, Measured, Resources, Row, Timing
from gemm_ladder.study.results.runs import MERGED, card_folders, read_runs, run_folder
from gemm_ladder.study.results.tables import guarded, parse_table, read_table, write_table
from gemm_ladder.study.results.winners import tuned_for

MOST_BYTES, MOST_FILES = 20_000_000, 2000  # unpacked
LIMITS = f"{MOST_BYTES // 10**6} MB and {MOST_FILES:,} files, unpacked"
GZIP = b"\x1f\x8b"  # how such a file begins
CARD = r"^[a-z0-9][a-z0-9_-]{0,59}(@[a-z0-9][a-z0-9_-]{0,39})?$"
TABLE = re.compile(r"((?:builtin/)?[a-z0-9_][a-z0-9_.-]{0,99})\.csv")
OF_A_RUN = re.compile(
    r"runs/[0-9TZ]{16}-[0-9a-f]{6}/(run\.json|\w[\w.-]{0,99}\.(log|columns\.txt))", re.ASCII
)
CONFLICT = re.compile(
    r"^<{7}[^\n]*\n(.*?)(?:^\|{7}.*?)?^={7}\n(.*?)^>{7}[^\n]*\n?", re.MULTILINE | re.DOTALL
)

Tables = dict[type[Row], list[Row]]


class Export(Document):
    format: Literal["gemm-ladder results 1"] = "gemm-ladder results 1"
    card: Annotated[str, Field(pattern=CARD)]
    files: Annotated[dict[str, str], Field(max_length=MOST_FILES)]  # by their path in its folder


def export(arguments: Namespace) -> None:
    study, file = find_study(), arguments.file
    cards = [folder.name for folder in card_folders(study.results) if read_runs(folder)]
    model, label = split_label(Path(arguments.card).name.lower())
    model = resolve_card(model, load_datasheets(study), [split_label(gpu)[0] for gpu in cards])
    if (card := with_label(model, label)) not in cards:
        raise unknown("measured card", card, cards)
    if file.suffix == ".csv" or (file.exists() and not file.read_bytes().startswith(GZIP)):
        raise StudyError(f"{file} names another kind of file: choose one such as {card}.json.gz.")
    folder = study.results / card
    paths = {p.relative_to(folder).as_posix(): p for p in sorted(folder.rglob("[!.]*.*"))}
    files = without_paths({name: read_text(p) for name, p in paths.items() if _is_sent(name)})
    data = Export.model_construct(card=card, files=files).model_dump_json().encode()
    tables = _checked(_unpacked(data, shown(folder)), study)  # as its receiver will
    write_atomically(file, gzip.compress(data, mtime=0))
    *_, run = read_runs(folder).values()
    print(f"{file} ({file.stat().st_size / 1e3:,.0f} kB) holds results/{card}: {run.card.name}")
    print(*(f"  {model.table}.csv: {len(rows):,} rows" for model, rows in tables.items()), sep="\n")
    print(f"  runs/: {len(files) - len(tables)} files, with dates, versions and the jobs' logs")
    for name in (name for name in paths if name not in files and name.endswith(".csv")):
        print(f"{name} is left out: name it in lower case, digits and _.")


def merge_file(arguments: Namespace) -> None:
    print((settle_conflict if arguments.file.suffix == ".csv" else merge_export)(arguments.file))


def merge_export(file: Path) -> str:
    study = own_study()
    try:
        with gzip.open(file) as packed:
            sent = _unpacked(packed.read(MOST_BYTES + 1), file)
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise StudyError(f"{file} was not made by gemm-ladder export, or is cut off.") from None
    tables = _checked(sent, study)
    of_runs = {name: text for name, text in sent.files.items() if OF_A_RUN.fullmatch(name)}
    run_ids = sorted({name.split("/")[1] for name in of_runs})
    # Each row is a measurement of somebody's, so two that would replace each other stay apart.
    for card in (sent.card, with_label(split_label(sent.card)[0], run_ids[-1][-6:])):
        with locked(folder := study.results / card):
            stored = {model: read_table(folder, model) for model in tables | {Timing: []}}
            if (news := _news(stored, tables)) is None:
                continue
            for run_id in sorted(set(run_ids) - read_runs(folder).keys()):
                write_atomically(run_folder(folder, run_id) / MERGED, "")
            for name in (name for name in of_runs if not (folder / name).exists()):
                write_atomically(folder / name, of_runs[name])
            for model in filter(news.get, news):
                write_table(folder, model, [*stored[model], *news[model]])
        refresh(study, card)
        apart = f" results/{sent.card} has other results for the same cases." * (card != sent.card)
        return f"Added {sum(map(len, news.values())):,} rows to results/{card}.{apart}"
    raise StudyError(f"{file} disagrees with the rows of its own runs in results/{card}.")


def settle_conflict(path: Path) -> str:
    """Where both sides measured the same, the newer row stays, as in any run."""
    text, name = read_text(path), str(shown(path))
    if not CONFLICT.search(text):
        raise StudyError(f"{name} has no conflict marks. To add another tool's table, use import.")
    folder = path.absolute().parents[path.absolute().parent.name == "builtin"]
    model = _model(path.absolute().relative_to(folder).as_posix().removesuffix(".csv"))
    sides = [CONFLICT.sub(group, text) for group in (r"\1", r"\2")]
    ours, theirs = (parse_table(side, f"one side of {name}", model) for side in sides)
    shared = [run_id for run_id, run in read_runs(folder).items() if run.card_in_use]
    if model in CARD_TABLES:
        rows = merge(ours, theirs, shared_runs=shared)
    else:  # only its rule knows its key
        rows = ours + [row for row in theirs if row not in ours]
    write_table(folder, model, rows, before=sides[0])
    return f"{name} has {len(rows):,} rows from both sides. Now git add it."


def _is_sent(name: str) -> bool:
    return bool(TABLE.fullmatch(name) or OF_A_RUN.fullmatch(name))


def _model(table: str) -> type[Row]:
    return next((model for model in CARD_TABLES if model.table == table), None) or own_model(table)


def _unpacked(data: bytes, where: Path) -> Export:
    if len(data) > MOST_BYTES:
        raise StudyError(f"{where} is over the limit of {LIMITS}.")
    try:
        return Export.model_validate_json(data)
    except ValidationError:
        raise StudyError(f"{where} is no card's results in our format, within {LIMITS}.") from None


def _checked(sent: Export, study: Study) -> Tables:
    """Reads it in a scratch folder as the study would, so that a bad file changes nothing."""
    if strays := [name for name in sent.files if not _is_sent(name)]:
        raise StudyError(f"{strays[0]!r} is neither a table nor a file of a run.")
    with TemporaryDirectory() as scratch:
        folder = Path(scratch, sent.card)
        for name, text in sent.files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(text, encoding="utf-8")
        try:
            runs = read_runs(folder)
            models = (_model(found[1]) for found in map(TABLE.fullmatch, sent.files) if found)
            tables = {model: list(map(_as_text, read_table(folder, model))) for model in models}
            tuned_for(folder, load_kernels(study))
        except StudyError as error:
            raise StudyError(str(error).replace(f"{scratch}/", "")) from None
    if sent.card == PUBLISHED or not runs:
        raise StudyError(f"{sent.card} has no run, so it is no measured card.")
    cited = {row.run_id for rows in tables.values() for row in rows if isinstance(row, Measured)}
    whole = {run.run_id for name, run in runs.items() if run.run_id == name}
    if unknown_runs := sorted((cited | runs.keys()) - whole):
        raise StudyError(f"The record of the run {unknown_runs[0]!r} is missing, or was edited.")
    return tables


def _as_text(row: Row) -> Row:
    """A formula in a column of the sender's must not run in our spreadsheet."""
    texts = (text for pair in row.added_cells().items() for text in pair)
    safe = {text: text if text.startswith("'") else guarded(text) for text in texts}
    added = {safe[title]: safe[cell] for title, cell in row.added_cells().items()}
    return row.model_validate(vars(row) | added)


def _news(stored: Tables, sent: Tables) -> Tables | None:
    """The rows that we lack, or None if one of ours has the key of another measurement."""

    def by_key(rows: list[Row]) -> dict[Any, list[Row]]:
        # The key of a user's table is known to its rule alone.
        return grouped(rows, lambda row: row.key or frozenset(row))

    news = {}
    for model in sent:
        ours, theirs = by_key(stored[model]), by_key(sent[model])
        for key in ours.keys() & theirs if model is not Resources else ():  # any machine has those
            if list(map(vars, ours[key])) != list(map(vars, theirs[key])):
                return None
        news[model] = [row for key in theirs if key not in ours for row in theirs[key]]
    # Their tuning winners would change the code that our times are of.
    return None if news.get(Finalist) and stored.get(Timing) else news
