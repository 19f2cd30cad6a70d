"""Reads the logs of siboehm/SGEMM_CUDA, and of other harnesses that print rates:

Average elapsed time: (0.022074) s, performance: ( 6226.3) GFLOPS. size: (4096).

Each number on a line is read once: as a kernel's, a setting, a size, a time or a rate.
"""

import io
import re
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from gemm_ladder.study.grouping import grouped
from gemm_ladder.study.importing import captions
from gemm_ladder.study.importing.captions import Statistic, most_typical
from gemm_ladder.study.importing.log_rates import DIGITS, RATE, LineRate, read_rates
from gemm_ladder.study.importing.rates import Source, WrittenRate
from gemm_ladder.study.importing.sizes import BY, GAP, HAS_NO_UNIT, OPEN, Sizes, take_sizes
from gemm_ladder.study.parsing import units
from gemm_ladder.study.parsing.numbers import Token

LONGEST_LINE = 500  # characters of a line that are looked at
CONTEXT_LINES = 6

# Only for a log that announces its kernels in that project's words. Its others are not our rungs.
RUNGS = ("naive", "coalesced", "shared_memory", "blocktile_1d", "blocktile_2d", "vectorized")
SIBOEHM_KERNELS = {str(i): name for i, name in enumerate(("cublas", *RUNGS))} | {"10": "warptile"}
SIBOEHM_ANNOUNCEMENT = re.compile(r"running\s+kernel\s+(\d{1,9})\s+on\s+device", re.IGNORECASE)
SIBOEHM_LAST = 12

