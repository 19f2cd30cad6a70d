"""Runs bf16_general by schedules of the test's choosing, on integers, and checks every element."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import astuple
from functools import cache, partial

import cupy
import ml_dtypes  # noqa: F401 (gives NumPy the name bfloat16)
import numpy as np
from fit_costs import launcher_of, name_of, schedules

from gemm_ladder.core.compile.nvrtc import compile_kernel
from gemm_ladder.core.describe.kernels import load_kernels
from gemm_ladder.core.describe.strided import StridedGemm, Strides
from gemm_ladder.core.folders import find_study
from gemm_ladder.core.gpu.driver import describe_card
from gemm_ladder.core.gpu.program import Program

GENERAL = load_kernels(find_study(), vet=False)["bf16_general"]
LAUNCHER = launcher_of(GENERAL)
RNG = np.random.default_rng(0)


@cache
def program(dtype):
    return Program(GENERAL.in_type(dtype), describe_card(0))


def laid_out(stack, is_transposed, gap, offset):
    """Its memory, which ends with its last element and has NaN in the gaps; and its strides."""
    stored = stack.mT if is_transposed else stack
    count, rows, cols = stored.shape
    memory = np.full(offset + count * rows * (cols + gap), np.nan, stack.dtype)
    memory[offset:].reshape(count, rows, cols + gap)[..., :cols] = stored
    steps = (1, cols + gap) if is_transposed else (cols + gap, 1)
    return memory[: memory.size - gap], Strides(rows * (cols + gap) * (count > 1), *steps)


def check(wanted, shape, layout="nn", gap=0, offset=0, stacks=(1, 1), dtype="bfloat16"):
    """Each schedule that is `wanted`, with and without the old C. Returns them."""
    (m, n, k), batch, card = shape, max(stacks), program(dtype).card
    sizes = (stacks[0], m, k), (stacks[1], k, n), (batch, m, n)
    a, b, c = (RNG.integers(-8, 9, size).astype(np.float32) for size in sizes)

    def lay(stack, letter="n"):
        return laid_out(stack.astype(dtype), letter == "t", gap, offset)

    memories, strides = zip(*map(lay, (a, b, c), layout + "n"), strict=True)
    gemm = StridedGemm(m, n, k, batch, *strides, strides[2], aligned=not offset)
    chosen = [each for _, each in schedules(LAUNCHER, gemm, card) if wanted(each)]
    builds = (program(dtype).specialised(**LAUNCHER.parameters_of(*s[:2])).kernel for s in chosen)
    with ThreadPoolExecutor() as threads:
        list(threads.map(partial(compile_kernel, sm=card.sm), set(builds)))

    on_a, on_b, old = (cupy.asarray(each.view(np.uint16)) for each in memories)
    stream, product = cupy.cuda.get_current_stream().ptr, a @ b  # exact in FP32
    for alpha, beta in ((1.0, 0.0), (-2.0, 1.0)):
        expected = lay(alpha * product + beta * c + 0.0)[0].astype(np.float32)
        for schedule in chosen:
            size, start = LAUNCHER.plan_by(program(dtype), gemm, schedule)
            out, workspace = old.copy(), cupy.full(size, 255, np.uint8)
            addresses = (each.data.ptr + 2 * offset for each in (on_a, on_b, out, out))
            start(stream, *addresses, workspace.data.ptr, alpha, beta)
            got = out.get().view(dtype).astype(np.float32)
            assert np.array_equal(got, expected, equal_nan=True), (name_of(schedule), beta)
    return chosen


def is_small_or_large(schedule):
    """For each way of loading, one tile of each end of the range."""
    tiling = schedule.tiling
    is_tma = schedule.product.a.alignment == schedule.product.b.alignment == 16
    ends = ((128, 256, 2, 1), (64, 64, 1, 4)) if is_tma else ((128, 128, 1, 1), (64, 64, 1, 1))
    return tiling is LAUNCHER.SMALL or astuple(tiling) in ends
