"""Runs fused_split by a schedule of the test's choosing."""

from functools import cache
from unittest.mock import patch

import cupy
import numpy as np
from tiered_inputs import laid_out

from gemm_ladder.core.describe.kernels import load_kernels
from gemm_ladder.core.describe.strided import StridedGemm
from gemm_ladder.core.folders import find_study
from gemm_ladder.core.gpu.choice import run_launcher
from gemm_ladder.core.gpu.program import Program
from gemm_ladder.study import gpu

FUSED = load_kernels(find_study())["fused_split"]
LAUNCHER = run_launcher(FUSED.launcher_path)
TILINGS = {f"{t.tile_n}{'_packed' * t.b_is_packed}": t for t in LAUNCHER["TILINGS"]}


@cache
def program():
    return Program(FUSED, gpu.find_card())


def prepared(product, tiling, layout="nn", swapped=False, splits=1, bf16=False, symmetric=False):
    """Returns a function that multiplies, in C0's place or apart from it, and returns C."""
    a, b = laid_out(cupy, product, layout)
    gemm = StridedGemm.without_gaps(product.shape, 1, layout)._replace(symmetric=symmetric)
    seen = LAUNCHER["Product"].of(gemm, 4, a.dtype.kind == "c")
    schedule = LAUNCHER["Schedule"].of(seen.swapped() if swapped else seen, TILINGS[tiling])
    with patch.dict(LAUNCHER["plan_by"].__globals__, {"BF16_TIER_FROM": 0} if bf16 else {}):
        plan = LAUNCHER["plan_by"](program(), gemm, schedule.split(splits))
    old = np.full(product.shape[:2], np.nan, a.dtype) if product.c0 is None else product.c0
    old, workspace = cupy.asarray(old), cupy.empty(plan.workspace_bytes, np.uint8)

    def multiply(apart=False):
        c = old.copy()
        arrays = a, a if symmetric else b, c, old if apart else c, workspace
        addresses = (each.data.ptr for each in arrays)
        plan.start(cupy.cuda.get_current_stream().ptr, *addresses, product.alpha, product.beta)
        return c

    return multiply


def multiplied(*arguments, **options):
    return prepared(*arguments, **options)().get()
