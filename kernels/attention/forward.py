"""O = softmax(Q K^T + mask) V, with the logits never leaving the registers.

                 K, V: tile_n keys at a time
               +------+------+------+
    Q: tile_m  |  ->  |  ->  |  ->  |   one block, which keeps tile_m rows of O
               +------+------+------+

This is FlashAttention's online softmax. Each row keeps the largest logit so far, and the sums of
its weights and weighted values relative to that. When a larger one turns up, both sums shrink.
"""

# mypy: allow-untyped-decorators
import triton
import triton.language as tl

from .halves import FAINTEST, PLAIN, TOP, Tile, size_of, split, times, to_top
from .operands import (
    FEW,
    LOG2_E,
    LOWEST,
    Mask,
    Operand,
    exp,
    fetch,
    keys_seen,
    logits_of,
    my_tile,
    read,
    write,
)


@triton.jit
def _attend(
    queries: Tile,
    q: Operand,
    k: Operand,
    v: Operand,
    mask: Mask,
    head: tl.tensor,
    first: tl.tensor,
    tile_n: tl.constexpr,
    plain: tl.constexpr,
) -> tuple[tl.tensor, tl.tensor]:
    """These rows of O, and whether they must be computed again with plain products."""
    tile_m: tl.constexpr = queries.hi.shape[0]
    width: tl.constexpr = queries.hi.shape[1]
    kv_head = head // (q.heads // k.heads)
    largest = tl.full([tile_m], LOWEST, tl.float32)
    total = tl.zeros([tile_m], tl.float32)  # of a row's weights
    reach = tl.zeros([tile_m], tl.float32)  # the most that one tile could have added to it
    acc = tl.zeros([tile_m, width], tl.float32)
    key_peak = 0.0
    for start in range(0, keys_seen(k, mask, first + tile_m, plain), tile_n):
        keys = fetch(k, kv_head, start, tile_n, width, plain)
        values = fetch(v, kv_head, start, tile_n, width, plain)
        logits, unit = logits_of(queries, keys, q, k, mask, head, first, start, plain)

        # Weigh each row against its largest logit in this tile, which gets TOP = 2^14.
        lead = tl.max(logits, 1)
        behind = logits - tl.maximum(lead, LOWEST)[:, None]
        weights = tl.exp2(behind * (unit * LOG2_E) + (0 if plain else 14))

        # Bring the sums so far, and this tile's, to the largest logit of both.
        largest_now = tl.maximum(largest, lead * unit)
        old, new = exp(largest - largest_now), exp(lead * unit - largest_now)
        weight = tl.sum(weights, 1) * new
        largest, total = largest_now, total * old + weight
        if plain:
            part = tl.dot(weights, values.hi, input_precision=PLAIN)
        else:
            part, new = times(weights, values), new * (size_of(values.peak) * (1 / TOP))
        acc = acc * old[:, None] + part * new[:, None]
        reach, key_peak = tl.maximum(reach * old, weight * values.peak), max(key_peak, keys.peak)

    # Two things can still have cost bits. A faint entry of Q may have met a large one of K. Or the
    # key that leads has a value of zero, and all of a row comes from faint weights.
    is_faint = tl.max(tl.abs(acc), 1) < FAINTEST * reach
    is_hard = (queries.peak * key_peak > 1 / FAINTEST) | (tl.max(is_faint.to(tl.int32)) != 0)
    share = 1 / tl.where(total == 0, 1.0, total)  # a row that is all masked gives zeros
    return acc * share[:, None], is_hard


@triton.jit
def to_output(
    q: Operand,
    k: Operand,
    v: Operand,
    mask: Mask,
    hard: tl.tensor,
    out: Operand,
    width: tl.constexpr,
    tile_m: tl.constexpr,
    tile_n: tl.constexpr,
) -> None:
    head, first = my_tile(q, tile_m, backwards=True)  # under a causal mask, the longest first
    rows = read(q, head, first, tile_m, width)  # no other block needs them, so Q is not packed
    peak = tl.max(tl.abs(rows))
    hi, lo = split(rows * to_top(peak))
    result, is_hard = _attend(Tile(hi, lo, peak), q, k, v, mask, head, first, tile_n, False)
    if is_hard | (tl.load(hard + head // (q.heads // k.heads)) != 0):
        for start in range(first, first + tile_m, FEW):
            few = fetch(q, head, start, FEW, width, plain=True)
            write(out, head, start, _attend(few, q, k, v, mask, head, start, FEW, True)[0])
    else:
        write(out, head, first, result)
