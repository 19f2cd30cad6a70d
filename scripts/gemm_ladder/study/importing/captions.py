"""What the words beside a rate say: whose it is, its type, and whether it was measured at all."""

import re
from collections.abc import Sequence
from enum import IntEnum
from typing import Any, NamedTuple

from gemm_ladder.study.parsing import units


class Statistic(IntEnum):
    """Of several for one kernel and size, the first here is its rate."""

    MEDIAN = 0
    PLAIN = 1
    MEAN = 2
    EXTREME = 3
    NO_RATE = 4  # a peak, a target or a spread


STATISTICS = {
    Statistic.NO_RATE: (
        r"peak|theor\w*|theo|roof\w*|ceiling|limit|upper|sol|spec|datasheet|rated|nominal|ideal"
        r"|hw|hardware"
        r"|attainable|achievable|possible|expected|predicted|target|goal|std\w*|sd|sigma|dev\w*tion"
        r"|variance|spread|iqr|ci\d*|err|error|diff|delta|gain|pct|percent\w*|ratio|w|watts?|joule"
    ),
    Statistic.MEDIAN: r"median|med|p50",
    Statistic.MEAN: r"mean|avg|average",
    Statistic.EXTREME: r"min|max|minimum|maximum|best|worst|low|high|slowest|fastest|[pq]\d\d?",
}
RATE_WORDS = r"perf\w*|throughput|rate|speed|achieved|measured|effective|sustained|actual"
FILLERS = (
    rf"{RATE_WORDS}|{units.RATE}|results?|compute|time|ela\w+ed|latency|duration|took|kernel|total"
    r"|at|in|of|is|for|with|the|and|per|vs|versus|info|debug|ok|pass(?:ed)?|correct|done|true"
)
MAXIMUM = {"max", "maximum"}
REFERENCES = re.compile(r"cublas|cutlass|baseline|ref(erence)?\b|(py)?torch|cupy|numpy|cpu|vendor")
FAILED = r"incorrect|wrong|fail(?:ed|ure)?|mismatch(?:es)?"

USUAL_TYPE = "float32"
SPELLINGS = {
    "float32": r"(?:float|fp|f)32|single|float|32",
    "float16": r"(?:float|fp|f)16|hgemm|half",
    "bfloat16": r"(?:bfloat|bf)16|bfloat",
    "float64": r"(?:float|fp|f)64|dgemm|double|64",
    "float8": r"(?:float|fp)8",
}
# These name a type wherever they stand. `double buffering` names none, nor does `float4`.
TYPE_WORD = re.compile(
    r"[hdcz]gemm|e\dm\d\w*|f(?:16|32|64)|b?float(?:8|16|32|64)\w*"
    r"|(?:\dx)?(?:u?int|(?:mx|nv)?fp|[bt]f|complex)\d+(?:x\d)?"
)
AROUND_A_TYPE = re.compile(r"^(?:[a-z]+(?:\.|::))*(?:__(?:nv_)?)?|(?:_t|:\w+|[ -]precision)$")


class Caption(NamedTuple):
    name: str  # empty if the words would suit any kernel
    statistic: Statistic
    maximum: str = ""  # its `max`, which is the best of some runs or the most that the card can do


def read_caption(text: str) -> Caption:
    """From words in lower case, such as `cublas median performance`."""
    text = re.sub(r"\w+[ -]bound\b", " ", text)  # a remark, as in memory-bound
    words = re.findall(r"\d*[^\W\d_][\w.<>+-]*(?<![._-])", text)
    found = {word: _statistic(word) for word in words}
    own = [w for w in words if found[w] is None and not re.fullmatch(FILLERS, w)]
    stated = [statistic for statistic in found.values() if statistic is not None]
    maximum = "max" if MAXIMUM & {*words} else ""
    return Caption(" ".join(own), max(stated, default=Statistic.PLAIN), maximum)


def _statistic(word: str) -> Statistic | None:
    return next((kind for kind, words in STATISTICS.items() if re.fullmatch(words, word)), None)


def most_typical(captioned: Sequence[Any]) -> list[Any]:
    """Of each name's rates or columns, those with the first statistic that it has."""
    first: dict[str, Statistic] = {}
    for name, statistic, _ in (each.caption for each in captioned):
        first[name] = min(statistic, first.get(name, Statistic.EXTREME))
    return [each for each in captioned if each.caption.statistic == first[each.caption.name]]


def type_named(text: str) -> str:
    """Our name for `FP16`, `torch.half` or `f16:column`. One that we do not know keeps its own."""
    name = AROUND_A_TYPE.sub("", text.lower())
    return next((ours for ours, theirs in SPELLINGS.items() if re.fullmatch(theirs, name)), name)


def type_among(words: str) -> str:
    """The first, which is the inputs' if the sums have another."""
    return type_named(next(filter(TYPE_WORD.fullmatch, re.findall(r"\w+", words)), ""))
