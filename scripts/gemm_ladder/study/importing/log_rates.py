"""The rates on one line of a log, each with its caption and its time."""

import math
import re
from typing import NamedTuple

from gemm_ladder.core.errors import StudyError
from gemm_ladder.study.importing.captions import (
    RATE_WORDS,
    REFERENCES,
    Caption,
    Statistic,
    read_caption,
)
from gemm_ladder.study.importing.log_sizes import GAP, OPEN
from gemm_ladder.study.importing.rates import Quantity
from gemm_ladder.study.parsing import units
from gemm_ladder.study.parsing.numbers import Token, readings

DIGITS = r"(?>\d(?:[\d.,']{0,40}\d)?(?:e[-+]?\d+)?)"
SPACED = r"\d{1,3}(?: \d{3})+(?:[.,]\d+)?(?!\d)"  # 12 168.6
NUMBER = rf"(?<![\w.])(?<!\d[,'])-?(?:{SPACED}|{DIGITS}|inf|nan)"
SPREAD = rf"(?: ?\(?(?:\N{{PLUS-MINUS SIGN}}|\+/?-) ?{DIGITS}%?)?"
CLOSE = r" ?[)\]]? ?"
TIME = re.compile(
    rf"(?P<before>{NUMBER}){SPREAD}{CLOSE}(?P<unit>{units.TIME})\b(?! ?[:=])"
    rf"|time ?[_(\[](?P<key>{units.TIME})[)\]]?{OPEN}(?P<after>{NUMBER})"
)
RATE = re.compile(
    rf"(?P<before>{NUMBER}){SPREAD}{CLOSE}(?P<unit>{units.RATE})\b(?![)\]]? ?[:=]|/)"
    rf"|(?<![a-z])(?P<key>{units.RATE})[)\]]?{OPEN}(?P<after>{NUMBER}){SPREAD}"
)

# A second number that the unit may belong to as well: 8120/17650, 8000-8200, 1.5 2.5.
JOINT = r" ?(?:[-/~\N{EN DASH}]|to|(?:out )?of|vs\.?) ?"
RIVAL_BEFORE = re.compile(rf"(?<![\w.])(?:{DIGITS}(?:{JOINT}| \([a-z]+ )|\d+[.,]\d+ )$")
RIVAL_AFTER = re.compile(rf"(?:{JOINT}|,? ){DIGITS}(?= ?(?:$|[,;|/{GAP}](?!\d)|\d))")
SHARES_THE_UNIT = re.compile(rf"\b([a-z]\w*)[ :=]+({DIGITS})[,;|]? (?:vs )?([a-z]\w*)[ :=]+$")
# Only after these can digits and a space be nothing but the start of the rate.
STARTS_A_RATE = re.compile(rf"(?:^|[,;|(\[>{GAP}]|{RATE_WORDS})[ :=]*$")
IS_A_YARDSTICK = re.compile(r"(?:(?:%|\bout) ?of(?: the| an?)?|\N{PLUS-MINUS SIGN}|\+/?-) ?$")
TAG = re.compile(r" ?(?:[(\[]((?:[a-z]\w* ?)++)[)\]]|([a-z][\w ]*?)(?= ?(?:[,;|)]|vs\b|$)))")
OTHER_FIGURES = re.compile(
    rf"{DIGITS} ?(?:%|x\b)(?: (?:of|vs|faster|slower)\b[a-z ]*)?|{DIGITS} ?[kmgt]i?b(?:/s)?\b"
    rf"|[a-z][\w/]* ?[:=] ?-?{DIGITS}|(?<![\w<.-]){DIGITS}(?![\w>])"
)
PUNCTUATION = re.compile(rf"[,;|:=()\[\]{GAP}]")


class LineRate(NamedTuple):
    caption: Caption
    rate: Quantity
    time: Quantity | None


