"""Numbers as any locale writes them. A file has one decimal mark, which all its numbers decide."""

import math
import re
from collections.abc import Iterable
from decimal import Decimal
from typing import Literal, NamedTuple

from gemm_ladder.study.parsing import LineError

Mark = Literal["point", "comma"]

SPACES = "' \N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{RIGHT SINGLE QUOTATION MARK}"
LONGEST_NUMBER = 60  # characters


def _pattern(decimal: str, group: str) -> re.Pattern[str]:
    group = f"[{group}{SPACES}]"
    whole = rf"\d+|[1-9]\d{{0,2}}(?:{group}\d{{2,3}})*{group}\d{{3}}"  # Indian groups have two
    return re.compile(rf"([-+]?)(?=.?\d)({whole})?(?:[{decimal}](\d*))?([eE][-+]?\d{{1,3}})?")


PATTERNS: dict[Mark, re.Pattern[str]] = {"point": _pattern(".", ","), "comma": _pattern(",", ".")}


class Token(NamedTuple):
    """A number as it was written, and where."""

    text: str
    line: int
    what: str
    unit: str = ""
    is_whole: bool = False  # a count, which tells that a mark before three digits groups them


def readings(text: str) -> dict[Mark, Decimal]:
    """What the text means under each decimal mark that it can have."""
    found = {}
    for mark, pattern in PATTERNS.items():
        if len(text) <= LONGEST_NUMBER and (match := pattern.fullmatch(text)):
            sign, whole, part, power = match.groups("")
            number = Decimal(sign + re.sub(r"\D", "", whole) + f".{part}{power}")
            if math.isfinite(float(number)):
                found[mark] = number
    return found


def decide_mark(tokens: Iterable[Token], likely: Mark | None = None) -> Mark:
    """`likely` settles a file whose numbers can all be read both ways."""
    witnesses: dict[Mark, Token] = {}
    doubtful = None
    for token in tokens:
        found = readings(token.text)
        if len(set(found.values())) == 2 and token.is_whole:
            del found[min(found, key=found.__getitem__)]
        if len(found) == 1:
            witnesses.setdefault(next(iter(found)), token)
        elif len(set(found.values())) == 2:
            doubtful = doubtful or token
    if len(witnesses) == 2:
        (first_mark, first), (mark, second) = witnesses.items()
        other = f"{first.text} on line {first.line} with a decimal {first_mark}"
        raise LineError(second.line, f"{second.text} goes with a decimal {mark}, but {other}.")
    if doubtful and not (witnesses or likely):
        doubt = "{} may mean {} or {}".format(doubtful.text, *readings(doubtful.text).values())
        raise LineError(doubtful.line, f"{doubt}. Say --decimal point or --decimal comma.")
    return next(iter(witnesses), likely or "point")


def value(token: Token, mark: Mark) -> Decimal:
    if mark not in (found := readings(token.text)):
        wanted = f"a number with a decimal {mark}" if found else "a number"
        raise LineError(token.line, f"{token.what} is {token.text[:60]!r}, and not {wanted}.")
    return found[mark]
