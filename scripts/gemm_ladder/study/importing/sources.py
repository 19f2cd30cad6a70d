"""Opens a user's file, and tells which of the readers it is for."""

import re
from pathlib import Path

from charset_normalizer import from_bytes

from gemm_ladder.core.describe.shapes import Shape
from gemm_ladder.core.errors import StudyError
from gemm_ladder.study.diagnose.metrics import KNOWN
from gemm_ladder.study.importing.rate_log import read_log
from gemm_ladder.study.importing.rate_table import find_rate_table, read_rate_table
from gemm_ladder.study.importing.rates import Source, understand
from gemm_ladder.study.parsing.numbers import Mark
from gemm_ladder.study.profile.ncu_export import Launch, read_launches

LARGEST_MIB = 32
HOW_TO_EXPORT = "ncu --import REPORT.ncu-rep --csv --page raw"
REMEDIES = (
    "export fewer launches",
    f"Save a spreadsheet as CSV, and a profile by: {HOW_TO_EXPORT}",
)
ENCODINGS = ["utf_8", "utf_16", "cp1252"]  # the first that fits: numbers have no language to go by
# Colours in a log, marks of byte order where files were joined, and what would steer a terminal.
UNPRINTABLE = re.compile(r"\x1b\[[0-9;]{0,20}m|[\x00-\x08\x0b-\x1f\x7f-\x9f\ufeff]")


def read_source(
    path: Path,
    mark: Mark | None = None,
    size: Shape | None = None,
    column: str = "",
    unit: str = "",
) -> Source:
    """`column` is the title of a table's rates, where the user has chosen one."""
    text, where = read_any_text(path, LARGEST_MIB, *REMEDIES), str(path)
    source = Source(path, size, column or "", unit)
    if launches := _launches(text, where, mark):
        source.launches, source.devices = launches, {x.device for x in launches} - {""}
        return source
    table = find_rate_table(text, where, needs_rates=True)
    written = [] if table else read_log(text, source)
    if not written and (table := table or find_rate_table(text, where, needs_rates=False)):
        written = source.within_limit(read_rate_table(table, source))
    if not written and source.left_out:
        raise StudyError(f"{where} holds no run that passed: {source.left_out[0]}.")
    if not written:
        raise StudyError(
            f"{where} holds no timings: no log line with GFLOP/s and a size (or --size), no rows "
            f"under a header of kernel, size and GFLOP/s, and no CSV from ncu ({HOW_TO_EXPORT})."
        )
    # Programs write a point, and so does whoever separates cells by commas.
    understand(written, source, mark, table is None or table.separator == ",")
    return source


def read_export(path: Path, mark: Mark | None = None) -> list[Launch]:
    if launches := _launches(read_any_text(path, LARGEST_MIB, *REMEDIES), str(path), mark):
        return launches
    raise StudyError(
        f"{path} is not a CSV export of ncu: no line is a header with Kernel Name and metrics. "
        f"Make one with: {HOW_TO_EXPORT}"
    )


def read_any_text(path: Path, largest_mib: int, if_too_large: str, if_not_text: str) -> str:
    """The last two are the remedies that an error offers."""
    limit = largest_mib * 2**20
    try:
        with path.open("rb") as file:
            data = file.read(limit + 1)  # a pipe has no size to ask for
    except OSError as error:
        raise StudyError(f"{path} cannot be read: {error.strerror}.") from None
    if len(data) > limit:
        raise StudyError(f"{path} is over the limit of {largest_mib} MiB: {if_too_large}.")
    readable = from_bytes(data, cp_isolation=ENCODINGS, threshold=1)
    text = min(readable, key=lambda match: ENCODINGS.index(match.encoding), default=None)
    if text is None:
        raise StudyError(f"{path} is not text. {if_not_text}")
    return UNPRINTABLE.sub("", re.sub(r"\r+\n?", "\n", str(text))).replace("\xa0", " ")


def _launches(text: str, where: str, mark: Mark | None) -> list[Launch] | None:
    launches = read_launches(text, where, KNOWN, mark)
    if launches is not None and not any(launch.readings for launch in launches):
        raise StudyError(
            f"{where} has ncu's header, but no launch with a metric that the rules read. "
            "Profile with --set full."
        )
    if launches is None and (refusal := re.search(r"==ERROR== *(.{1,200})", text)):
        line = text.count("\n", 0, refusal.start()) + 1
        raise StudyError(f"{where}, line {line}: ncu gave no counters, and said: {refusal[1]}")
    if launches is None and re.search(r"Metric Name|gpu__time_duration", text):
        raise StudyError(
            f"{where} has ncu's metrics, but no CSV header with Kernel Name above them. "
            f"Export it with: {HOW_TO_EXPORT}"
        )
    return launches
