"""Opens a user's file, and tells which of the readers it is for."""

import re
import unicodedata
from pathlib import Path

from charset_normalizer import from_bytes

from gemm_ladder.core.describe.shapes import Shape
from gemm_ladder.core.errors import StudyError
from gemm_ladder.study.diagnose.metrics import KNOWN
from gemm_ladder.study.importing.rate_log import read_log
from gemm_ladder.study.importing.rate_table import find_rate_table, read_rate_table
from gemm_ladder.study.importing.rates import Source, understood, within_limit
from gemm_ladder.study.parsing import LineError, in_file
from gemm_ladder.study.parsing.numbers import Mark, decide_mark
from gemm_ladder.study.profile.ncu_export import Launch, read_launches

LARGEST_MIB = 32
HOW_TO_EXPORT = "ncu --import REPORT.ncu-rep --csv --page raw"
REMEDY = f"Save a table as CSV, or a profile of few launches by: {HOW_TO_EXPORT}"
NO_HEADER = f"has no CSV header with Kernel Name and ncu's metrics. Make one by: {HOW_TO_EXPORT}"
ENCODINGS = ["utf_8", "utf_16", "cp1252"]  # the first that fits: numbers have no language to go by
# Colours in a log, marks of byte order where files were joined, and what would steer a terminal.
UNPRINTABLE = re.compile(r"\x1b\[[0-9;]{0,20}m|[\x00-\x08\x0b-\x1f\x7f-\x9f\ufeff]")


def read_source(
    path: Path, mark: Mark | None = None, size: Shape | None = None, rate: str = "", unit: str = ""
) -> Source:
    """The others are the options of `import`."""
    text, source = read_any_text(path, LARGEST_MIB, REMEDY), Source(path, size, rate, unit)
    with in_file(path):
        if launches := _launches(text, path, mark):
            source.launches, source.devices = launches, {x.device for x in launches} - {""}
            return source
        table = find_rate_table(text, needs_rates=True)
        written = [] if table else read_log(text, source)
        if not written and (table := table or find_rate_table(text, needs_rates=False)):
            written = within_limit(read_rate_table(table, source))
        tokens = [each for row in written for each in (row.rate, row.time, *row.dimensions) if each]
        # Programs write a point, and so does whoever separates cells by commas.
        is_likely = (not table or table.separator == ",") and all("," not in t.text for t in tokens)
        mark = mark or decide_mark(tokens, "point" if is_likely else None)
        source.rates = list(understood(written, mark, rate))
    if source.rates:
        return source
    if source.left_out:
        raise StudyError(f"{path} holds no run that passed: {source.left_out[0]}.")
    raise StudyError(
        f"{path} holds no timings: no log line with GFLOP/s and a size (or --size), no rows "
        f"under a header of kernel, size and GFLOP/s, and no CSV from ncu ({HOW_TO_EXPORT})."
    )


def read_export(path: Path, mark: Mark | None = None) -> list[Launch]:
    with in_file(path):
        if launches := _launches(read_any_text(path, LARGEST_MIB, REMEDY), path, mark):
            return launches
    raise StudyError(f"{path} {NO_HEADER}")


def read_any_text(path: Path, largest_mib: int, remedy: str) -> str:
    limit = largest_mib * 2**20
    try:
        with path.open("rb") as file:
            data = file.read(limit + 1)  # a pipe has no size to ask for
    except OSError as error:
        raise StudyError(f"{path} cannot be read: {error.strerror}.") from None
    if len(data) > limit:
        raise StudyError(f"{path} is over the limit of {largest_mib} MiB. {remedy}")
    readable = from_bytes(data, cp_isolation=ENCODINGS, threshold=1)
    text = min(readable, key=lambda match: ENCODINGS.index(match.encoding), default=None)
    if text is None:
        raise StudyError(f"{path} is not text. {remedy}")
    composed = unicodedata.normalize("NFC", str(text))  # or one name could count as two
    return UNPRINTABLE.sub("", re.sub(r"\r+\n?", "\n", composed)).replace("\xa0", " ")


def _launches(text: str, path: Path, mark: Mark | None) -> list[Launch]:
    """Empty only if the text has nothing of ncu's."""
    if (launches := read_launches(text, KNOWN, mark)) is not None:
        if any(launch.readings for launch in launches):
            return launches
        raise StudyError(f"{path} has no metric that the rules read. Profile with --set full.")
    if refusal := re.search(r"==ERROR== *(.{1,200})", text):
        line = text.count("\n", 0, refusal.start()) + 1
        raise LineError(line, f"ncu gave no counters, and said: {refusal[1]}")
    if re.search(r"Metric Name|gpu__time_duration", text):
        raise StudyError(f"{path} {NO_HEADER}")
    return []
