"""A rate's size: how a log spells it, and when the numbers at hand settle M, N and K."""

import itertools
import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from gemm_ladder.core.describe.shapes import Shape
from gemm_ladder.study.describe.sizes import BY
from gemm_ladder.study.parsing import LineError, units
from gemm_ladder.study.parsing.numbers import Token

ORDER = "|".join(map(rf"(?:{BY}|, ?|[ /_]?)".join, itertools.permutations("mnk")))  # as in MxKxN

# Lines are in lower case, with single spaces, by the time that these meet them.
GAP = "\x01"  # stands where something has been read, so that no number is read twice
OPEN = r" ?[:=]? ?[(\[]? ?"
HAS_NO_UNIT = (
    rf"(?![\d.,']*(?:e[-+]?\d+)? ?[)\]]? ?(?:%|(?:{units.RATE}|{units.TIME})\b(?! ?[:=])))"
)
# What sticks to the digits, as in 4k and 2^12, is taken with them and refused later.
LENGTH = (
    rf"(?:\d{{1,2}}[.,']\d{{3}}(?![.,]?\d)|\d {HAS_NO_UNIT}\d{{3}}(?![.,]?\d)|\d++)"
    r"(?:[.'_^e]\d+|[kmg]\b)*+"
)
IS_WHOLE = r"(?!\d+(?: \d{3})?(?:\.(?!\d{3}\b)\d|[-_/~]\d| ?\N{PLUS-MINUS SIGN}))"
LENGTHS = rf"{LENGTH}(?:(?:{BY}| by |[-/;]|(?:, ?| ){IS_WHOLE}){HAS_NO_UNIT}{LENGTH})*"
ORDERED = re.compile(rf"(?<![a-z])(?P<order>{ORDER})[)\]]?{OPEN}(?P<lengths>{LENGTHS})")
ORDER_BEHIND = re.compile(
    rf"(?<![\w.])(?P<lengths>{LENGTH}(?:{BY}{LENGTH}){{2}}) ?[(\[](?P<order>{ORDER})[)\]]"
)
AXES = re.compile(
    r"(?:\b|(?<=size_)|(?<=dim_))(?P<axes>[mnk](?: ?= ?[mnk])*)(?:\)? ?[:=] ?\(? ?|\)? (?=\d))"
    rf"(?P<length>\d{{1,3}}(?:[,']\d{{3}})+(?![.,]?\d)|\d{{2,3}} {HAS_NO_UNIT}\d{{3}}\b|{LENGTH})"
)
NAMES_M_OR_K = re.compile(rf"(?<![a-z])(?:{ORDER}|[mk])(?![a-z])")
SIZE = re.compile(
    r"(?:\b|(?<=matrix_)|(?<=problem_))(?:size|shape|dim(?:s|ensions?)?|matrix|problem)"
    rf"{OPEN}(?P<lengths>{LENGTHS})"
)
PRODUCT = re.compile(rf"(?<![\w.<])(?P<lengths>{LENGTH}(?:{BY}{LENGTH}){{2,}})")
# What may stand before a size on a line without a rate: `buffer size: 4096` is none.
LEAD_IN = re.compile(
    r"(?:[\W\d_]|info|matrix|problem|input|[sdh]?gemm|matmul|test(?:ing)?|running|benchmark(?:ing)?"
    r"|for|with|square|size|shape|dim(?:s|ensions?)?)*+"
)


@dataclass
class Stated:
    """The sizes of one row or line, or those in force."""

    axes: dict[str, Token] = field(default_factory=dict)
    loose: list[Token] = field(default_factory=list)  # of no named axis, as a cube's side

    def __bool__(self) -> bool:
        return bool(self.axes or self.loose)

    def add(self, texts: Sequence[str], line: int, order: str) -> None:
        """Lengths that do not match the axes in `order`, or that contradict others, are loose."""
        axes = re.findall("[mnk]", order)
        lengths = [Token(text, line, "the size", is_whole=True) for text in texts]
        if len(lengths) != len(axes):
            self.loose += lengths
            return
        for axis, length in zip(axes, lengths, strict=True):
            if self.axes.setdefault(axis, length).text != length.text:
                self.loose += [self.axes.pop(axis), length]

    @property
    def numbers(self) -> list[str]:
        texts = (token.text for token in (*self.axes.values(), *self.loose))
        return list(dict.fromkeys(re.sub(r"[.,]0{1,2}$|[.,]0{4,}$|[ ,.']", "", t) for t in texts))

    def settled(self, given: Shape | None, line: int) -> list[Token]:
        """For numbers that make no whole size, --size stands in, if they are among its own."""
        if len(self.axes) == 3:
            return [self.axes[axis] for axis in "mnk"]
        if len(self.numbers) == 1 and (self.loose or self.axes.keys() == {"n"}):
            return self.loose[:1] or [self.axes["n"]]
        if given and set(self.numbers) <= set(map(str, given)):
            return [Token(str(length), line, "--size") for length in given]
        if not self:
            raise LineError(line, "the rate has no size. Give it with --size.")
        fault = f"the size {', '.join(self.numbers)} does not settle M, N and K"
        raise LineError(line, f"{fault}. Say --size MxNxK, or write M=, N= and K= in the file.")


def take_sizes(line: str, number: int) -> tuple[Stated, str]:
    """The sizes in a log's line, and the line without them."""
    stated = Stated()

    def take(found: re.Match[str]) -> str:
        parts = found.groupdict()
        texts = [parts["length"]] if "length" in parts else re.findall(LENGTH, parts["lengths"])
        axes = "".join(re.findall("[mnk]", parts.get("axes", "")))
        texts *= 2 if len(axes) == 2 else 1  # as in M=N=2048
        stated.add(texts, number, parts.get("order") or axes or "mnk")
        return GAP

    for pattern in (ORDER_BEHIND, ORDERED, AXES, SIZE, PRODUCT):
        line = pattern.sub(take, line)
    return stated, line


class Sizes:
    """Follows a log from line to line."""

    def __init__(self) -> None:
        self.above = Stated()  # what is in force
        self._is_fresh = False  # whether anything has been stated since the last rate

    def announce(self, stated: Stated, line: str, rest: str) -> None:
        """From a line without a rate. `rest` is that line less its sizes."""
        # `n=5` may count anything, and `tile 128x128x8` is no problem's size.
        is_named = NAMES_M_OR_K.search(line)
        goes_on = self._is_fresh and self.above.axes and stated.axes  # M above, and now N
        if stated and (is_named or goes_on or LEAD_IN.fullmatch(rest.partition(GAP)[0])):
            # An axis holds until it is stated again, as in a sweep over K.
            merged = Stated(self.above.axes | stated.axes, self.above.loose * self._is_fresh)
            self.above, self._is_fresh = stated if stated.loose else merged, True

    def of_rate(self, own: Stated) -> Stated:
        above, was_fresh, self._is_fresh = self.above, self._is_fresh, False
        # Forks of siboehm's harness announce M, N and K, and still print one of them as the size.
        if not own or (was_fresh and not own.axes and set(own.numbers) <= set(above.numbers)):
            return above
        if own.loose or above.axes.keys() <= own.axes.keys():
            return own
        if own.axes.keys() == {"n"} and "n" in above.axes:  # a cube, or a sweep over N?
            return Stated(own.axes, list(above.axes.values()))
        return Stated(above.axes | own.axes)
