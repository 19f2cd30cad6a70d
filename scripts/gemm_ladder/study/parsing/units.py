"""Scaled units, and what they are in the base unit."""

import re
from decimal import Decimal
from functools import cache

NANOSECONDS = {"n": 1, "u": 10**3, "\N{GREEK SMALL LETTER MU}": 10**3, "m": 10**6, "": 10**9}
TIME = r"(?:nano|micro|milli|[num\N{GREEK SMALL LETTER MU}\N{MICRO SIGN}])?(?:seconds?|secs?|s)"
PREFIXES = {"": 1, "k": 10**3, "m": 10**6, "g": 10**9, "t": 10**12}  # ncu's Kbyte is 1000 bytes
RATE = r"[mgt]flop(?:s?\s?/\s?s(?:ec)?|s)?"


@cache
def nanoseconds(unit: str) -> int | None:
    unit = unit.casefold().replace("micro", "u")
    if not re.fullmatch(TIME, unit):
        return None
    return NANOSECONDS.get(unit[0], NANOSECONDS[""])


def duration_text(seconds: float, digits: int = 4) -> str:
    unit, scale = ("s", 1) if seconds >= 1 else ("ms", 1e3) if seconds >= 1e-3 else ("us", 1e6)
    return f"{seconds * scale:.{digits}g} {unit}"


@cache
def in_base_unit(unit: str) -> tuple[Decimal, str]:
    """The factor that turns one of ncu's units into its base unit, and that unit's name."""
    if length := nanoseconds(unit):
        return Decimal(length), "ns"
    top, slash, bottom = unit.lower().partition("/")
    factor = Decimal(1)
    if scaled := re.fullmatch(r"([kmgt]?)(byte|hz)s?", top):
        factor, top = Decimal(PREFIXES[scaled[1]]), scaled[2]
    if length := nanoseconds(bottom):
        factor, bottom = factor * NANOSECONDS[""] / length, "s"
    return factor, f"{top}{slash}{bottom}"
