"""How a result differs from its reference."""

import math
from collections.abc import Iterable, Sequence
from typing import Literal, Self

import numpy as np

from gemm_ladder.core.errors import WrongResultError as WrongResultError
from gemm_ladder.core.gpu.interface import Array

PLACES_KEPT = 5
NOUNS = {1: ("place",), 2: ("row", "column"), 3: ("product", "row", "column")}  # by dimensions

Values = Literal["integers", "normal", "other"]  # the first two have tighter bounds


class Attempt(str):
    """Logged before a kernel runs, so that a crash can be blamed on it. Empty once it is over."""


def count(mask: Array) -> int:
    """CuPy comes with a sum of int64. For any other way to count, it first compiles for seconds."""
    return int(mask.astype(np.int64).sum())


class Comparison:
    """Taken in a slice at a time. The wrong elements' extent tells a bad edge from a bad sum."""

    def __init__(self, name: str, shape: tuple[int, ...]) -> None:
        self.name, self.elements = name, math.prod(shape)
        self.wrong = 0
        self.unjudged = 0  # where the type may overflow, and the contract is silent
        self.first_wrong: list[str] = []
        self.largest_error = 0.0
        self.rel_error = 0.0
        self.most_rel_error: float | None = None
        self._extents: list[list[int]] = [[] for _ in shape]

    def add(
        self, axes: Sequence[Sequence[int]], bad: Array, got: Array, reference: Array, error: Array
    ) -> None:
        """`axes` has the slice's places in the whole, along each dimension."""
        self.largest_error = float(np.maximum(self.largest_error, float(error.max())))  # keeps NaN
        if not (wrong := count(bad)):
            return
        self.wrong += wrong
        for flat in bad.ravel().nonzero()[0][: PLACES_KEPT - len(self.first_wrong)].tolist():
            at = tuple(map(int, np.unravel_index(flat, bad.shape)))
            place = [axis[i] for axis, i in zip(axes, at, strict=True)]
            self.first_wrong.append(
                f"{self.name}{place or ''} is {_text(got[at])}, not {_text(reference[at])}"
            )
        for dimension, (axis, ends) in enumerate(zip(axes, self._extents, strict=True)):
            (lines,) = bad.any(axis=tuple({*range(bad.ndim)} - {dimension})).nonzero()
            ends += axis[int(lines[0])], axis[int(lines[-1])]

    def add_exact(self, axes: Iterable[Sequence[int]], got: Array, reference: Array) -> Self:
        error = abs(got.astype(np.float64) - reference)
        self.add(tuple(axes), error != 0, got, reference, error)
        return self

    def require_right(self) -> float:
        """Returns the relative error of the whole."""
        if not self.wrong:
            if (most := self.most_rel_error) and not self.rel_error <= most:
                excess = f"{self.rel_error:.3g}, above {most:.3g}"
                raise WrongResultError(f"the relative error is {excess}")
            return self.rel_error
        if not self._extents:
            raise WrongResultError(self.first_wrong[0])
        text = f"{self.wrong} of {self.elements} elements are wrong; {self.first_wrong[0]}"
        if 1 < self.wrong < self.elements:
            nouns = NOUNS[len(self._extents)]
            text += f"; they lie in {' and '.join(map(_span, nouns, self._extents))}"
        raise WrongResultError(text)


def _text(element: Array) -> str:
    """With the digits that tell it from its neighbours, in float32 if that holds it."""
    value = float(element)
    with np.errstate(over="ignore"):
        return f"{value:.10g}" if np.float32(value).item() == value else f"{value:.17g}"


def _span(noun: str, places: list[int]) -> str:
    low, high = min(places), max(places)
    return f"{noun} {low}" if low == high else f"{noun}s {low} to {high}"
