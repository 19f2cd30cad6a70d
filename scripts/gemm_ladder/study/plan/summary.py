"""How a kernel's timings are told in one line."""

from collections.abc import Iterable

from gemm_ladder.core.describe.precisions import FP32
from gemm_ladder.core.describe.shapes import HEADLINE
from gemm_ladder.study.experiments.basics import LaunchTiming
from gemm_ladder.study.experiments.sizes import VariantTiming
from gemm_ladder.study.results.rows import Status, Timing


def label(row: Timing) -> str:
    if isinstance(row, VariantTiming):
        return f"{row.kernel}.{row.variant}"
    apart = [part for part in (row.dtype, row.table) if part not in (FP32.dtype, Timing.table)]
    return f"{row.kernel} ({', '.join(apart)})" if apart else row.kernel


def most_prominent(rows: Iterable[Timing]) -> Timing | None:
    """Of those with a time. Of a sweep over launch shapes, it is the best."""

    def prominence(row: Timing) -> tuple[bool, int, float]:
        rate = row.gflops if isinstance(row, LaunchTiming) else None
        return row.shape == HEADLINE, row.shape.flops, rate or 0.0

    return max((row for row in rows if row.status == Status.OK), key=prominence, default=None)
