"""The gradients, from logits that are computed again. With P for the softmax and dO for `grad`:

    dP = dO V^T        delta = rowsum(P dP)        dS = P (dP - delta)
    dQ = dS K          dK = dS^T Q                 dV = P^T dO          d mask = dS

Each gradient is summed by the one block that stores it. That repeats some products, but needs no
atomics, so a call repeats to the bit. `to_queries` runs first, and leaves three numbers for each
query, from which the others rebuild any tile of P and dS.

The rows of dO differ by many powers of ten in real training, so each has a scale of its own.
"""

# mypy: allow-untyped-decorators
import triton
import triton.language as tl

from .halves import INF, TOP, Tile, scores, size_of, to_top, weigh
from .operands import (
    FEW,
    LOWEST,
    Mask,
    Operand,
    exp,
    fetch,
    keys_seen,
    logits_of,
    my_tile,
    padded,
    read,
    write,
)

TOLERANCE = tl.constexpr(16 * 2.0**-24)  # for what a wrong delta may add to dQ's error


@triton.jit
def _notes(
    notes: tl.tensor, q: Operand, head: tl.tensor, first: tl.tensor, tokens: tl.constexpr
) -> tuple[tl.tensor, ...]:
    """The places of each query's largest logit, size(dO) / sum of weights, and delta / size(dO)."""
    places = notes + head.to(tl.int64) * 3 * padded(q) + first + tl.arange(0, tokens)
    return places, places + padded(q), places + 2 * padded(q)


@triton.jit
def _to_queries(
    q: Operand,
    k: Operand,
    v: Operand,
    grad: Operand,
    mask: Mask,
    notes: tl.tensor,
    out: Operand,
    dq: Operand,
    head: tl.tensor,
    first: tl.tensor,
    width: tl.constexpr,
    tile_m: tl.constexpr,
    tile_n: tl.constexpr,
    plain: tl.constexpr,
) -> None:
    kv_head = head // (q.heads // k.heads)
    queries = fetch(q, head, first, tile_m, width, plain)
    grads = fetch(grad, head, first, tile_m, width, plain, by_row=True)

    # In exact arithmetic delta is rowsum(dO O), which costs next to nothing. But where one key has
    # all the weight, or the values are alike, dP - delta cancels, and delta must be the mean of dP
    # as we round it. A row of dS then sums to zero. So that sum is the error of this first guess,
    # and if it matters, the guess is corrected and dQ is computed again.
    outputs = read(out, head, first, tile_m, width)
    delta = tl.sum(read(grad, head, first, tile_m, width) * outputs, 1)
    delta = tl.where(tl.abs(delta) < INF, delta, 0.0)
    passes, wanted = 0, 1
    while passes < wanted:
        largest = tl.full([tile_m], LOWEST, tl.float32)
        total = tl.zeros([tile_m], tl.float32)  # of a row's weights
        excess = tl.zeros([tile_m], tl.float32)  # the sum of its dS
        acc = tl.zeros([tile_m, width], tl.float32)
        key_peak = 0.0
        for start in range(0, keys_seen(k, mask, first + tile_m, plain), tile_n):
            keys = fetch(k, kv_head, start, tile_n, width, plain)
            values = fetch(v, kv_head, start, tile_n, width, plain)
            logits, unit = logits_of(queries, keys, q, k, mask, head, first, start, plain)
            dp, dp_unit = scores(grads, values, grads.peak[:, None], plain, transposed=False)

            largest_now = tl.maximum(largest, tl.max(logits, 1) * unit)
            weights = exp(logits * unit - largest_now[:, None])
            old = exp(largest - largest_now)
            ds = weights * (dp * dp_unit - delta[:, None])
            largest, key_peak = largest_now, tl.maximum(key_peak, keys.peak)
            total = total * old + tl.sum(weights, 1)
            excess = excess * old + tl.sum(ds, 1)
            acc = acc * old[:, None] + weigh(ds, keys, size_of(keys.peak), plain)

        share = 1 / tl.where(total == 0, 1.0, total)
        acc *= share[:, None]
        write(dq, head, first, acc * q.factor)
        if passes == 0:
            delta += excess * share
            at_largest, at_share, at_delta = _notes(notes, q, head, first, tile_m)
            tl.store(at_largest, largest)
            tl.store(at_share, share * size_of(grads.peak))
            tl.store(at_delta, delta * (to_top(grads.peak) / TOP))
            harm = tl.sum(tl.abs(excess * share)) * key_peak
            if (harm > TOLERANCE * tl.sum(tl.max(tl.abs(acc), 1))) | plain:
                wanted = 2
        passes += 1


