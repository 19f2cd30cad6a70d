"""FP32 attention on FP16 tensor cores, in Triton. docs/attention.md has the method.

Read halves.py, operands.py, forward.py and backward.py in that order. This file launches them.
Every tensor here has four dimensions and at least one element, and the caller makes the results.
"""

from collections.abc import Callable, Hashable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from functools import cache, partial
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
MOST_KINDS, MOST_AHEAD = 4096, 64  # calls whose kernels are kept at hand; steps compiled on a guess

Start = Callable[..., object]  # a kernel on its grid


class Step(NamedTuple):
    kernel: Any
    grid: tuple[int, int, int]
    arguments: tuple[Any, ...]
    options: dict[str, int | None]


_compilers = ThreadPoolExecutor()
_ahead: list[Future[Start]] = []  # backward passes that have been compiled on a guess
_starts: dict[Hashable, list[Start]] = {}  # of a call's steps, by all that Triton specialises on


def attend(
    q: Tensor, k: Tensor, v: Tensor, mask: Tensor | None, is_causal: bool, scale: float, out: Tensor
) -> None:
    width = _width(q, v)
    choice = _choose(q.device, width, mask is not None)
    hard = q.new_zeros(k.shape[:2], dtype=torch.int32)
    keys, values, packing = _packed(k, v, hard, width)
    given = (_operand(q, scale), keys, values, _mask(mask, q, k, is_causal), hard, _operand(out))
    tiles = choice.to_output
    steps = [packing, _tiled(to_output, _blocks(q, tiles.tile_m), (*given, width), tiles)]
    kind = choice, is_causal, *map(_kind, (q, k, v, mask, out))
    if kind not in _starts and len(_ahead) < MOST_AHEAD and q.requires_grad:
        like = [each if each is None else _stand_in(each) for each in (q, k, v, mask, out, out)]
        guess = _backward_steps(choice, is_causal, scale, *like, *map(torch.empty_like, like[:3]))
        _ahead.extend(_compilers.submit(_compiled, q, step) for step in guess)
    _launch(kind, q, steps)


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
    choice = _choose(q.device, _width(q, v), mask is not None)
    sums = [_sums(choice, q, k, of_mask) for of_mask in gradients[3:]]
    tensors = q, k, v, mask, out, grad, *gradients[:3], *sums
    if (kind := (choice, is_causal, *map(_kind, tensors))) not in _starts:
        wait(_ahead)  # or the same code would be compiled twice
    _launch(kind, q, _backward_steps(choice, is_causal, scale, *tensors))
    for of_mask, in_parts in zip(gradients[3:], sums, strict=True):
        of_mask.copy_(in_parts.sum_to_size(of_mask.shape))


def _backward_steps(choice: Choice, is_causal: bool, scale: float, *tensors: Any) -> list[Step]:
    q, k, v, mask, out, grad = tensors[:6]
    dq, dk, dv = map(_operand, tensors[6:9])
    width = _width(q, v)
    hard = q.new_zeros(k.shape[:2], dtype=torch.int32)
    keys, values, first = _packed(k, v, hard, width)
    queries, grads, second = _packed(q, grad, hard, width, scale, b_by_row=True)
    notes = q.new_empty(3, *queries.peaks.shape)
    given = (queries, keys, values, grads, _mask(mask, q, k, is_causal), hard, notes)
    _, of_q, of_k = choice
    steps = [
        first,
        second,
        _tiled(to_queries, _blocks(q, of_q.tile_m), (*given, _operand(out), dq, width), of_q),
        _tiled(to_keys, _blocks(k, of_k.tile_n), (*given, dk, dv, width), of_k),
    ]
    for sums in tensors[9:]:
        tile = min(MASK_TILE, of_k.tile_m)
        grid = _blocks(sums[0], tile) * -(-k.shape[2] // tile), len(sums), 1
        arguments = (*given, sums, *sums.shape[2:4], width, tile)
        steps.append(Step(to_mask, grid, arguments, {"num_stages": 1}))
    return steps


def _sums(choice: Choice, q: Tensor, k: Tensor, of_mask: Tensor) -> Tensor:
    """For the mask's gradient, in as many parts as fill the card."""
    tile = min(MASK_TILE, choice.to_keys.tile_m)
    across = -(-k.shape[2] // tile)
    blocks = _blocks(of_mask, tile) * across
    parts = min(-(-FULL_CARD // blocks), _blocks(q, tile) * across // blocks)
    return q.new_empty(parts, *of_mask.shape[:3], k.shape[2])


def _launch(kind: Hashable, like: Tensor, steps: list[Step]) -> None:
    """Triton would take longer to find a kernel again than to launch it."""
    if not (starts := _starts.get(kind)):
        if len(_starts) >= MOST_KINDS:
            _starts.clear()
        starts = _starts[kind] = list(_compilers.map(partial(_compiled, like), steps))
    for start, step in zip(starts, steps, strict=True):
        start(*step.arguments)


def _compiled(like: Tensor, step: Step) -> Start:
    """Under Triton's interpreter, nothing is."""
    kernel, grid, arguments, options = step
    with torch.cuda.device_of(like):
        compiled = kernel.warmup(*arguments, grid=grid, **options)
        start: Start = compiled[grid] if compiled else partial(kernel[grid], **options)
    return start


def _kind(x: Tensor | None) -> Hashable:
    return x is None or (x.shape, x.stride(), x.data_ptr() % 16, x.dtype, x.device)


def _stand_in(x: Tensor) -> Tensor:
    """For the compiler. The host's memory costs nothing until it is touched."""
    return torch.empty_strided(x.shape, x.stride(), dtype=x.dtype, device="cpu")


def _tiled(kernel: Any, blocks: int, arguments: tuple[Any, ...], tiles: Tiles) -> Step:
    options = dict(zip(Tiles._fields[2:], tiles[2:], strict=True))
    return Step(kernel, (blocks, 1, 1), (*arguments, *tiles[:2]), options)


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
) -> tuple[Operand, Operand, Step]:
    """With room for their halves, and the step that fills it."""
    spans = _blocks(a, SPAN.value)
    tokens = spans * SPAN.value
    first, second = (
        _operand(x, factor, x.new_empty(tokens, 2 * width, dtype=torch.half), x.new_empty(tokens))
        for x, factor in ((a, a_factor), (b, 1.0))
    )
    arguments = first, second, hard, a.shape[1] // hard.shape[1], width, b_by_row
    return first, second, Step(pack, (spans, 2, 1), arguments, {"num_warps": max(4, width // 16)})


def _mask(mask: Tensor | None, q: Tensor, k: Tensor, is_causal: bool) -> Mask:
    if mask is None:
        return Mask(None, 0, 0, 0, 0, 1, tl.constexpr(is_causal))
    strides = mask.expand(-1, *q.shape[1:3], k.shape[2]).stride()
    return Mask._make((mask, *strides, len(q) // len(mask), tl.constexpr(is_causal)))
