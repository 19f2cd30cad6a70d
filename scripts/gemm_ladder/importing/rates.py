"""A rate from a log or a table: as it was written, and as it is understood."""

from collections.abc import Sequence
from decimal import Decimal
from typing import NamedTuple

from gemm_ladder.describe.shapes import Shape, parse_shape
from gemm_ladder.errors import StudyError
from gemm_ladder.parsing import units
from gemm_ladder.parsing.numbers import Mark, Token, decide_mark, value

BY = r" ?[xX*\N{MULTIPLICATION SIGN}] ?"  # between the dimensions of a size
TOLERANCE = Decimal("0.02")  # beyond what rounding explains
PLAUSIBLE = (Decimal("1e-30"), Decimal("1e30"))


class Quantity(NamedTuple):
    token: Token
    unit: str


class WrittenRate(NamedTuple):
    label: str  # what the file calls the kernel
    dimensions: Sequence[Token]  # one for a cube, or m, n and k
    rate: Quantity
    time: Quantity | None
    dtype: str = "float32"


class Rate(NamedTuple):
    line: int
    label: str
    dtype: str
    shape: Shape
    gflops: float
    seconds: float | None
    warning: str


def understand(
    written: Sequence[WrittenRate], where: str, mark: Mark | None, is_usually_point: bool
) -> list[Rate]:
    figures = [q.token for row in written for q in (row.rate, row.time) if q]
    tokens = [*figures, *(token for row in written for token in row.dimensions)]
    has_commas = any("," in token.text for token in tokens)
    likely: Mark | None = "point" if is_usually_point and not has_commas else None
    mark = mark or decide_mark(tokens, where, likely)
    return [_understand(row, mark, where) for row in written]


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
