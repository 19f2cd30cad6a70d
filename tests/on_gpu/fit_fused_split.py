"""Fits the `Costs` of fused_split.py. No experiment uses these shapes.

python tests/on_gpu/fit_fused_split.py measure times.json   # on a Hopper card
python tests/on_gpu/fit_fused_split.py fit times.json       # anywhere: prints the costs
"""

import json
import math
import random
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np

from gemm_ladder.core.compile.nvrtc import compile_kernel
from gemm_ladder.core.describe.cards import Card, DriverFacts
from gemm_ladder.core.describe.kernels import load_kernels
from gemm_ladder.core.describe.shapes import Shape
from gemm_ladder.core.describe.strided import StridedGemm
from gemm_ladder.core.folders import find_study
from gemm_ladder.core.gpu.choice import choose, estimate_seconds, run_launcher
from gemm_ladder.core.gpu.program import Program
from gemm_ladder.study import gpu

KERNELS = load_kernels(find_study())
FUSED = KERNELS["fused_split"]
LAUNCHER = run_launcher(FUSED.launcher_path)
SEED, COUNT, MOST_FLOATS = 77, 300, 2**27
WITHIN, MOST_TRIED = 1.35, 12  # of a shape's schedules, by the costs as they stand


def products():
    """Each side is log-uniform. Half have rows that TMA can load, and a fifth are stacks."""
    draw = random.Random(SEED).random
    while True:
        batch = round(512 ** draw()) if draw() < 0.2 else 1
        sides = [round(12 * 2 ** (13 * draw())) for _ in "mnk"]
        is_aligned, layout = draw() < 0.5, ("nn", "nt", "tn")[int(3 * draw())]
        shape = Shape(*((side + 3) // 4 * 4 if is_aligned else side | 1 for side in sides))
        floats = batch * shape.float32_bytes // 4
        if 2**27 <= batch * shape.flops <= 2**37 and floats <= MOST_FLOATS:
            yield shape, batch, layout


def worth_trying(gemm, card):
    expected = partial(LAUNCHER["seconds"], card=card)
    ranked = sorted(LAUNCHER["schedules"](gemm, False, card.sm_count), key=expected)
    return [each for each in ranked[:MOST_TRIED] if expected(each) < WITHIN * expected(ranked[0])]


def measure(path):
    device = gpu.open_device()
    card, xp = device.facts, device.xp
    named = [product for product, _ in zip(products(), range(COUNT), strict=False)]
    gemms = [StridedGemm.without_gaps(*product) for product in named]
    tried = [worth_trying(gemm, card) for gemm in gemms]
    rivals = [
        [choose(KERNELS[name], Card(card, None), gemm) for name in ("pipelined", "thin")]
        for gemm in gemms
    ]
    builds = {
        tuple(LAUNCHER["parameters_of"](each.product, tiling, tier).items())
        for schedules in tried
        for each in schedules
        for tier, tiling in enumerate((each.tiling, LAUNCHER["BF16_TILING"]))
        if each.product.has_bf16_tier or not tier
    }
    with ThreadPoolExecutor(16) as threads:
        kernels = (FUSED.with_parameters(dict(build)) for build in builds)
        list(threads.map(partial(compile_kernel, sm=card.sm), kernels))

    normal = xp.random.default_rng(0).standard_normal
    a, b, c, workspace = (normal(size * MOST_FLOATS, xp.float32) for size in (1, 1, 1, 3))
    addresses = [each.data.ptr for each in (a, b, c, c, workspace)]
    programs = {}

    def timed(plan):
        call = partial(plan.start, xp.cuda.get_current_stream().ptr, *addresses, 1.0, 0.0)
        call()
        once = device.time_batch(call, 1).seconds
        device.rest(2 * once)
        count = max(2, min(12, int(3e-4 / once)))
        return device.time_batch(call, count).seconds / count

    def program(kernel):
        return programs.setdefault((kernel.name, kernel.configuration), Program(kernel, card))

    rows = []
    for product, gemm, schedules, others in zip(named, gemms, tried, rivals, strict=True):
        times = [
            [each.product.is_swapped, each.tiling, each.splits, timed(plan)]
            for each in schedules
            for plan in [LAUNCHER["plan_by"](program(FUSED), gemm, each)]
        ]
        of_rivals = {
            kernel.name: timed(program(kernel).prepare()(gemm))
            for kernel in others
            if estimate_seconds(kernel, Card(card, None), gemm) < 1.5 * times[0][-1]
        }
        rows.append([product, times, of_rivals])
    path.write_text(json.dumps({"card": card.model_dump(), "rows": rows}))


def fit(path):
    """Gauss-Newton on logarithms. Errors within a shape count double, since those decide."""
    stored = json.loads(path.read_text())
    card, cases = DriverFacts(**stored["card"]), []
    for number, ((shape, *rest), times, _) in enumerate(stored["rows"]):
        gemm = StridedGemm.without_gaps(Shape(*shape), *rest)
        for is_swapped, tiling, splits, seconds in times:
            product = LAUNCHER["Product"].of(gemm, False, is_swapped)
            schedule = LAUNCHER["Schedule"].of(product, LAUNCHER["Tiling"](*tiling), splits)
            cases.append((number, schedule, seconds))
    shapes, schedules, measured = zip(*cases, strict=True)
    shapes, measured = np.array(shapes), np.array(measured)

    def errors(logs):
        costs = LAUNCHER["Costs"](*np.exp(logs).tolist())
        return np.log([LAUNCHER["seconds"](each, card, costs) for each in schedules] / measured)

    def residuals(logs):
        each = errors(logs)
        means = np.bincount(shapes, each) / np.bincount(shapes)
        return np.concatenate([each, 2 * (each - means[shapes])])

    logs = np.log(LAUNCHER["COSTS"])
    for _ in range(25):
        here, steps = residuals(logs), np.eye(len(logs))
        slopes = np.array([(residuals(logs + 1e-3 * step) - here) / 1e-3 for step in steps])
        logs -= np.linalg.solve(slopes @ slopes.T + 0.5 * steps, slopes @ here)
    for name, cost in zip(LAUNCHER["Costs"]._fields, np.exp(logs), strict=True):
        print(f"{name} = {float(f'{cost:.3g}'):g}")
    expected = measured * np.exp(errors(logs))
    losses = [
        measured[mine][expected[mine].argmin()] / measured[mine].min()
        for mine in (shapes == number for number in set(shapes))
    ]
    mean = math.exp(np.log(losses).mean())
    print(f"The error is {errors(logs).std():.1%}. The choice takes {mean:.3f} times as long as")
    print(f"the best schedule in the geometric mean, and {max(losses):.2f} times at worst.")


if __name__ == "__main__":
    {"measure": measure, "fit": fit}[sys.argv[1]](Path(sys.argv[2]))
