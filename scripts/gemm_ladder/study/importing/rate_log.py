"""Reads the logs of siboehm/SGEMM_CUDA, and of other harnesses that print rates:

Average elapsed time: (0.022074) s, performance: ( 6226.3) GFLOPS. size: (4096).

Each number on a line is read once: as a kernel's, a setting, a size, a time or a rate.
"""

import io
import re
from collections import defaultdict, deque
from collections.abc import Iterator, Sequence

from gemm_ladder.study.describe.sizes import BY
from gemm_ladder.study.grouping import grouped
from gemm_ladder.study.importing import captions
from gemm_ladder.study.importing.captions import Statistic, most_typical
from gemm_ladder.study.importing.log_rates import DIGITS, RATE, read_rates
from gemm_ladder.study.importing.rates import Source, WrittenRate, within_limit
from gemm_ladder.study.importing.sizes import GAP, HAS_NO_UNIT, OPEN, Sizes, take_sizes
from gemm_ladder.study.parsing import LineError, units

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


def read_log(text: str, source: Source) -> list[WrittenRate]:
    numbers = [int(number) for number in SIBOEHM_ANNOUNCEMENT.findall(text)]
    source.usual_names = SIBOEHM_KERNELS if 0 <= max(numbers, default=-1) <= SIBOEHM_LAST else {}
    source.devices = {name.strip(' \t",;') for name in DEVICE.findall(text)}
    found = within_limit(_rates(text, source))
    rates = [rate for rate in found if not rate.is_bare] or found
    written = []
    for runs in grouped(_named(rates, source), lambda r: (r.label, r.dtype, _size(r))).values():
        written += (typical := most_typical(runs))
        _refuse_other_kernels(*typical)
    return sorted(written, key=lambda row: row.rate.line)


def _size(rate: WrittenRate) -> str:
    return "x".join(token.text for token in rate.dimensions)


def _named(rates: Sequence[WrittenRate], source: Source) -> Iterator[WrittenRate]:
    """The words before a rate name its kernel where they set it apart from other rates."""
    names, kernels = defaultdict(set), defaultdict(set)
    for rate in rates:
        # Where the log names the kernel, words that only vary with the size are remarks.
        names[rate.label, rate.label != source.unnamed and _size(rate)].add(rate.caption.name)
        kernels[rate.caption.name].add(rate.label)
    mixed = {label for (label, _), own in names.items() if len(own) > 1}
    for rate in rates:
        label, name = rate.label, rate.caption.name
        if name and label in mixed:
            label = name if len(kernels[name]) == 1 or "cublas" in name else f"{label} {name}"
        yield rate._replace(label=label, caption=rate.caption._replace(name=""))


def _rates(text: str, source: Source) -> Iterator[WrittenRate]:
    """Under the kernel last announced."""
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
        if not (rates := most_typical(read_rates(rest, number)) if "flop" in rest else []):
            is_unread = stated and not RATE.search(rest) and UNREAD_RATE.search(rest)
            if is_unread or TIMING_WORDS.search(rest):
                raise LineError(number, "has a time or a size, but no readable GFLOP/s.")
            sizes.announce(stated, line, rest)
            continue
        is_bare = not (stated or "perf" in rest or any(rate.time for rate in rates))
        is_extreme = all(rate.caption.statistic == Statistic.EXTREME for rate in rates)
        if (is_bare or (is_extreme and not stated)) and not (sizes.above or source.size):
            continue
        if not is_bare and (fault := _fault(raw, rates)):
            raise LineError(number, fault)
        dimensions, has_rates = sizes.of_rate(stated).settled(source.size, number), True
        source.left_out += [f"line {number} says {failed[0]}"] if failed else []
        for rate in () if failed else rates:
            own_dtype = captions.type_among(rate.caption.name) or dtype
            rate = rate._replace(label=announced, dimensions=dimensions, dtype=own_dtype)
            yield rate._replace(context=list(context), is_bare=is_bare)
        context.clear()
    for number, word in failures if has_rates else ():
        raise LineError(number, f"says {word}, but not of which rate. Remove it, and those rates.")


def _tidy(raw: str) -> str:
    line = raw[:LONGEST_LINE].casefold().replace('"', " ")
    if not line.isascii():  # thin spaces and this apostrophe only ever group digits
        line = re.sub(r"(?<=\d)[\u2009\u202f\u2019](?=\d)", "'", line)
    # Several spaces separate columns, and must not come to look like a group of digits.
    return " ".join(re.sub(r"(?<=\d)(?:\s{2,}|\t)(?=\d{3}[.,]\d)", ", ", line).split())


def _fault(line: str, rates: Sequence[WrittenRate]) -> str:
    if len(line) > LONGEST_LINE + 1:
        return f"has a rate, and is over the limit of {LONGEST_LINE} characters."
    if line.count("(") > line.count(")"):
        return "a bracket is never closed. Is it cut off?"
    for one, *others in grouped(rates, lambda rate: rate.caption.name).values():
        if others:
            is_range = one.caption.statistic == Statistic.EXTREME
            remedy = "Add the median" if is_range else "Name each, as in mine: 8120.5 GFLOPS"
            return f"the rate may be {one.rate.text} or {others[0].rate.text}. {remedy}."
    return ""


def _refuse_other_kernels(first: WrittenRate, *repeats: WrittenRate) -> None:
    """Two rates at one size are no repeats if each has a heading that the other lacks."""
    for repeat in repeats:
        one, other = _headings(first), _headings(repeat)
        if (ours := one.keys() - other.keys()) and (theirs := other.keys() - one.keys()):
            doubt = f"{other[min(theirs)]!r} may mean another kernel than {one[min(ours)]!r}"
            remedy = "Write kernel: NAME above each, or remove the difference if they are repeats"
            raise LineError(repeat.rate.line, f"{doubt} at the same size. {remedy}.")


def _headings(rate: WrittenRate) -> dict[str, str]:
    steady = {VARIES.sub("", line): line[:60] for line in rate.context}
    return {words: line for words, line in steady.items() if captions.read_caption(words).name}