def read_rates(line: str, number: int, where: str) -> list[LineRate]:
    """`line` has lost its sizes. Peaks and spreads are among the result, marked as such."""
    times = [_quantity(found, number, "the time") for found in TIME.finditer(line)]
    line = TIME.sub(GAP, line)
    matches = list(RATE.finditer(line))
    # A GFLOP is an amount of work, unless the line calls it the performance and has no other.
    rates = [found for found in matches if not (found["unit"] or found["key"]).endswith("p")]
    matches = rates or (matches if "perf" in line else [])

    captioned: list[tuple[Caption, Quantity]] = []
    start = 0
    for found, following in zip(matches, [*matches[1:], None], strict=False):
        before = line[start : found.start()]
        after = line[found.end() : following.start() if following else None]
        rate = _quantity(found, number, "the rate")
        _refuse_a_second_number(found, before, after, f"{where}, line {number}")
        tag = TAG.match(after + (GAP if following else ""))
        start = found.end() + (tag.end() if tag else 0)
        caption = _caption(before, (tag[1] or tag[2]) if tag else "", len(matches) == 1)
        if captioned and not caption.name:
            last_caption, last_rate = captioned[-1]
            if _is_in_another_unit(rate, last_rate):
                continue
            if caption.statistic != Statistic.PLAIN:  # mine: min 1, max 2
                caption = caption._replace(name=last_caption.name)
        captioned.append((caption, rate))

    measured = sum(caption.statistic != Statistic.NO_RATE for caption, _ in captioned)
    own_times = iter(times if measured in (1, len(times)) else [])
    return [
        LineRate(c, rate, None if c.statistic == Statistic.NO_RATE else next(own_times, None))
        for c, rate in captioned
    ]


def _quantity(found: re.Match[str], number: int, what: str) -> Quantity:
    token = Token(found["before"] or found["after"], number, what)
    return Quantity(token, found["unit"] or found["key"])


def _refuse_a_second_number(found: re.Match[str], before: str, after: str, at: str) -> None:
    first = found["before"] or ""
    rival = RIVAL_AFTER.match(after) if not first or after[:1] == " " else None
    if first and rival and not rival[0][1].isdigit():
        rival = None  # past the unit, only a bare number could be read with it
    rival = rival or (RIVAL_BEFORE.search(before) if first else None)
    if first and not rival and (pair := SHARES_THE_UNIT.search(before)):
        rival = re.search(DIGITS, pair[2]) if any(map(REFERENCES.match, pair.groups())) else None
    if rival:
        other = re.findall(DIGITS, rival[0])[0]
        raise StudyError(
            f"{at}: the rate may be {first or found['after']} or {other}. "
            "Give each rate a name and a unit of its own, as in mine: 8120.5 GFLOPS."
        )
    if " " in first and not STARTS_A_RATE.search(before):
        raise StudyError(
            f"{at}: {first} may be one number or two. Take the space out, or put a comma after it."
        )


def _caption(before: str, tag: str, is_alone: bool) -> Caption:
    if IS_A_YARDSTICK.search(before):
        return Caption("", Statistic.NO_RATE)
    before = OTHER_FIGURES.sub(GAP, re.sub(r"_(?=\W*$)", " ", before))
    names = [name for part in PUNCTUATION.split(before) if (name := read_caption(part).name)]
    # `average time: 1 ms, best: 2 GFLOPS`: only the words since the last figure are the rate's.
    nearest = re.split(f"[,;|{GAP}]", before)[-1]
    remark = tag if " " not in tag or "peak" in tag else ""  # `no error` says nothing of the rate
    caption = read_caption(f"{nearest} {remark}".replace("_", " "))
    name = " ".join(names if is_alone else names[-1:]) or read_caption(tag).name
    return caption._replace(name=name)


def _is_in_another_unit(rate: Quantity, other: Quantity) -> bool:
    def gflops(quantity: Quantity) -> list[float]:
        factor = units.gflops(quantity.unit)
        return [float(number * factor) for number in readings(quantity.token.text).values()]

    pairs = ((one, two) for one in gflops(rate) for two in gflops(other))
    rounding = 0.05 * float(max(units.gflops(rate.unit), units.gflops(other.unit)))
    return rate.unit[0] != other.unit[0] and any(
        math.isclose(*pair, rel_tol=0.01, abs_tol=rounding) for pair in pairs
    )
