"""Reads the logs of siboehm/SGEMM_CUDA, and of other harnesses that print rates:

Average elapsed time: (0.022074) s, performance: ( 6226.3) GFLOPS. size: (4096).

Each number on a line is read once: as a kernel's, a setting, a size, a time or a rate.
"""

import io
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from gemm_ladder.core.errors import StudyError
from gemm_ladder.study.importing import dtypes
from gemm_ladder.study.importing.captions import MAXIMUM, Caption, Statistic, most_typical
from gemm_ladder.study.importing.log_rates import DIGITS, LineRate, read_rates
from gemm_ladder.study.importing.log_sizes import GAP, HAS_NO_UNIT, OPEN, Sizes, take_sizes
from gemm_ladder.study.importing.rates import BY, WrittenRate, peak_or_best, within_limit
from gemm_ladder.study.parsing import units
from gemm_ladder.study.parsing.numbers import Token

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
CLUE = re.compile(
    r"flop|kernel|ela..ed|size|shape|dim|matrix|problem|type|precision|[mnk]\W+\d|\d ?[x*\xd7] ?\d"
)
DTYPE = re.compile(r"\b(?:dtype|data[ _]?type|precision) ?[:=] ?((?:[a-z_][\w.]*|32\b|64\b))")
KERNEL = re.compile(
    rf"\bkernel(?: ?(?:number|num|no|id)\.?)?[ _#:=(]{{0,3}}{HAS_NO_UNIT}(\d{{1,9}})\b(?![.,]\d)"
    r"|(?:\bkernel(?:[ _]name)? ?[:=]|\b(?:running|select(?:ed)?) kernel) ?([a-z][\w.-]*)"
)
COUNTS = r"(?:run|iter(?:ation)?|rep(?:eat|etition)?|trial|sample|warm-?up|thread|block|stage)s?"
# Numbers that are neither the problem's size nor a rate.
SETTINGS = re.compile(
    r"\b(?:(?:block|tile|warp|grid|thread|group|workgroup|cluster|batch|cache|memory|buffer|max|min)"
    rf"[ _]?(?:size|shape|dims?|[mnk])|{COUNTS}|tile|grid|batch|device|gpu|test|step|split[ -]?k"
    rf"|err|error|diff|alpha|beta|speedup){OPEN}#?{HAS_NO_UNIT}{DIGITS}(?:{BY}\d+)*"
    rf"|(?:\bn ?= ?|(?<![\w.:=])(?<![:=] )(?<!size ))\d+ {COUNTS}\b(?! ?[:=]| \d)"
    rf"|\bsize{OPEN}{DIGITS} ?(?:ops|bytes|[kmg]i?b|elements|threads)\b"
    r"|\d{4}-\d\d-\d\dt?|(?<!\d)\d\d:\d\d:\d\d(?:[.,]\d+)?z?"
)
UNREAD_RATE = re.compile(rf"\d\W{{0,3}}{units.RATE}(?<!p)\b(?!/)")
TIMING_WORDS = re.compile(r"average ela\w+ time")
DEVICE = re.compile(r"^[ \t]*(?:device[ \t]*)?name:[ \t]*(\S.{0,80})", re.IGNORECASE | re.MULTILINE)


class _Entry(NamedTuple):
    announced: str  # the kernel that the log last named
    found: LineRate
    dimensions: Sequence[Token]
    dtype: str
    is_bare: bool  # its line has nothing else, as a summary's

    @property
    def size(self) -> str:
        return "x".join(token.text for token in self.dimensions)


def read_log(
    text: str, where: str, unnamed: str, size: list[Token], chosen: str | None
) -> list[WrittenRate]:
    """A kernel that the log does not name is `unnamed`, and a missing size is `size`.

    `chosen` is --rate, which here can only say that a maximum was measured.
    """
    entries = within_limit(_entries(text, where, unnamed, size), where)
    entries = [entry for entry in entries if not entry.is_bare] or entries
    names, kernels = defaultdict(set), defaultdict(set)
    for entry in entries:
        # Where the log names the kernel, words that only vary with the size are remarks.
        names[entry.announced, entry.announced != unnamed and entry.size].add(
            entry.found.caption.name
        )
        kernels[entry.found.caption.name].add(entry.announced)
    mixed = {announced for (announced, _), own in names.items() if len(own) > 1}

    def label(entry: _Entry) -> str:
        """The words before a rate name its kernel where they set it apart from other rates."""
        name = entry.found.caption.name
        if not name or entry.announced not in mixed:
            return entry.announced
        return name if len(kernels[name]) == 1 or "cublas" in name else f"{entry.announced} {name}"

    def caption(entry: _Entry) -> Caption:
        return Caption(f"{label(entry)} {entry.dtype} {entry.size}", entry.found.caption.statistic)

    def written(entry: _Entry) -> WrittenRate:
        own, rate, time = entry.found
        is_doubtful = own.may_be_peak and (chosen or "").lower() not in MAXIMUM
        doubt = peak_or_best(rate, "max") if is_doubtful else ""
        return WrittenRate(label(entry), entry.dimensions, rate, time, entry.dtype, doubt)

    return list(map(written, most_typical(entries, caption)))


