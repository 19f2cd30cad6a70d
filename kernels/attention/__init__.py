"""FP32 attention on FP16 tensor cores, in Triton. docs/attention.md has the method.

Read halves.py, operands.py, forward.py and backward.py in that order. This file launches them.
Every tensor here has four dimensions and at least one element, and the caller makes the results.
"""

from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

import torch
import triton.language as tl
from torch import Tensor

from .backward import to_keys, to_mask, to_queries
from .forward import to_output
from .operands import SPAN, Mask, Operand, pack


class Tiles(NamedTuple):
    tile_m: int  # queries
    tile_n: int  # keys
    num_warps: int
    num_stages: int
    maxnreg: int | None = None  # so that more blocks fit on an SM; what spills is the plain path


class Choice(NamedTuple):
    to_output: Tiles
    to_queries: Tiles
    to_keys: Tiles


# A block waits for each of its products, so the tensor cores are kept busy by another block on the
# same SM. By the width, which is the head size padded to a power of two, and by whether tiles of a
# mask need shared memory too.
ON_HOPPER = {
    (32, False): Choice(
        Tiles(64, 64, 4, 2, 128), Tiles(64, 64, 4, 2, 168), Tiles(64, 64, 4, 2, 168)
    ),
    (64, False): Choice(Tiles(128, 64, 8, 2, 128), Tiles(64, 64, 4, 2), Tiles(64, 64, 4, 2)),
    (128, False): Choice(Tiles(128, 64, 8, 2), Tiles(128, 64, 8, 1), Tiles(64, 128, 8, 1)),
    (32, True): Choice(Tiles(64, 64, 4, 2, 168), Tiles(64, 64, 4, 2), Tiles(64, 64, 4, 2, 168)),
    (64, True): Choice(Tiles(64, 64, 4, 2), Tiles(64, 64, 4, 2), Tiles(64, 64, 4, 2)),
    (128, True): Choice(Tiles(128, 64, 8, 2), Tiles(128, 32, 8, 2), Tiles(64, 128, 8, 1)),
}
ELSEWHERE = Choice(Tiles(32, 32, 2, 1), Tiles(32, 32, 2, 1), Tiles(32, 32, 2, 1))  # within 99 KB
MASK_TILE = 64
FULL_CARD = 1024  # blocks, in a few waves


def attend(
    q: Tensor, k: Tensor, v: Tensor, mask: Tensor | None, is_causal: bool, scale: float, out: Tensor
) -> None:
    width = _width(q, v)
    hard = q.new_zeros(k.shape[:2], dtype=torch.int32)
    keys, values = _packed(k, v, hard, width)
    given = (_operand(q, scale), keys, values, _mask(mask, q, k, is_causal), hard)
    tiles = _choose(q.device, width, mask is not None).to_output
    to_output[(_blocks(q, tiles.tile_m),)](*given, _operand(out), width, **tiles._asdict())


def differentiate(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    mask: Tensor | None,
    is_causal: bool,
    scale: float,
    out: Tensor,
    grad: Tensor,
    gradients: Sequence[Tensor],
) -> None:
    """Fills in the `gradients` of q, k and v, and of the mask if there is a fourth."""
    width = _width(q, v)
    hard = q.new_zeros(k.shape[:2], dtype=torch.int32)
    keys, values = _packed(k, v, hard, width)
    queries, grads = _packed(q, grad, hard, width, scale, b_by_row=True)
    notes = q.new_empty(3, *queries.peaks.shape)
    given = (queries, keys, values, grads, _mask(mask, q, k, is_causal), hard, notes)
    dq, dk, dv = map(_operand, gradients[:3])

    choice = _choose(q.device, width, mask is not None)
    tiles = choice.to_queries
    to_queries[(_blocks(q, tiles.tile_m),)](*given, _operand(out), dq, width, **tiles._asdict())
    tiles = choice.to_keys
    to_keys[(_blocks(k, tiles.tile_n),)](*given, dk, dv, width, **tiles._asdict())
    for of_mask in gradients[3:]:
        tile = min(MASK_TILE, tiles.tile_m)
        across = -(-k.shape[2] // tile)
        blocks = _blocks(of_mask, tile) * across
        parts = min(-(-FULL_CARD // blocks), _blocks(q, tile) * across // blocks)
        sums = q.new_empty(parts, *of_mask.shape[:3], k.shape[2])
        to_mask[blocks, parts](*given, sums, *of_mask.shape[1:3], width, tile, num_stages=1)
        of_mask.copy_(sums.sum_to_size(of_mask.shape))


@cache
def _choose(device: torch.device, width: int, is_masked: bool) -> Choice:
    is_hopper = device.type == "cuda" and torch.cuda.get_device_capability(device) == (9, 0)
    return ON_HOPPER[width, is_masked] if is_hopper else ELSEWHERE


def _width(q: Tensor, v: Tensor) -> int:
    return min(width for width in (32, 64, 128) if width >= max(q.shape[3], v.shape[3]))


def _blocks(x: Tensor, tokens: int) -> int:
    batch, heads, length, _ = x.shape
    return int(batch * heads * -(-length // tokens))


def _operand(x: Tensor, factor: float = 1.0, halves: Any = None, peaks: Any = None) -> Operand:
    _, heads, length, channels = x.shape
    return Operand._make((x, *x.stride(), heads, length, channels, factor, halves, peaks))


def _packed(
    a: Tensor, b: Tensor, hard: Tensor, width: int, a_factor: float = 1.0, b_by_row: bool = False
) -> tuple[Operand, Operand]:
    spans = _blocks(a, SPAN.value)
    tokens = spans * SPAN.value
    first, second = (
        _operand(x, factor, x.new_empty(tokens, 2 * width, dtype=torch.half), x.new_empty(tokens))
        for x, factor in ((a, a_factor), (b, 1.0))
    )
    group = a.shape[1] // hard.shape[1]
    pack[spans, 2](first, second, hard, group, width, b_by_row, num_warps=max(4, width // 16))
    return first, second


def _mask(mask: Tensor | None, q: Tensor, k: Tensor, is_causal: bool) -> Mask:
    if mask is None:
        return Mask(None, 0, 0, 0, 0, 1, tl.constexpr(is_causal))
    strides = mask.expand(-1, *q.shape[1:3], k.shape[2]).stride()
    return Mask._make((mask, *strides, len(q) // len(mask), tl.constexpr(is_causal)))
