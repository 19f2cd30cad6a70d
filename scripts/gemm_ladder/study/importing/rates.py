"""A rate from a log or a table: as it was written, and as it is understood."""

import itertools
import shlex
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from pathlib import Path
from typing import NamedTuple

from gemm_ladder.core.describe.shapes import Shape
from gemm_ladder.core.describe.sizes import parse_shape
from gemm_ladder.core.errors import StudyError
from gemm_ladder.study.grouping import Item
from gemm_ladder.study.importing.captions import MAXIMUM, USUAL_TYPE, Caption
from gemm_ladder.study.parsing import units
from gemm_ladder.study.parsing.delimited import plain
from gemm_ladder.study.parsing.numbers import Mark, Token, decide_mark, value
from gemm_ladder.study.profile.ncu_export import Launch

MOST_RATES = 10_000
TOLERANCE = Decimal("0.02")  # beyond what rounding explains
PLAUSIBLE = (Decimal("1e-30"), Decimal("1e30"))


class WrittenRate(NamedTuple):
    rate: Token  # or the time, where there is nothing else
    time: Token | None
    caption: Caption
    label: str = ""  # what the file calls the kernel
    dimensions: Sequence[Token] = ()  # one for a cube, or m, n and k
    dtype: str = USUAL_TYPE
    settings: Mapping[str, str] = {}  # in a table, its cells in the columns that we do not know
    context: Sequence[str] = ()  # in a log, its line and the last few since the rate before


class Rate(NamedTuple):
    line: int
    label: str
    dtype: str
    shape: Shape
    gflops: float
    seconds: float | None
    warning: str


@dataclass
class Source:
    """One file, the options that say how to read it, and what it holds: rates or launches."""

    path: Path
    size: Shape | None = None
    chosen: str = ""  # by --rate
    unit: str = ""
    rates: list[Rate] = field(default_factory=list)
    launches: list[Launch] = field(default_factory=list)
    usual_names: Mapping[str, str] = field(default_factory=dict)  # by the file's labels
    devices: set[str] = field(default_factory=set)
    left_out: list[str] = field(default_factory=list)  # why, for each run that failed

    @property
    def unnamed(self) -> str:
        """What a kernel is called that the file does not name."""
        return "".join(filter(str.isprintable, self.path.stem)).strip() or "unnamed"

    def error(self, line: int, text: str) -> StudyError:
        return StudyError(f"{self.path}, line {line}: {text}")

    def within_limit(self, rates: Iterable[Item]) -> list[Item]:
        kept = list(itertools.islice(rates, MOST_RATES + 1))
        if len(kept) > MOST_RATES:
            raise StudyError(f"{self.path} is over the limit of {MOST_RATES:,} rates: split it.")
        return kept


def understand(
    written: Sequence[WrittenRate], source: Source, mark: Mark | None, is_usually_point: bool
) -> None:
    """Gives the source its rates."""
    tokens = [t for row in written for t in (row.rate, row.time, *row.dimensions) if t]
    is_likely_point = is_usually_point and not any("," in token.text for token in tokens)
    mark = mark or decide_mark(tokens, str(source.path), "point" if is_likely_point else None)
    rates = [_understand(row, source, mark) for row in written]

    # Rows of one kernel and size that differ in a setting are not repeats, so it joins their names.
    values = defaultdict(set)
    for row, rate in zip(written, rates, strict=True):
        for title, cell in row.settings.items():
            values[rate.label.lower(), title, rate.dtype, rate.shape].add(cell.lower())
    differing = {(label, title) for (label, title, *_), cells in values.items() if len(cells) > 1}
    for row, rate in zip(written, rates, strict=True):
        own = (f"{t}={c}" for t, c in row.settings.items() if (row.label.lower(), t) in differing)
        source.rates.append(rate._replace(label=" ".join([row.label, *own])))


def _understand(row: WrittenRate, source: Source, mark: Mark) -> Rate:
    line, where = row.rate.line, str(source.path)

    def measure(token: Token) -> tuple[Decimal, Decimal]:
        """In GFLOP/s or in seconds, and how far printing may have rounded it."""
        number, nanoseconds = value(token, mark, where), units.nanoseconds(token.unit)
        if number and not PLAUSIBLE[0] < number < PLAUSIBLE[1]:
            raise source.error(line, f"{token.what} cannot be {token.text}.")
        factor = Decimal(nanoseconds) / 10**9 if nanoseconds else units.gflops(token.unit)
        return number * factor, Decimal("0.5").scaleb(int(number.as_tuple().exponent)) * factor

    sizes = [f"{value(token, mark, where).normalize():f}" for token in row.dimensions]
    try:
        shape = parse_shape("x".join(sizes))
    except StudyError as error:
        raise source.error(line, str(error)) from None
    work, (gflops, gflops_slack) = Decimal(shape.flops) / 10**9, measure(row.rate)
    if not gflops:
        raise source.error(line, f"{row.rate.what} is 0. Remove the line if the run failed.")
    seconds, warning = Decimal(0), ""
    if units.nanoseconds(row.rate.unit):
        gflops, seconds = Decimal(f"{work / gflops:.6g}"), gflops
    elif row.time:
        seconds, slack = measure(row.time)
        least = (gflops - gflops_slack) * (seconds - slack) * (1 - TOLERANCE)
        most = (gflops + gflops_slack) * (seconds + slack) * (1 + TOLERANCE)
        if not least <= work <= most:
            stated, implied = float(gflops), float(work / seconds if seconds else "inf")
            warning = (
                f"the rate is {stated:,.6g} GFLOP/s, but its time and size give {implied:,.6g}"
            )
    maximum, is_borne_out = row.caption.maximum, seconds and not warning
    if maximum and not is_borne_out and plain(source.chosen) not in {plain(maximum), *MAXIMUM}:
        raise source.error(
            line,
            f"{maximum} {row.rate.text} may be the card's peak, or the best of some "
            f"runs. If it was measured, say --rate {shlex.quote(maximum)}.",
        )
    return Rate(line, row.label, row.dtype, shape, float(gflops), float(seconds) or None, warning)