@triton.jit
def to_queries(
    q: Operand,
    k: Operand,
    v: Operand,
    grad: Operand,
    mask: Mask,
    hard: tl.tensor,
    notes: tl.tensor,
    out: Operand,
    dq: Operand,
    width: tl.constexpr,
    tile_m: tl.constexpr,
    tile_n: tl.constexpr,
) -> None:
    """A block takes tile_m queries through all the keys, as in the forward pass."""
    head, first = my_tile(q, tile_m, backwards=True)
    if tl.load(hard + head // (q.heads // k.heads)):
        for start in range(first, first + tile_m, FEW):
            _to_queries(q, k, v, grad, mask, notes, out, dq, head, start, width, FEW, FEW, True)
    else:
        _to_queries(q, k, v, grad, mask, notes, out, dq, head, first, width, tile_m, tile_n, False)


@triton.jit
def _rebuild(
    queries: Tile,
    keys: Tile,
    values: Tile,
    grads: Tile,
    q: Operand,
    k: Operand,
    mask: Mask,
    notes: tl.tensor,
    head: tl.tensor,
    first_query: tl.tensor,
    first_key: tl.tensor,
    plain: tl.constexpr,
) -> tuple[tl.tensor, tl.tensor]:
    """A tile of P^T, with each column times the size of its row of dO, and that tile of dS^T."""
    at_largest, at_share, at_delta = _notes(notes, q, head, first_query, queries.hi.shape[0])
    largest, share, delta = tl.load(at_largest), tl.load(at_share), tl.load(at_delta)
    logits, unit = logits_of(queries, keys, q, k, mask, head, first_query, first_key, plain, True)
    dp, dp_unit = scores(grads, values, tl.full([], 1.0, tl.float32), plain, transposed=True)
    weights = exp(logits * unit - largest[None, :]) * share[None, :]
    return weights, weights * (dp * dp_unit - delta[None, :])


@triton.jit
def _to_keys(
    q: Operand,
    k: Operand,
    v: Operand,
    grad: Operand,
    mask: Mask,
    notes: tl.tensor,
    dk: Operand,
    dv: Operand,
    kv_head: tl.tensor,
    first: tl.tensor,
    width: tl.constexpr,
    tile_m: tl.constexpr,
    tile_n: tl.constexpr,
    plain: tl.constexpr,
) -> None:
    group = q.heads // k.heads
    keys = fetch(k, kv_head, first, tile_n, width, plain)
    values = fetch(v, kv_head, first, tile_n, width, plain)
    acc_k, acc_v = tl.zeros([tile_n, width], tl.float32), tl.zeros([tile_n, width], tl.float32)
    first_to_see = first // tile_m * tile_m if mask.is_causal and not plain else 0
    for member in range(group):
        head = kv_head * group + member
        for start in range(first_to_see, q.length, tile_m):
            queries = fetch(q, head, start, tile_m, width, plain)
            grads = fetch(grad, head, start, tile_m, width, plain)
            weights, ds = _rebuild(
                queries, keys, values, grads, q, k, mask, notes, head, start, first, plain
            )
            acc_v += weigh(weights, grads, 1.0, plain)
            acc_k += weigh(ds, queries, size_of(queries.peak), plain)
    write(dk, kv_head, first, acc_k)
    write(dv, kv_head, first, acc_v)


@triton.jit
def to_keys(
    q: Operand,
    k: Operand,
    v: Operand,
    grad: Operand,
    mask: Mask,
    hard: tl.tensor,
    notes: tl.tensor,
    dk: Operand,
    dv: Operand,
    width: tl.constexpr,
    tile_m: tl.constexpr,
    tile_n: tl.constexpr,
) -> None:
    """A block takes tile_n keys and values through all the queries of their group of heads."""
    head, first = my_tile(k, tile_n, backwards=False)
    if tl.load(hard + head):
        for start in range(first, first + tile_n, FEW):
            _to_keys(q, k, v, grad, mask, notes, dk, dv, head, start, width, FEW, FEW, True)
    else:
        _to_keys(q, k, v, grad, mask, notes, dk, dv, head, first, width, tile_m, tile_n, False)


@triton.jit
def _one_ds(
    q: Operand,
    k: Operand,
    v: Operand,
    grad: Operand,
    mask: Mask,
    notes: tl.tensor,
    head: tl.tensor,
    first_query: tl.tensor,
    first_key: tl.tensor,
    width: tl.constexpr,
    tile: tl.constexpr,
    plain: tl.constexpr,
) -> tl.tensor:
    kv_head = head // (q.heads // k.heads)
    queries = fetch(q, head, first_query, tile, width, plain)
    grads = fetch(grad, head, first_query, tile, width, plain)
    keys = fetch(k, kv_head, first_key, tile, width, plain)
    values = fetch(v, kv_head, first_key, tile, width, plain)
    return _rebuild(
        queries, keys, values, grads, q, k, mask, notes, head, first_query, first_key, plain
    )[1]


@triton.jit
def to_mask(
    q: Operand,
    k: Operand,
    v: Operand,
    grad: Operand,
    mask: Mask,
    hard: tl.tensor,
    notes: tl.tensor,
    sums: tl.tensor,
    heads: int,
    rows: int,
    width: tl.constexpr,
    tile: tl.constexpr,
) -> None:
    """A block sums one tile of dS over the batch, heads and queries that share a tile of the mask.

    `sums` is [parts, the mask's batch, its heads, its rows, keys]. A small mask has too few tiles
    to fill the card, so several blocks each take a part of such a sum.
    """
    parts, columns = tl.num_programs(1), k.length
    across, down = (columns + tile - 1) // tile, (rows + tile - 1) // tile
    place, part = tl.program_id(0), tl.program_id(1)
    first_key, first_row = place % across * tile, place // across % down * tile
    matrix = place // across // down
    sharing_heads, sharing_tiles = q.heads // heads, (q.length + tile - 1) // tile // down

    acc = tl.zeros([tile, tile], tl.float32)
    for term in range(part, mask.repeats * sharing_heads * sharing_tiles, parts):
        first = first_row + term % sharing_tiles * tile
        batch = matrix // heads * mask.repeats + term // sharing_tiles // sharing_heads
        head = batch * q.heads + matrix % heads + term // sharing_tiles % sharing_heads
        if tl.load(hard + head // (q.heads // k.heads)):
            acc += _one_ds(q, k, v, grad, mask, notes, head, first, first_key, width, tile, True)
        else:
            acc += _one_ds(q, k, v, grad, mask, notes, head, first, first_key, width, tile, False)

    keys, queries = first_key + tl.arange(0, tile)[:, None], first_row + tl.arange(0, tile)[None, :]
    if rows == 1:
        acc = tl.broadcast_to(tl.sum(tl.where(queries < q.length, acc, 0.0), 1)[:, None], acc.shape)
    before = (part * (tl.num_programs(0) // across // down) + matrix).to(tl.int64) * rows
    tl.store(sums + (before + queries) * columns + keys, acc, (queries < rows) & (keys < columns))
