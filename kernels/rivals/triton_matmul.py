"""A tiled product in Triton, autotuned for each shape, in three ways to FP32's accuracy."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import triton
import triton.language as tl

# After Triton, so that a machine with neither is told of that one.
import torch  # isort: skip

# tile_m, tile_n, tile_k, warps, stages
TILES = (
    (128, 256, 32, 8, 3),
    (128, 256, 16, 8, 4),
    (64, 256, 32, 8, 3),
    (128, 128, 64, 8, 3),
    (128, 128, 32, 8, 4),
    (128, 128, 32, 8, 3),
    (128, 128, 16, 4, 4),
    (128, 64, 32, 4, 4),
    (64, 128, 32, 4, 4),
    (64, 64, 64, 4, 3),
    (64, 64, 32, 4, 4),
    (64, 32, 64, 4, 4),
    (32, 32, 64, 4, 4),
    (16, 32, 64, 2, 4),
)
CONFIGURATIONS = [
    triton.Config({"tile_m": m, "tile_n": n, "tile_k": k}, num_warps=warps, num_stages=stages)
    for m, n, k, warps, stages in TILES
]


def worth_timing(configurations: list[Any], arguments: dict[str, Any], **_: Any) -> list[Any]:
    """Small tiles are for a C that large ones cannot spread over the card."""
    least = 64 * 128 if arguments["m"] * arguments["n"] >= 4096 * 2048 else 0
    return [c for c in configurations if c.kwargs["tile_m"] * c.kwargs["tile_n"] >= least]


@triton.autotune(  # type: ignore[untyped-decorator]
    CONFIGURATIONS,
    key=["m", "n", "k", "precision"],
    do_bench=partial(triton.testing.do_bench, warmup=1, rep=4),  # milliseconds
    prune_configs_by={"early_config_prune": worth_timing},
    cache_results=True,
)
@triton.jit(do_not_specialize=["m"])  # type: ignore[untyped-decorator]
def product(
    a: tl.tensor,
    b: tl.tensor,
    c: tl.tensor,
    m: tl.tensor,
    n: tl.tensor,
    k: tl.tensor,
    precision: tl.constexpr,
    tile_m: tl.constexpr,
    tile_n: tl.constexpr,
    tile_k: tl.constexpr,
) -> None:
    # Blocks walk down bands of 8 tiles, so that neighbours share A and B in L2.
    tiles_m, band_tiles = tl.cdiv(m, tile_m), 8 * tl.cdiv(n, tile_n)
    top, place = tl.program_id(0) // band_tiles * 8, tl.program_id(0) % band_tiles
    height = min(tiles_m - top, 8)
    rows = ((top + place % height) * tile_m + tl.arange(0, tile_m))[:, None].to(tl.int64)
    cols = (place // height * tile_n + tl.arange(0, tile_n))[None, :]
    steps = tl.arange(0, tile_k)

    a_tile, b_tile = a + rows * k + steps[None, :], b + steps[:, None] * n + cols
    acc = tl.zeros((tile_m, tile_n), tl.float32)
    for start in range(0, k, tile_k):
        x = tl.load(a_tile, (rows < m) & (steps[None, :] < k - start), 0.0)
        y = tl.load(b_tile, (steps[:, None] < k - start) & (cols < n), 0.0)
        acc = tl.dot(x, y, acc, input_precision=precision)
        a_tile += tile_k
        b_tile += tile_k * n
    tl.store(c + rows * n + cols, acc, (rows < m) & (cols < n))


compiled_for: set[tuple[Any, ...]] = set()


def matmul(a: torch.Tensor, b: torch.Tensor, precision: str) -> torch.Tensor:
    a, b = (each.clone() if each.data_ptr() % 16 else each for each in (a, b))
    (m, k), n = a.shape, b.shape[1]
    arguments = a, b, (c := a.new_empty(m, n)), m, n, k, precision

    def grid(tile: dict[str, int]) -> tuple[int]:
        return (triton.cdiv(m, tile["tile_m"]) * triton.cdiv(n, tile["tile_n"]),)

    if (key := (m, n, k, precision)) not in compiled_for:  # the autotuner would compile one by one
        compiled_for.add(key)
        with ThreadPoolExecutor() as pool, triton.AsyncCompileMode(pool, ignore_errors=True):
            product.warmup(*arguments, grid=grid)
    product[grid](*arguments)
    return c


ieee = partial(matmul, precision="ieee")
tf32x3 = partial(matmul, precision="tf32x3")
bf16x6 = partial(matmul, precision="bf16x6")
