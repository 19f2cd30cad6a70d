"""Sizes as users type them, and lists of them."""

import random
import re

from gemm_ladder.core.describe.shapes import Shape
from gemm_ladder.core.errors import StudyError

LARGEST_DIMENSION = 2**40
WRITE = "write whole numbers from 1 up with no digit grouping"
BY = r" ?[xX*\N{MULTIPLICATION SIGN}] ?"  # between the dimensions of a size


def by_work(shape: Shape) -> tuple[int, Shape]:
    """A key that sorts the smallest product first."""
    return shape.flops, shape


def random_shapes(count: int, seed: int) -> list[Shape]:
    """M, N and K are each log-uniform from 32 to 8192."""
    draw = random.Random(seed).random  # the one method whose sequence Python promises to keep
    shapes = (Shape(*(round(32 * 256 ** draw()) for _ in "mnk")) for _ in range(count))
    return list(dict.fromkeys(shapes))


def parse_length(text: str) -> int:
    if power := re.fullmatch(r"2\s*(?:\^|\*\*)\s*([0-9]{1,3})", text.strip()):
        text = str(2 ** int(power[1]))
    if not re.fullmatch(r"[1-9][0-9]*", text.strip()):
        raise StudyError(f"{text[:60]!r} is not a length: {WRITE}, as 1000000 or as 2^28.")
    return parse_shape(text).m


def parse_shape(text: str) -> Shape:
    parts = re.split(BY, " ".join(text.split()))
    # No leading zeros: they are what is left of 1,024 once a list is split at its commas.
    if len(parts) not in (1, 3) or not all(re.fullmatch(r"[1-9][0-9]*", part) for part in parts):
        raise StudyError(f"{text[:60]!r} is not a size: {WRITE}, as 4096 or as M x N x K.")
    if any(float(part) > LARGEST_DIMENSION for part in parts):
        raise StudyError(f"The size {text[:60]} is too large: no dimension may pass 2^40.")
    return Shape(*map(int, parts if len(parts) == 3 else parts * 3))