# Lines are in lower case, with single spaces, by the time that these meet them.
CLUE = re.compile(
    r"flop|kern|ela..ed|size|shape|dim|matrix|problem|type|precision|[mnk]\W+\d|\d ?[x*\xd7] ?\d"
)
DTYPE = re.compile(
    r"\b(?:dtype|data[ _]?type|precision) ?[:=] ?((?!\d+e)\d*-?[a-z_][\w.]*|\d\d?\b(?![.,]\d))"
)
KERNEL = re.compile(
    rf"\bkernel(?: ?(?:number|num|no|id)\.?)?[ _#:=(]{{0,3}}{HAS_NO_UNIT}(\d{{1,9}})\b(?![.,]\d)"
    r"|(?:\bkern[ae]l(?:[ _]name)? ?[:=]|\b(?:running|select(?:ed)?) kernel) ?([a-z][\w.-]*)"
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
# "Failed to ..." is about no rate: siboehm's harness stops after it.
FAILURE = re.compile(
    rf"(?<!\b0 )(?<!\bno )\b(?:{captions.FAILED})\b(?! to |[a-z ]*[:=] ?(?:0\b|false|no))"
    r"|\b(?:correct|passed|verified|valid) ?[:=] ?(?:0\b|false|no\b)"
)
# What differs between two runs of one kernel, in the lines that lead up to their rates.
VARIES = re.compile(
    r"\b(?:run|iter|rep|trial|sample)[a-z]*\W*\d+(?:/\d+)?"
    r"|\d+(?:[.,:/-]\d+)+\w*|\d+e[-+]?\d+|\d+\)? ?(?:%|[a-z]+\b(?! ?[:=]))"
)
TIMING_WORDS = re.compile(r"average ela\w+ time")
DEVICE = re.compile(r"^[ \t]*(?:device[ \t]*)?name:[ \t]*(\S.{0,80})", re.IGNORECASE | re.MULTILINE)


class _Entry(NamedTuple):
    announced: str  # the kernel that the log last named
    found: LineRate
    dimensions: Sequence[Token]
    dtype: str
    is_bare: bool  # its line has nothing else, as a summary's
    context: list[str]  # its line, and the last few since the rate before

    @property
    def size(self) -> str:
        return "x".join(token.text for token in self.dimensions)


def read_log(text: str, source: Source) -> list[WrittenRate]:
    numbers = [int(number) for number in SIBOEHM_ANNOUNCEMENT.findall(text)]
    source.usual_names = SIBOEHM_KERNELS if 0 <= max(numbers, default=-1) <= SIBOEHM_LAST else {}
    source.devices = {name.strip(' \t",;') for name in DEVICE.findall(text)}
    entries = source.within_limit(_entries(text, source))
    entries = [entry for entry in entries if not entry.is_bare] or entries
    names, kernels = defaultdict(set), defaultdict(set)
    for entry in entries:
        # Where the log names the kernel, words that only vary with the size are remarks.
        scope = entry.announced, entry.announced != source.unnamed and entry.size
        names[scope].add(entry.found.caption.name)
        kernels[entry.found.caption.name].add(entry.announced)
    mixed = {announced for (announced, _), own in names.items() if len(own) > 1}

    def label(entry: _Entry) -> str:
        """The words before a rate name its kernel where they set it apart from other rates."""
        name = entry.found.caption.name
        if not name or entry.announced not in mixed:
            return entry.announced
        return name if len(kernels[name]) == 1 or "cublas" in name else f"{entry.announced} {name}"

    written = []
    for (name, *_), runs in grouped(entries, lambda e: (label(e), e.dtype, e.size)).items():
        first, *_ = runs = most_typical(runs, lambda e: e.found.caption._replace(name=""))
        for entry in runs:
            _refuse_another_kernel(first, entry, source)
            caption, rate, time = entry.found
            maximum = "max" * (
                caption.may_be_peak and source.chosen.lower() not in captions.MAXIMUM
            )
            written.append(WrittenRate(name, entry.dimensions, rate, time, entry.dtype, maximum))
    return sorted(written, key=lambda row: row.rate.token.line)


def _entries(text: str, source: Source) -> Iterator[_Entry]:
    sizes, announced, dtype = Sizes(), source.unnamed, captions.USUAL_TYPE
    context: deque[str] = deque(maxlen=CONTEXT_LINES)
    failures, has_rates = [], False
    for number, raw in enumerate(io.StringIO(text), start=1):
        context.extend(filter(None, [whole := _tidy(raw)]))
        if (failed := FAILURE.search(whole)) and whole.count("flop") != 1:
            failures.append((number, failed[0]))
        if not CLUE.search(whole):
            continue
        kernels = [(digits or name).rstrip(".") for digits, name in KERNEL.findall(whole)]
        if len(kernels) > 1 and whole.count("flop") > 1:  # each is then the caption of its rate
            line = KERNEL.sub(lambda found: found[2] or f"kernel_{found[1]}", whole)
        else:
            announced, line = next(iter(kernels), announced), KERNEL.sub(GAP, whole)
        if found := DTYPE.search(line):
            dtype = captions.type_named(found[1].rstrip("."))
        stated, rest = take_sizes(line := SETTINGS.sub(GAP, DTYPE.sub(GAP, line)), number)
        rates = read_rates(rest, number, source) if "flop" in rest else []
        if not (rates := most_typical(rates, lambda rate: rate.caption)):
            if TIMING_WORDS.search(rest) or (
                stated and not RATE.search(rest) and UNREAD_RATE.search(rest)
            ):
                raise source.error(number, "has a time or a size, but no readable GFLOP/s.")
            sizes.announce(stated, line, rest)
            continue
        is_bare = not (stated or "perf" in rest or any(rate.time for rate in rates))
        is_extreme = all(rate.caption.statistic == Statistic.EXTREME for rate in rates)
        if (is_bare or (is_extreme and not stated)) and not (sizes.above or source.size):
            continue
        if not is_bare and (fault := _fault(raw, rates)):
            raise source.error(number, fault)
        dimensions, has_rates = sizes.of_rate(stated).settled(source, number), True
        source.left_out += [f"line {number} says {failed[0]}"] if failed else []
        for rate in () if failed else rates:
            own_dtype = captions.type_among(rate.caption.name) or dtype
            yield _Entry(announced, rate, dimensions, own_dtype, is_bare, list(context))
        context.clear()
    for number, word in failures if has_rates else ():
        raise source.error(
            number,
            f"says {word}, but not of which rate. Remove it, with the rates that it is about.",
        )


def _tidy(raw: str) -> str:
    line = raw[:LONGEST_LINE].casefold().replace('"', " ")
    if not line.isascii():  # thin spaces and this apostrophe only ever group digits
        line = re.sub(r"(?<=\d)[\u2009\u202f\u2019](?=\d)", "'", line)
    # Several spaces separate columns, and must not come to look like a group of digits.
    return " ".join(re.sub(r"(?<=\d)(?:\s{2,}|\t)(?=\d{3}[.,]\d)", ", ", line).split())


def _fault(line: str, rates: Sequence[LineRate]) -> str:
    if len(line) > LONGEST_LINE + 1:
        return f"has a rate, and is over the limit of {LONGEST_LINE} characters."
    if line.count("(") > line.count(")"):
        return "a bracket is never closed. Is it cut off?"
    for one, *others in grouped(rates, lambda rate: rate.caption.name).values():
        if others:
            is_range = one.caption.statistic == Statistic.EXTREME
            remedy = "Add the median" if is_range else "Name each, as in mine: 8120.5 GFLOPS"
            return (
                f"the rate may be {one.rate.token.text} or {others[0].rate.token.text}. {remedy}."
            )
    return ""


def _refuse_another_kernel(first: _Entry, repeat: _Entry, source: Source) -> None:
    """Two rates at one size are no repeats if each has a heading that the other lacks."""
    one, other = (dict(_headings(entry.context)) for entry in (first, repeat))
    if (ours := one.keys() - other.keys()) and (theirs := other.keys() - one.keys()):
        raise source.error(
            repeat.found.rate.token.line,
            f"{other[min(theirs)]!r} may mean another kernel than {one[min(ours)]!r} at the same "
            "size. Write kernel: NAME above each, or remove the difference if they are repeats.",
        )


def _headings(lines: Iterable[str]) -> Iterator[tuple[str, str]]:
    for line in lines:
        if captions.read_caption(steady := VARIES.sub("", line)).name:
            yield steady, line[:60]
