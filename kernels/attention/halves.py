"""FP32 tiles as two FP16 halves, and their products.

A tile is scaled by a power of two that puts its peak, the largest magnitude, in [2^14, 2^15). Then

    hi = round(x)        lo = round(x - hi)        a b = a.lo b.hi + a.hi b.lo + a.hi b.hi

to 22 bits or more, for every entry within 2^-17 of the peak. `survey` tells when that is not
enough. Such a tile is *hard*, and its products are *plain*: Triton's own, which need no scale.

Tensor cores truncate as they add, which would bias a long sum. So each product starts from zero,
and the sum over tiles is kept in ordinary registers.
"""

# mypy: allow-untyped-decorators
from typing import NamedTuple

import triton
import triton.language as tl

TOP = tl.constexpr(2.0**14)
UNSCALE = tl.constexpr(2.0**-28)  # takes both operands' TOP out of a product
FAINTEST = tl.constexpr(2.0**-15)  # of the peak, for a row or a channel
INF = tl.constexpr(float("inf"))
PLAIN = tl.constexpr("bf16x6")


class Tile(NamedTuple):
    """Rows are tokens. It stands for (hi + lo) * size_of(peak) / TOP, or if plain for hi alone."""

    hi: tl.tensor
    lo: tl.tensor
    peak: tl.tensor  # one for the tile, or one for each row


@triton.jit
def size_of(peak: tl.tensor) -> tl.tensor:
    """The power of two at or below it, but not so small that TOP over it would overflow."""
    exponent = peak.to(tl.int32, bitcast=True) & 0x7F800000
    return tl.maximum(exponent, 15 << 23).to(tl.float32, bitcast=True)


@triton.jit
def to_top(peak: tl.tensor) -> tl.tensor:
    """TOP / size_of(peak), worked out on the exponents."""
    exponent = size_of(peak).to(tl.int32, bitcast=True)
    return ((141 << 23) - exponent + (127 << 23)).to(tl.float32, bitcast=True)


@triton.jit
def split(x: tl.tensor) -> tuple[tl.tensor, tl.tensor]:
    hi = x.to(tl.float16)
    return hi, (x - hi.to(tl.float32)).to(tl.float16)


@triton.jit
def survey(x: tl.tensor, by_row: tl.constexpr) -> tuple[tl.tensor, tl.tensor]:
    """The peak, of the tile or of each row, and whether the tile is hard.

    What sets the peak may not count in the end: a row can be masked, and a channel can meet a faint
    one in the other operand. So every row and channel that is not zero must keep its bits.
    """
    magnitudes = tl.where(x == x, tl.abs(x), INF)
    rows = tl.max(magnitudes, 1)
    peak = tl.max(rows)
    channels = tl.max(magnitudes * (to_top(rows) / TOP)[:, None], 0)
    faintest = tl.min(tl.where(channels > 0, channels, 1.0))
    if tl.sum((rows > 0).to(tl.int32)) == 1:
        faintest = 1.0  # in a lone row, an entry may be faint by chance
    if by_row:
        return rows, (faintest < FAINTEST) | (peak == INF)
    else:  # noqa: RET505 (Triton compiles what follows a return)
        faintest_row = tl.min(tl.where(rows > 0, rows, peak))
        is_extreme = (peak > 2.0**80) | ((peak < 2.0**-80) & (peak > 0))
        return peak, (faintest * faintest_row < FAINTEST * peak) | is_extreme


@triton.jit
def scores(
    a: Tile, b: Tile, a_peak: tl.tensor, plain: tl.constexpr, transposed: tl.constexpr
) -> tuple[tl.tensor, tl.tensor]:
    """a b^T, or b a^T with the very same bits, and the power of two that is its unit."""
    if plain:
        product, unit = tl.dot(a.hi, b.hi.T, input_precision=PLAIN), 1.0
        if transposed:
            product = product.T
    else:
        if transposed:
            product = tl.dot(b.hi, a.hi.T, tl.dot(b.lo, a.hi.T, tl.dot(b.hi, a.lo.T)))
        else:
            product = tl.dot(a.hi, b.hi.T, tl.dot(a.hi, b.lo.T, tl.dot(a.lo, b.hi.T)))
        unit = size_of(a_peak) * (size_of(b.peak) * UNSCALE)
    return product, unit


@triton.jit
def times(scaled: tl.tensor, b: Tile) -> tl.tensor:
    """Of a matrix in registers, whose entries are under 2 TOP, and the halves of b."""
    hi, lo = split(scaled)
    return tl.dot(hi, b.hi, tl.dot(hi, b.lo, tl.dot(lo, b.hi)))


@triton.jit
def weigh(weights: tl.tensor, b: Tile, b_size: tl.tensor, plain: tl.constexpr) -> tl.tensor:
    """weights b, for weights of any magnitude: each of their rows gets a scale on the spot."""
    if plain:
        product = tl.dot(weights, b.hi, input_precision=PLAIN)
    else:
        peaks = tl.max(tl.abs(weights), 1)[:, None]
        # In two steps, since one factor for both could underflow where the result does not.
        product = times(weights * to_top(peaks), b) * UNSCALE * (size_of(peaks) * b_size)
    return product
