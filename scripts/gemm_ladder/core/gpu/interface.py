"""The types of code that runs on a card."""

from collections.abc import Callable
from typing import Any, NamedTuple

Array = Any  # CuPy's, or NumPy's where code serves both

# multiply(a, b, c, alpha, beta) queues C = alpha A B + beta C on the current stream. The arrays
# are row-major with no gaps, C is not empty and overlaps neither input, and K may be 0.
Multiply = Callable[[Array, Array, Array, float, float], None]
# compute(*inputs, result) does the same for any operation. Vectors have no gaps, and are not empty.
Compute = Callable[..., Any]


class Probe(NamedTuple):
    """A launch that measures one ceiling."""

    name: str
    unit: str
    work: float  # per call, so that work / seconds is in `unit`
    call: Callable[[], None]
    did_its_work: Callable[[], bool]