def _entries(text: str, where: str, announced: str, size: list[Token]) -> Iterator[_Entry]:
    sizes, dtype = Sizes(where, size), dtypes.USUAL
    for number, raw in enumerate(io.StringIO(text), start=1):
        whole, at = _tidy(raw), f"{where}, line {number}"
        if not CLUE.search(whole):
            continue
        kernels = [(digits or name).rstrip(".") for digits, name in KERNEL.findall(whole)]
        if len(kernels) > 1 and whole.count("flop") > 1:  # each is then the caption of its rate
            line = KERNEL.sub(lambda found: found[2] or f"kernel_{found[1]}", whole)
        else:
            announced, line = next(iter(kernels), announced), KERNEL.sub(GAP, whole)
        if found := DTYPE.search(line):
            dtype = dtypes.stated(found[1]) or ("tf32" if found[1] == "tf32" else dtypes.USUAL)
        stated, line = take_sizes(SETTINGS.sub(GAP, DTYPE.sub(GAP, line)), number)
        rates = read_rates(line, number, where) if "flop" in line else []
        if not rates and (TIMING_WORDS.search(line) or (stated and UNREAD_RATE.search(line))):
            raise StudyError(f"{at}: has a time or a size, but no readable GFLOP/s.")
        if not (rates := most_typical(rates, lambda rate: rate.caption)):
            sizes.announce(stated)
            continue
        is_bare = not (stated or "perf" in line or any(rate.time for rate in rates))
        is_extreme = all(rate.caption.statistic == Statistic.EXTREME for rate in rates)
        if (is_bare or (is_extreme and not stated)) and not sizes.are_known:
            continue
        if not is_bare:
            _refuse_if_cut(whole, len(raw), at)
            _refuse_namesakes(rates, at)
        dimensions = sizes.of_rate(stated, number)
        for rate in rates:
            own_dtype = dtypes.mentioned(rate.caption.name) or dtype
            yield _Entry(announced, rate, dimensions, own_dtype, is_bare)


def _tidy(raw: str) -> str:
    line = raw[:LONGEST_LINE].casefold().replace('"', " ")
    if not line.isascii():  # thin spaces and this apostrophe only ever group digits
        line = re.sub(r"(?<=\d)[\u2009\u202f\u2019](?=\d)", "'", line)
    # Several spaces separate columns, and must not come to look like a group of digits.
    return " ".join(re.sub(r"(?<=\d)(?:\s{2,}|\t)(?=\d{3}[.,]\d)", ", ", line).split())


def _refuse_if_cut(line: str, length: int, at: str) -> None:
    if length > LONGEST_LINE + 1:
        raise StudyError(f"{at}: has a rate, and is over the limit of {LONGEST_LINE} characters.")
    if line.count("(") > line.count(")"):
        raise StudyError(f"{at}: a bracket is never closed. Is it cut off?")


def _refuse_namesakes(rates: Sequence[LineRate], at: str) -> None:
    firsts: dict[str, LineRate] = {}
    for rate in rates:
        if (first := firsts.setdefault(rate.caption.name, rate)) is not rate:
            is_range = rate.caption.statistic == Statistic.EXTREME
            remedy = "Add the median" if is_range else "Name each, as in mine: 8120.5 GFLOPS"
            one, other = first.rate.token.text, rate.rate.token.text
            raise StudyError(f"{at}: the rate may be {one} or {other}. {remedy}.")


def usual_names(text: str) -> dict[str, str]:
    """Our names for the log's kernel numbers, if they seem to be siboehm's."""
    numbers = [int(number) for number in SIBOEHM_ANNOUNCEMENT.findall(text)]
    return SIBOEHM_KERNELS if numbers and max(numbers) <= SIBOEHM_LAST_KERNEL else {}
