"""The size that a log gives for a rate, on the rate's line or above it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from gemm_ladder.study.importing.rates import BY, ORDER, in_mnk_order, settled_size
from gemm_ladder.study.parsing import units
from gemm_ladder.study.parsing.numbers import Token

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
CUBE = re.compile("m ?= ?n ?= ?k")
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
    """The sizes of one line."""

    axes: dict[str, Token] = field(default_factory=dict)
    unnamed: list[list[Token]] = field(default_factory=list)  # each as 4096 or 4096x2048x1024
    is_plain: bool = False  # whether they are the problem's even with no rate beside them

    def __bool__(self) -> bool:
        return bool(self.axes or self.unnamed)


def take_sizes(line: str, number: int) -> tuple[Stated, str]:
    """The sizes in a line, and the line without them."""
    stated = Stated()

    def tokens(text: str) -> list[Token]:
        return [Token(length, number, "the size", True) for length in re.findall(LENGTH, text)]

    def ordered(found: re.Match[str]) -> str:
        lengths = tokens(found["lengths"])
        if len(lengths) == 3:
            stated.axes |= zip("mnk", in_mnk_order(lengths, found["order"]), strict=True)
        else:
            stated.unnamed.append(lengths)
        return GAP

    def axes(found: re.Match[str]) -> str:
        length = Token(found["length"], number, "the size", True)
        if len(names := re.findall("[mnk]", found["axes"])) == 3:
            stated.unnamed.append([length])
            return GAP
        for axis in names:
            if stated.axes.setdefault(axis, length) != length:
                stated.unnamed.append([stated.axes.pop(axis), length])
        return GAP

    def unnamed(found: re.Match[str]) -> str:
        stated.unnamed.append(tokens(found["lengths"]))
        return GAP

    is_cube = bool(CUBE.search(line))
    line = AXES.sub(axes, ORDERED.sub(ordered, ORDER_BEHIND.sub(ordered, line)))
    line = PRODUCT.sub(unnamed, SIZE.sub(unnamed, line))
    stated.is_plain = (
        is_cube
        or bool(stated.axes.keys() - {"n"})
        or bool(LEAD_IN.fullmatch(line.partition(GAP)[0]))
    )
    return stated, line


class Sizes:
    """Follows a log from line to line. `given` is --size."""

    def __init__(self, where: str, given: Sequence[Token]) -> None:
        self._where, self._given = where, given
        self._above = Stated()  # what is in force
        self._is_fresh = False  # whether anything has been stated since the last rate

    @property
    def are_known(self) -> bool:
        return bool(self._above or self._given)

    def announce(self, stated: Stated) -> None:
        goes_on = self._is_fresh and self._above.axes and stated.axes  # M above, and now N
        if not (stated and (stated.is_plain or goes_on)):
            return
        if stated.unnamed:
            self._above = stated
        else:
            # An axis holds until it is stated again, as in a sweep over K.
            unnamed = self._above.unnamed if self._is_fresh else []
            self._above = Stated(self._above.axes | stated.axes, unnamed)
        self._is_fresh = True

    def of_rate(self, own: Stated, line: int) -> Sequence[Token]:
        above, was_fresh, self._is_fresh = self._above, self._is_fresh, False
        if not own:
            return self._settle(above, line)
        if not own.unnamed:
            return self._settle(self._with_axes_above(own), line)
        # Forks of siboehm's harness announce M, N and K, and still print one of them as the size.
        is_one_of_them = _texts(*own.unnamed) <= _texts(list(above.axes.values()), *above.unnamed)
        is_short = not own.axes and all(len(lengths) < 3 for lengths in own.unnamed)
        return self._settle(above if was_fresh and is_short and is_one_of_them else own, line)

    def _with_axes_above(self, own: Stated) -> Stated:
        above = self._above
        if len(own.axes) == 3 or above.axes.keys() <= own.axes.keys():
            return own
        if own.axes.keys() == {"n"} and "n" in above.axes:  # a cube, or a sweep over N?
            return Stated(own.axes, [[token] for token in above.axes.values()])
        return Stated(above.axes | own.axes)

    def _settle(self, stated: Stated, line: int) -> Sequence[Token]:
        if len(stated.axes) == 3:
            return [stated.axes[axis] for axis in "mnk"]
        written = [*stated.axes.values(), *(t for lengths in stated.unnamed for t in lengths)]
        whole = next((lengths for lengths in stated.unnamed if len(lengths) == 3), None)
        if whole and _texts(written) == _texts(whole):
            return whole
        if len(_texts(written)) == 1 and (stated.unnamed or "n" in stated.axes):
            return written[:1]
        return settled_size(written, self._given, f"{self._where}, line {line}")


def _texts(*groups: Sequence[Token]) -> set[str]:
    return {re.sub(r"[ ,.']", "", token.text) for group in groups for token in group}
