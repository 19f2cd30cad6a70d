"""Cuts a GEMM with a large workspace into pieces, which use a smaller one in turn.

All pieces have one plan, or equal rows that lie in different pieces might not give equal bits.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

from gemm_ladder.core.describe.precisions import FP32
from gemm_ladder.core.describe.strided import Plan, StridedGemm
from gemm_ladder.core.gpu.routes import Route

MODEST_BYTES = 2**27  # a workspace is not cut to less
MOST_SLOWDOWN = 1.1  # that a cut may cost, by the estimates
COUNTS = (2, 4, 8, 16)
ALIGNED = 4  # floats: pieces lie a multiple of this apart, so each is as aligned as the first


class Cut(NamedTuple):
    pieces: int
    steps: tuple[int, ...]  # in bytes from one piece to the next: of A, B, C and C0
    along_k: bool  # so that all but the first add to C


def _in_pieces(start: Callable[..., None], cut: Cut, stream: int, *call: Any) -> None:
    """The `start` of a plan that repeats another's."""
    *addresses, workspace, alpha, beta = call
    for piece in range(cut.pieces):
        a, b, c, c0 = (at + piece * step for at, step in zip(addresses, cut.steps, strict=True))
        if piece and cut.along_k:
            c0, beta = c, 1.0
        start(stream, a, b, c, c0, workspace, alpha, beta)


def frugal(route: Route, whole: Plan) -> Plan:
    """It depends on the call alone, so that the result's bits never depend on free memory."""
    dispatcher, kernel, gemm = route.dispatcher, route.kernel, route.gemm
    # A half type would be rounded once a piece, and a symmetric result would not stay so.
    if whole.workspace_bytes <= MODEST_BYTES or kernel.precision.real is not FP32 or gemm.symmetric:
        return whole
    if not (uncut := dispatcher.seconds(kernel, gemm)):
        return whole
    size = kernel.precision.element_bytes
    c_seconds = size * gemm.m * gemm.n / (dispatcher.card.facts.dram_gbps * 1e9)
    best = whole
    for count in COUNTS:
        options = []
        for piece, cut in _cuts(gemm, count, size, not (route.layouts.c or "c0" in route.copies)):
            seconds = count * (dispatcher.seconds(kernel, piece) or uncut)
            options.append((seconds + cut.along_k * (count - 1) * c_seconds, piece, cut))
        for seconds, piece, cut in sorted(options):
            if seconds <= MOST_SLOWDOWN * uncut:
                plan = dispatcher.plan(kernel, piece)
                if plan.workspace_bytes < best.workspace_bytes:
                    best = Plan(plan.workspace_bytes, partial(_in_pieces, plan.start, cut))
                if best.workspace_bytes <= MODEST_BYTES:
                    return best
    return best


def _cuts(
    gemm: StridedGemm, count: int, element_bytes: int, may_overlap: bool
) -> Iterator[tuple[StridedGemm, Cut]]:
    """A side that does not divide evenly gets pieces that overlap, unless they add to C."""
    a, b, c, c0 = gemm.a, gemm.b, gemm.c, gemm.c0
    strides = {"batch": (a.batch, b.batch, c.batch, c0.batch)}
    if gemm.batch == 1:
        strides = {"m": (a.row, 0, c.row, c0.row), "n": (0, b.col, c.col, c0.col)}
        strides |= {"k": (a.col, b.row, 0, 0)} if c0 == c else {}
    for axis, along in strides.items():
        step = (length := getattr(gemm, axis)) // (count * ALIGNED) * ALIGNED
        size = length - (count - 1) * step
        if step and (size == step or (may_overlap and axis != "k")):
            steps = tuple(element_bytes * step * stride for stride in along)
            yield gemm._replace(**{axis: size}), Cut(count, steps, axis == "k")
