"""What each column of a table of rates holds, by its title."""

import re
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from gemm_ladder.core.errors import StudyError, unknown
from gemm_ladder.study.importing.captions import REFERENCES, Caption, most_typical, read_caption
from gemm_ladder.study.importing.rates import ORDER
from gemm_ladder.study.parsing import units
from gemm_ladder.study.parsing.delimited import plain

WORDS = r"(?:[^\W\d]\w*\b|[ ()\[\]/%,.])*"
SIZE = r"(?:matrix|mat|problem|input) ?(?:size|shape|dims?)|size|shape|dim(?:s|ensions?)?"
SIDE = r"rows|cols|columns|inner(?: dim)?|depth"
AXIS = rf"{SIZE}|{SIDE}|matrix"  # the word beside m, n or k
# What each column may be called, once `plain` has been at its title. The first that fits counts.
TITLES = {
    "kernel": r"kernel(?: ?name)?|name|implementation|algorithm",
    "variant": r"impl|algo|variant|method|version|label|library|backend|provider|operation",
    "number": r"kernel ?(?:id|number|num|no|idx|index)",
    **{a: rf"(?:(?:{AXIS}) ?\(?)?{a}\)?|{a} ?(?:{AXIS}|\(\w+\))" for a in "mnk"},
    "size": rf"{SIZE}|(?:(?:{SIZE}) ?)?[(\[]?(?:(?P<order>{ORDER})|m ?= ?n ?= ?k|n ?x ?n)[)\]]?",
    "side": SIDE,
    "rate": rf"{WORDS}?\w*?(?P<unit>{units.RATE})\b{WORDS}",
    "time": rf"(?:{WORDS}?[ (\[]|time|duration)?(?P<unit>{units.TIME})[)\]]?",
    "card": r"gpu|card|device",
    "dtype": r"dtype|(?:data|element|input) ?type|prec(?:ision)?",
    "maybe_dtype": r"type|format|a",  # CUTLASS's profiler gives A's type under `A`
}


class Column(NamedTuple):
    place: int
    title: str
    caption: Caption  # the words beside a unit
    unit: str
    order: str  # of a size's three numbers


def by_role(titles: Sequence[str]) -> dict[str, list[Column]]:
    columns = defaultdict(list)
    for place, title in enumerate(titles):
        words = re.sub(r" per s(ec(ond)?)?\b", "/s", plain(title[:60].strip("`*#")))
        for role, pattern in TITLES.items():
            if found := re.fullmatch(pattern, words):
                unit, order = (found.groupdict().get(part) for part in ("unit", "order"))
                rest = (
                    words[: found.start("unit")] + " " + words[found.end("unit") :] if unit else ""
                )
                caption = read_caption(rest.replace("%", " percent "))
                columns[role].append(Column(place, title, caption, unit or "", order or "mnk"))
                break
    return columns


def rate_columns(
    rates: Sequence[Column], has_kernels: bool, chosen: str | None, at: str
) -> list[Column]:
    """One, or in a table that has no column of kernels, one for each kernel."""
    if chosen:
        if named := [column for column in rates if plain(column.title) == plain(chosen)]:
            return named[:1]
        raise unknown(f"column for --rate in {at}:", chosen, (column.title for column in rates))
    # A GFLOP is an amount of work, where a GFLOP/s stands beside it.
    kept = [column for column in rates if not column.unit.endswith("p")] or list(rates)
    kept = most_typical(kept, lambda column: column.caption)
    if has_kernels:
        kept = [column for column in kept if not REFERENCES.match(column.caption.name)]
        kept = [column for column in kept if not column.caption.name] or kept
    if not kept:
        raise StudyError(
            f"{at}: {' and '.join(column.title for column in rates)} seems to be a peak, a spread "
            "or a baseline's, and not the kernel's rate. If it is the rate, name it with --rate."
        )
    firsts: dict[str, Column] = {}
    for column in kept:
        first = firsts.setdefault("" if has_kernels else column.caption.name, column)
        is_other_unit = first.caption == column.caption and first.unit[0] != column.unit[0]
        if first is not column and not is_other_unit:
            raise StudyError(
                f"{at}: the rate may be {first.title} or {column.title}. Choose one with --rate."
            )
    return list(firsts.values())


def time_column(rate: Column, times: Sequence[Column], is_only_rate: bool) -> Column | None:
    """The time that a rate was computed from, if the titles tell."""
    alike = [time for time in times if time.caption[:2] == rate.caption[:2]]
    if not alike and is_only_rate:
        times = [time for time in times if not REFERENCES.match(time.caption.name)]
        alike = [t for t in times if not t.caption.name or re.search("(?i)time|duration", t.title)]
    return alike[0] if len(alike) == 1 else None
