"""Cuts a product with a large workspace into pieces, which use a smaller one in turn."""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

from gemm_ladder.core.describe.kernels import cdiv
from gemm_ladder.core.describe.strided import Plan, StridedGemm
from gemm_ladder.torch.choices import Choice

MODEST_BYTES = 2**29  # a workspace is not cut to less
MOST_SLOWDOWN = 1.1  # that a cut may cost, by the estimates
COUNTS = (2, 4, 8, 16)
SIDE_MULTIPLE = 256  # whole tiles, and every piece as aligned as the first
FLOAT_BYTES = 4


class Piece(NamedTuple):
    gemm: StridedGemm
    offsets: tuple[int, int, int, int]  # in bytes, of A, B, C and C0
    adds_to_c: bool  # as all but the first along K do


class Cut(NamedTuple):
    seconds: float
    plan: Plan


def cut(gemm: StridedGemm, axis: str, count: int) -> list[Piece]:
    """At most `count` pieces of an FP32 product, along "batch", "m", "n" or "k"."""
    a, b, c, c0 = gemm.a, gemm.b, gemm.c, gemm.c0
    strides = {
        "batch": (a.batch, b.batch, c.batch, c0.batch),
        "m": (a.row, 0, c.row, c0.row),
        "n": (0, b.col, c.col, c0.col),
        "k": (a.col, b.row, 0, 0),
    }[axis]
    length, multiple = getattr(gemm, axis), 1 if axis == "batch" else SIDE_MULTIPLE
    step = cdiv(length, count * multiple) * multiple
    pieces = []
    for first in range(0, length, step):
        to_a, to_b, to_c, to_c0 = (FLOAT_BYTES * first * stride for stride in strides)
        adds_to_c = axis == "k" and first > 0
        part = gemm._replace(
            **{axis: min(step, length - first)},
            c0=c if adds_to_c else c0,
            aligned=gemm.aligned and not (to_a | to_b | to_c | to_c0) % 16,
        )
        pieces.append(Piece(_canonical(part), (to_a, to_b, to_c, to_c0), adds_to_c))
    return pieces


def _canonical(gemm: StridedGemm) -> StridedGemm:
    """The last piece may be one matrix, or one row."""
    m, n, k = gemm.shape
    sides = {"a": (m, k), "b": (k, n), "c": (m, n), "c0": (m, n)}
    for name, (rows, cols) in sides.items():
        strides = getattr(gemm, name)
        strides = strides._replace(batch=strides.batch * (gemm.batch > 1))
        gemm = gemm._replace(**{name: strides.for_matrix(rows, cols) or strides})
    return gemm


def frugal(
    gemm: StridedGemm, choose: Callable[[StridedGemm], Choice], dram_gbps: float
) -> Plan | None:
    """It depends on the product alone, so that the result's bits never depend on free memory."""
    choose = cache(choose)  # most pieces are alike
    whole = choose(gemm)
    if not (whole.plan and whole.seconds) or whole.plan.workspace_bytes <= MODEST_BYTES:
        return whole.plan
    options = [Cut(whole.seconds, whole.plan)]
    reread_seconds = FLOAT_BYTES * gemm.batch * gemm.m * gemm.n / (dram_gbps * 1e9)
    for axis in ["batch"] if gemm.batch > 1 else ["m" if gemm.m > gemm.n else "n", "k"]:
        for count in COUNTS:
            pieces = cut(gemm, axis, count)
            choices = [choose(piece.gemm) for piece in pieces]
            seconds = sum(choice.seconds or whole.seconds for choice in choices)
            seconds += reread_seconds * sum(piece.adds_to_c for piece in pieces)
            if seconds > MOST_SLOWDOWN * whole.seconds:
                continue  # before its plans are asked for, which may compile
            plans = [choice.plan for choice in choices if choice.plan]
            if len(plans) == len(pieces):
                options.append(Cut(seconds, in_turn(pieces, plans)))
    return min(options, key=lambda o: (max(o.plan.workspace_bytes, MODEST_BYTES), o.seconds)).plan


def in_turn(pieces: list[Piece], plans: list[Plan]) -> Plan:
    def start(
        stream: int, a: int, b: int, c: int, c0: int, workspace: int, alpha: float, beta: float
    ) -> None:
        for (_, (to_a, to_b, to_c, to_c0), adds_to_c), plan in zip(pieces, plans, strict=True):
            added, factor = (c, 1.0) if adds_to_c else (c0 + to_c0, beta)
            plan.start(stream, a + to_a, b + to_b, c + to_c, added, workspace, alpha, factor)

    return Plan(max(plan.workspace_bytes for plan in plans), start)
