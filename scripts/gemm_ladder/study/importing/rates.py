"""A rate from a log or a table: as it was written, and as it is understood."""

import itertools
import re
import shlex
from collections.abc import Iterable, Sequence
from decimal import Decimal
from typing import NamedTuple, TypeVar

from gemm_ladder.core.describe.shapes import Shape, parse_shape
from gemm_ladder.core.errors import StudyError
from gemm_ladder.study.parsing import units
from gemm_ladder.study.parsing.numbers import Mark, Token, decide_mark, value

BY = r" ?[xX*\N{MULTIPLICATION SIGN}] ?"  # between the dimensions of a size
ORDER = "|".join(map(rf"(?:{BY}|, ?|[ /_]?)".join, itertools.permutations("mnk")))  # as in MxKxN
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
    rate: Quantity
    time: Quantity | None
    dtype: str = "float32"
    doubt: str = ""  # why it is refused, unless its time bears it out


class Rate(NamedTuple):
    line: int
    label: str
    dtype: str
    shape: Shape
    gflops: float
    seconds: float | None
    warning: str


def within_limit(rates: Iterable[Item], where: str) -> list[Item]:
    kept = list(itertools.islice(rates, MOST_RATES + 1))
    if len(kept) > MOST_RATES:
        raise StudyError(f"{where} is over the limit of {MOST_RATES:,} rates: split it.")
    return kept


def in_mnk_order(lengths: Sequence[Token], order: str) -> list[Token]:
    by_axis = dict(zip(re.findall("[mnk]", order), lengths, strict=True))
    return [by_axis[axis] for axis in "mnk"]


def settled_size(written: Sequence[Token], given: Sequence[Token], at: str) -> Sequence[Token]:
    """For numbers that make no whole size, --size stands in, if they are among its own."""
    texts = list(dict.fromkeys(token.text for token in written))
    if given and {re.sub(r"[ ,.']", "", text) for text in texts} <= {t.text for t in given}:
        return given
    if not written:
        raise StudyError(f"{at}: the rate has no size. Give it with --size.")
    raise StudyError(
        f"{at}: the size {', '.join(texts)} does not settle M, N and K. "
        "Give all three with --size MxNxK, or write M=, N= and K= in the file."
    )


def understand(
    written: Sequence[WrittenRate], where: str, mark: Mark | None, is_usually_point: bool
) -> list[Rate]:
    figures = [q.token for row in written for q in (row.rate, row.time) if q]
    tokens = [*figures, *(token for row in written for token in row.dimensions)]
    has_commas = any("," in token.text for token in tokens)
    likely: Mark | None = "point" if is_usually_point and not has_commas else None
    mark = mark or decide_mark(tokens, where, likely)
    rates = [_understand(row, mark, where) for row in written]
    for row, rate in zip(written, rates, strict=True):
        if row.doubt and (rate.warning or not rate.seconds):
            raise StudyError(f"{where}, line {rate.line}: {row.doubt}")
    return rates


def peak_or_best(rate: Quantity, name: str) -> str:
    return (
        f"{name} {rate.token.text} may be the card's peak, or the best of some runs. "
        f"If it was measured, say --rate {shlex.quote(name)}."
    )


def _understand(row: WrittenRate, mark: Mark, where: str) -> Rate:
    line = row.rate.token.line
    sizes = [value(token, mark, where) for token in row.dimensions]
    try:
        shape = parse_shape("x".join(f"{size.normalize():f}" for size in sizes))
    except StudyError as error:
        raise StudyError(f"{where}, line {line}: {error}") from None
    gflops, gflops_slack = _measure(row.rate, units.gflops(row.rate.unit), mark, where)
    if not gflops:
        raise StudyError(f"{where}, line {line}: the rate is 0. Remove the line if the run failed.")
    if row.time is None:
        return Rate(line, row.label, row.dtype, shape, float(gflops), None, "")
    second = Decimal(units.nanoseconds(row.time.unit) or 0) / 10**9
    seconds, slack = _measure(row.time, second, mark, where)
    least = (gflops - gflops_slack) * (seconds - slack) * (1 - TOLERANCE)
    most = (gflops + gflops_slack) * (seconds + slack) * (1 + TOLERANCE)
    warning = ""
    if not least <= Decimal(shape.flops) / 10**9 <= most:
        implied = shape.flops / float(seconds) / 1e9 if seconds else float("inf")
        warning = (
            f"the rate is {float(gflops):,.6g} GFLOP/s, but its time and size give {implied:,.6g}"
        )
    return Rate(line, row.label, row.dtype, shape, float(gflops), float(seconds) or None, warning)


def _measure(written: Quantity, factor: Decimal, mark: Mark, where: str) -> tuple[Decimal, Decimal]:
    """The value, and how far printing may have rounded it."""
    token = written.token
    number = value(token, mark, where)
    if number and not PLAUSIBLE[0] < number < PLAUSIBLE[1]:
        raise StudyError(f"{where}, line {token.line}: {token.what} cannot be {token.text}.")
    return number * factor, Decimal("0.5").scaleb(int(number.as_tuple().exponent)) * factor
