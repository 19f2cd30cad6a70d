"""A rate from a log or a table: as it was written, and as it is understood."""

import itertools
import shlex
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from pathlib import Path
from typing import NamedTuple, TypeVar

from gemm_ladder.core.describe.shapes import Shape
from gemm_ladder.core.describe.sizes import parse_shape
from gemm_ladder.core.errors import StudyError
from gemm_ladder.study.grouping import grouped
from gemm_ladder.study.parsing import units
from gemm_ladder.study.parsing.numbers import Mark, Token, decide_mark, value
from gemm_ladder.study.profile.ncu_export import Launch

MOST_RATES = 10_000
TOLERANCE = Decimal("0.02")  # beyond what rounding explains
PLAUSIBLE = (Decimal("1e-30"), Decimal("1e30"))

Item = TypeVar("Item")


class Quantity(NamedTuple):
    token: Token
    unit: str


class WrittenRate(NamedTuple):
    label: str  # what the file calls the kernel
    dimensions: Sequence[Token]  # one for a cube, or m, n and k
    rate: Quantity  # or the time, where there is nothing else
    time: Quantity | None
    dtype: str
    maximum: str  # its title, if it may be the card's peak
    settings: Mapping[str, str] = {}  # its cells in the columns that we do not know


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
) -> list[Rate]:
    figures = [q.token for row in written for q in (row.rate, row.time) if q]
    tokens = [*figures, *(token for row in written for token in row.dimensions)]
    is_likely_point = is_usually_point and not any("," in token.text for token in tokens)
    mark = mark or decide_mark(tokens, str(source.path), "point" if is_likely_point else None)
    rates = [_understand(row, source, mark) for row in written]

    # Rows of one kernel and size that differ in a setting are not repeats, so it joins their names.
    pairs = list(zip(written, rates, strict=True))
    differing = {
        (label, title)
        for (label, *_), same in grouped(pairs, lambda p: (p[1].label.lower(), *p[1][2:4])).items()
        for title in same[0][0].settings
        if len({row.settings[title].lower() for row, _ in same}) > 1
    }

    def name(row: WrittenRate) -> str:
        own = (
            f"{t}={cell}" for t, cell in row.settings.items() if (row.label.lower(), t) in differing
        )
        return " ".join([row.label, *own])

    return [rate._replace(label=name(row)) for row, rate in pairs]


def _understand(row: WrittenRate, source: Source, mark: Mark) -> Rate:
    line, where = row.rate.token.line, str(source.path)

    def measure(token: Token, unit: str) -> tuple[Decimal, Decimal]:
        """In GFLOP/s or in seconds, and how far printing may have rounded it."""
        number, nanoseconds = value(token, mark, where), units.nanoseconds(unit)
        if number and not PLAUSIBLE[0] < number < PLAUSIBLE[1]:
            raise source.error(line, f"{token.what} cannot be {token.text}.")
        factor = Decimal(nanoseconds) / 10**9 if nanoseconds else units.gflops(unit)
        return number * factor, Decimal("0.5").scaleb(int(number.as_tuple().exponent)) * factor

    sizes = [f"{value(token, mark, where).normalize():f}" for token in row.dimensions]
    try:
        shape = parse_shape("x".join(sizes))
    except StudyError as error:
        raise source.error(line, str(error)) from None
    work, (gflops, gflops_slack) = Decimal(shape.flops) / 10**9, measure(*row.rate)
    if not gflops:
        raise source.error(line, f"{row.rate.token.what} is 0. Remove the line if the run failed.")
    seconds, warning = Decimal(0), ""
    if units.nanoseconds(row.rate.unit):
        gflops, seconds = Decimal(f"{work / gflops:.6g}"), gflops
    elif row.time:
        seconds, slack = measure(*row.time)
        least = (gflops - gflops_slack) * (seconds - slack) * (1 - TOLERANCE)
        most = (gflops + gflops_slack) * (seconds + slack) * (1 + TOLERANCE)
        if not least <= work <= most:
            stated, implied = float(gflops), float(work / seconds if seconds else "inf")
            warning = (
                f"the rate is {stated:,.6g} GFLOP/s, but its time and size give {implied:,.6g}"
            )
    if row.maximum and (warning or not seconds):
        raise source.error(
            line,
            f"{row.maximum} {row.rate.token.text} may be the card's peak, or the best of some "
            f"runs. If it was measured, say --rate {shlex.quote(row.maximum)}.",
        )
    return Rate(line, row.label, row.dtype, shape, float(gflops), float(seconds) or None, warning)
