"""Opens a user's file, and tells which of the readers it is for."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from gemm_ladder.core.describe.shapes import Shape
from gemm_ladder.core.errors import StudyError
from gemm_ladder.study.diagnose.metrics import KNOWN
from gemm_ladder.study.importing import rate_log
from gemm_ladder.study.importing.rate_table import find_rate_table, read_rate_table
from gemm_ladder.study.importing.rates import Rate, understand, within_limit
from gemm_ladder.study.importing.text import read_any_text
from gemm_ladder.study.parsing.numbers import Mark, Token
from gemm_ladder.study.profile.ncu_export import Launch, read_launches

LARGEST_MIB = 32
HOW_TO_EXPORT = "ncu --import REPORT.ncu-rep --csv --page raw"


@dataclass(frozen=True)
class Source:
    """What one file holds: rates or launches."""

    path: Path
    rates: list[Rate] = field(default_factory=list)
    launches: list[Launch] = field(default_factory=list)
    usual_names: Mapping[str, str] = field(default_factory=dict)  # by the file's labels
    devices: frozenset[str] = frozenset()


def read_source(
    path: Path, mark: Mark | None = None, size: Shape | None = None, column: str | None = None
) -> Source:
    """`column` is the title of a table's rates, where the user has chosen one."""
    text, where = _text(path), str(path)
    if launches := _launches(text, where, mark):
        return Source(path, launches=launches, devices=frozenset(x.device for x in launches) - {""})
    given = [Token(str(length), 0, "--size") for length in size or ()]
    unnamed = "".join(filter(str.isprintable, path.stem)).strip() or "unnamed"
    if table := find_rate_table(text, where):
        written = within_limit(read_rate_table(table, where, unnamed, given, column), where)
    else:
        written = rate_log.read_log(text, where, unnamed, given, column)
    if not written:
        raise StudyError(
            f"{where} holds no timings: no log line with GFLOP/s and a size (or --size), "
            "no rows under a header of "
            f"kernel, size and GFLOP/s, and no CSV from ncu ({HOW_TO_EXPORT})."
        )
    # Programs write a point, and so does whoever separates cells by commas.
    rates = understand(written, where, mark, table is None or table.separator == ",")
    devices = frozenset(name.strip(' \t",;') for name in rate_log.DEVICE.findall(text))
    return Source(path, rates, usual_names=rate_log.usual_names(text), devices=devices)


def read_export(path: Path, mark: Mark | None = None) -> list[Launch]:
    if launches := _launches(_text(path), str(path), mark):
        return launches
    raise StudyError(
        f"{path} is not a CSV export of ncu: no line is a header with Kernel Name and metrics. "
        f"Make one with: {HOW_TO_EXPORT}"
    )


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


def _text(path: Path) -> str:
    if_not_text = f"Save a spreadsheet as CSV, and export a profile with: {HOW_TO_EXPORT}"
    return read_any_text(path, LARGEST_MIB, "export fewer launches", if_not_text)
