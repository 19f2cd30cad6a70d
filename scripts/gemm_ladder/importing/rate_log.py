"""Reads the logs of siboehm/SGEMM_CUDA, and of the harnesses that respell its line:

Average elapsed time: (0.022074) s, performance: ( 6226.3) GFLOPS. size: (4096).
"""

import io
import re
from collections.abc import Iterator

from gemm_ladder.errors import StudyError
from gemm_ladder.importing.rates import BY, Quantity, WrittenRate
from gemm_ladder.parsing import units
from gemm_ladder.parsing.numbers import Token

LONGEST_LINE = 500  # characters of a line that are looked at

# Only for a log that announces its kernels in that project's words. Its others are not our rungs.
SIBOEHM_KERNELS = {
    "0": "cublas",
    "1": "naive",
    "2": "coalesced",
    "3": "shared_memory",
    "4": "blocktile_1d",
    "5": "blocktile_2d",
    "6": "vectorized",
    "10": "warptile",
}
SIBOEHM_ANNOUNCEMENT = re.compile(r"running\s+kernel\s+(\d{1,9})\s+on\s+device", re.IGNORECASE)
SIBOEHM_LAST_KERNEL = 12

# Lines are in lower case, with single spaces, by the time that these meet them.
NUMBER = r"(?<![\w.])(?<!\d,)(-?(?:\d(?:[\d.,]{0,40}\d)?(?:e[-+]?\d+)?|inf|nan))"
WHOLE = r"(\d{1,3}(?:[.,]\d{3})+(?!\d)|\d+)"
OPEN, CLOSE = r" ?[:=]? ?[(\[]? ?", r" ?[)\]]? ?"
RATE_FIRST = re.compile(rf"{NUMBER}{CLOSE}({units.RATE})\b(?![)\]]? ?[:=])")
RATE_LAST = re.compile(rf"\b({units.RATE})[)\]]?{OPEN}{NUMBER}")
TIME_FIRST = re.compile(rf"{NUMBER}{CLOSE}({units.TIME})\b")
TIME_LAST = re.compile(rf"time ?[_(\[]({units.TIME})[)\]]?{OPEN}{NUMBER}")
SIZES = tuple(
    map(
        re.compile,
        (
            rf"\bm ?[:=] ?{WHOLE}\W+n ?[:=] ?{WHOLE}\W+k ?[:=] ?{WHOLE}",
            rf"(?<![\w.]){WHOLE}{BY}{WHOLE}{BY}{WHOLE}",
            rf"(?:size|dimensions?)(?: ?\(m, ?n, ?k\))?{OPEN}(\d+), (\d+), (\d+)",
            rf"m ?= ?n ?= ?k\)?{OPEN}{WHOLE}",
            rf"(?<!max.)(?<!block.)(?<!tile.)(?<!warp.)\bsize{OPEN}{WHOLE}",
            rf"\bn ?[:=] ?{WHOLE}",
        ),
    )
)
ANNOUNCES_SIZE = re.compile(r"\W*(dimension|(matrix |problem )?size|[mn] ?[:=])")
KERNEL_NUMBER = re.compile(
    r"\bkernel(?: ?(?:number|num|no|id)\.?)?[ _#:=(]{0,3}(\d{1,9})\b(?![.,]\d)"
)
KERNEL_NAME = re.compile(r"(?:\bkernel ?[:=]|\b(?:running|select(?:ed)?) kernel) ?([a-z][\w.-]*)")
TIMING_WORDS = re.compile(r"average ela\w+ time")
DEVICE = re.compile(r"^[ \t]*(?:device[ \t]*)?name:[ \t]*(\S.{0,80})", re.IGNORECASE | re.MULTILINE)


def read_log(text: str, where: str, unnamed: str, size: list[Token]) -> Iterator[WrittenRate]:
    """A kernel that the log does not announce is `unnamed`, and a missing size is `size`."""
    label, announced_size = unnamed, size
    for number, raw in enumerate(io.StringIO(text), start=1):
        line = " ".join(raw[:LONGEST_LINE].casefold().replace('"', " ").split())
        if "kernel" in line and (named := KERNEL_NUMBER.search(line) or KERNEL_NAME.search(line)):
            label = named[1].rstrip(".")
        rate = "flop" in line and _quantity(line, number, "the rate", RATE_FIRST, RATE_LAST)
        if not rate:
            if TIMING_WORDS.search(line):
                raise StudyError(f"{where}, line {number}: has a time but no GFLOP/s.")
            if ANNOUNCES_SIZE.match(line):
                announced_size = _dimensions(line, number) or announced_size
            continue
        time = _quantity(line, number, "the time", TIME_FIRST, TIME_LAST)
        dimensions = _dimensions(line, number)
        if not (time or dimensions or "perf" in line) or re.search("peak|theoretical", line[:30]):
            continue  # a card's peak, or a summary
        if line.count("(") > line.count(")"):
            raise StudyError(f"{where}, line {number}: a bracket is never closed. Is it cut off?")
        if not (dimensions := dimensions or announced_size):
            raise StudyError(f"{where}, line {number}: the rate has no size. Give it with --size.")
        yield WrittenRate(label, dimensions, rate, time)


def usual_names(text: str) -> dict[str, str]:
    """Our names for the log's kernel numbers, if they seem to be siboehm's."""
    numbers = [int(number) for number in SIBOEHM_ANNOUNCEMENT.findall(text)]
    return SIBOEHM_KERNELS if numbers and max(numbers) <= SIBOEHM_LAST_KERNEL else {}


def _quantity(
    line: str, number: int, what: str, first: re.Pattern[str], last: re.Pattern[str]
) -> Quantity | None:
    if found := first.search(line):
        return Quantity(Token(found[1], number, what), found[2])
    if found := last.search(line):
        return Quantity(Token(found[2], number, what), found[1])
    return None


def _dimensions(line: str, number: int) -> list[Token]:
    found = next(filter(None, (pattern.search(line) for pattern in SIZES)), None)
    return [Token(text, number, "the size", True) for text in found.groups()] if found else []
