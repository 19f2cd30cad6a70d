"""Where the tiles come from: the caller's strided tensors, their packed halves, and the mask.

A `head` counts through the batch too. With grouped heads, `head // group` is that of K and V.
"""

# mypy: allow-untyped-decorators
from typing import NamedTuple

import triton
import triton.language as tl

from .halves import INF, Tile, scores, split, survey, to_top

SPAN = tl.constexpr(128)  # tokens that are packed with one scale; every tile's length divides it
FEW = tl.constexpr(32)  # tokens in a tile whose products are plain
LOG2_E = tl.constexpr(1.4426950408889634)
# Where a running maximum starts. From -Inf, a row that is all masked would give Inf - Inf.
LOWEST = tl.constexpr(-3.4028234663852886e38)


class Operand(NamedTuple):
    data: tl.tensor  # [batch, heads, length, channels], with any strides
    batch_stride: int
    head_stride: int
    token_stride: int
    channel_stride: int
    heads: int
    length: int
    channels: int
    factor: float  # by which it is multiplied as it is read
    halves: tl.tensor  # [head, 2, padded length, width], padded with zeros
    peaks: tl.tensor  # [head, padded length]


class Mask(NamedTuple):
    data: tl.tensor  # boolean or additive, or None
    batch_stride: int
    head_stride: int  # from here on, 0 along what it is broadcast over
    query_stride: int
    key_stride: int
    repeats: int  # so many of the batch in a row share one of the mask's
    is_causal: tl.constexpr


@triton.jit
def padded(x: Operand) -> tl.tensor:
    return (x.length + SPAN - 1) // SPAN * SPAN


@triton.jit
def my_tile(x: Operand, tokens: tl.constexpr, backwards: tl.constexpr) -> tuple[tl.tensor, ...]:
    """This block's head and first token. Blocks that run together share a head, and so L2."""
    tiles = (x.length + tokens - 1) // tokens
    tile = tl.program_id(0) % tiles
    return tl.program_id(0) // tiles, (tiles - 1 - tile if backwards else tile) * tokens


@triton.jit
def _places(
    x: Operand, head: tl.tensor, first: tl.tensor, tokens: tl.constexpr, width: tl.constexpr
) -> tuple[tl.tensor, tl.tensor]:
    head = head.to(tl.int64)
    rows = (first + tl.arange(0, tokens)).to(tl.int64)[:, None]
    channels = tl.arange(0, width).to(tl.int64)[None, :]
    start = x.data + head // x.heads * x.batch_stride + head % x.heads * x.head_stride
    is_inside = (rows < x.length) & (channels < x.channels)
    return start + rows * x.token_stride + channels * x.channel_stride, is_inside


@triton.jit
def read(
    x: Operand, head: tl.tensor, first: tl.tensor, tokens: tl.constexpr, width: tl.constexpr
) -> tl.tensor:
    places, is_inside = _places(x, head, first, tokens, width)
    # A bare product may be fused into the split's subtraction in one kernel and not in another, and
    # their logits would then differ. An FMA is rounded here.
    return tl.fma(tl.load(places, is_inside, 0.0), x.factor, 0.0)


@triton.jit
def write(x: Operand, head: tl.tensor, first: tl.tensor, values: tl.tensor) -> None:
    places, is_inside = _places(x, head, first, values.shape[0], values.shape[1])
    tl.store(places, values, is_inside)


@triton.jit
def _packed(
    x: Operand, head: tl.tensor, first: tl.tensor, tokens: tl.constexpr, width: tl.constexpr
) -> tuple[tl.tensor, ...]:
    """The places of a tile's hi, its lo and its first peak."""
    before = head.to(tl.int64) * padded(x)
    within = tl.arange(0, tokens)[:, None] * width + tl.arange(0, width)[None, :]
    hi = x.halves + (2 * before + first) * width
    return hi + within, hi + padded(x) * width + within, x.peaks + before + first


@triton.jit
def _pack(
    x: Operand, hard: tl.tensor, group: int, width: tl.constexpr, by_row: tl.constexpr
) -> None:
    head, first = my_tile(x, SPAN, backwards=False)
    values = read(x, head, first, SPAN, width)
    peak, is_hard = survey(values, by_row)
    peaks = tl.broadcast_to(peak, [SPAN])
    hi, lo = split(values * to_top(peaks)[:, None])
    to_hi, to_lo, to_peaks = _packed(x, head, first, SPAN, width)
    tl.store(to_hi, hi)
    tl.store(to_lo, lo)
    tl.store(to_peaks + tl.arange(0, SPAN), peaks)
    tl.store(hard + head // group, 1, is_hard)


@triton.jit
def pack(
    a: Operand, b: Operand, hard: tl.tensor, group: int, width: tl.constexpr, b_by_row: tl.constexpr
) -> None:
    """Splits two operands once, for all the blocks that will read them, and marks hard heads."""
    if tl.program_id(1) == 0:
        _pack(a, hard, group, width, False)
    else:
        _pack(b, hard, group, width, b_by_row)


@triton.jit
def fetch(
    x: Operand,
    head: tl.tensor,
    first: tl.tensor,
    tokens: tl.constexpr,
    width: tl.constexpr,
    plain: tl.constexpr,
    by_row: tl.constexpr = False,
) -> Tile:
    if plain:
        values = read(x, head, first, tokens, width)
        tile = Tile(values, values, tl.full([tokens] if by_row else [], 1.0, tl.float32))
    else:
        hi, lo, peak = _packed(x, head, first, tokens, width)
        if by_row:
            peak += tl.arange(0, tokens)
        tile = Tile(tl.load(hi), tl.load(lo), tl.load(peak))
    return tile


@triton.jit
def logits_of(
    queries: Tile,
    keys: Tile,
    q: Operand,
    k: Operand,
    mask: Mask,
    head: tl.tensor,
    first_query: tl.tensor,
    first_key: tl.tensor,
    plain: tl.constexpr,
    transposed: tl.constexpr = False,
) -> tuple[tl.tensor, tl.tensor]:
    """Q K^T + mask, and its unit, which the caller folds into an FMA that it needs anyway.

    Every kind of mask is added, as PyTorch adds it, so that none hides a NaN.
    """
    logits, unit = scores(queries, keys, queries.peak, plain, transposed)
    unit = tl.maximum(unit, 2.0**-126)  # a unit of zero would turn -Inf into NaN
    down, across = tl.arange(0, logits.shape[0])[:, None], tl.arange(0, logits.shape[1])[None, :]
    query = first_query + (across if transposed else down)
    key = first_key + (down if transposed else across)

    # Most tiles touch neither the diagonal nor the end, and skip this.
    end = first_key + keys.hi.shape[0]
    if (end > k.length) | (mask.is_causal & (end > first_query + 1)):
        last = tl.minimum(query, k.length - 1) if mask.is_causal else k.length - 1
        logits += tl.where(key <= last, 0.0, -INF)

    if mask.data is not None:
        places = mask.data + (head // q.heads // mask.repeats).to(tl.int64) * mask.batch_stride
        places += (head % q.heads).to(tl.int64) * mask.head_stride
        places += query.to(tl.int64) * mask.query_stride + key.to(tl.int64) * mask.key_stride
        given = tl.load(places, (query < q.length) & (key < k.length), 0)
        bias = given if given.dtype == tl.float32 else tl.where(given, 0.0, -INF)
        logits, unit = logits * unit + bias, 1.0
    return logits, unit


@triton.jit
def keys_seen(k: Operand, mask: Mask, end_of_queries: tl.tensor, plain: tl.constexpr) -> tl.tensor:
    """A hard head skips nothing, since PyTorch lets a NaN through even at a weight of zero."""
    return tl.minimum(k.length, end_of_queries) if mask.is_causal and not plain else k.length


@triton.jit
def exp(x: tl.tensor) -> tl.tensor:
    return tl.exp2(x * LOG2_E)
