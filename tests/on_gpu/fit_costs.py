"""Fits the `Costs` of fused_split.py or bf16_general.py. No experiment uses these shapes.

python tests/on_gpu/fit_costs.py measure KERNEL times.json   # on a Hopper card
python tests/on_gpu/fit_costs.py fit KERNEL times.json       # anywhere: prints the costs
"""

import itertools
import json
import math
import random
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import astuple
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import numpy as np

from gemm_ladder.core.compile.nvrtc import compile_kernel
from gemm_ladder.core.describe.cards import DriverFacts
from gemm_ladder.core.describe.kernels import load_kernels
from gemm_ladder.core.describe.shapes import Shape
from gemm_ladder.core.describe.strided import StridedGemm
from gemm_ladder.core.folders import find_study
from gemm_ladder.core.gpu.choice import run_launcher
from gemm_ladder.core.gpu.program import Program

SEED, MOST_ELEMENTS = 77, 2**27
WITHIN, MOST_TRIED = 1.5, 20  # of a shape's schedules, by the costs as they stand


def fp32_products(draw):
    """Each side is log-uniform. Half have rows that TMA can load, and a fifth are stacks."""
    while True:
        batch = round(512 ** draw()) if draw() < 0.2 else 1
        sides = [round(12 * 2 ** (13 * draw())) for _ in "mnk"]
        is_aligned, layout = draw() < 0.5, ("nn", "nt", "tn")[int(3 * draw())]
        shape = Shape(*((side + 3) // 4 * 4 if is_aligned else side | 1 for side in sides))
        if batch * shape.flops >= 2**27:
            yield shape, batch, layout


def half_products(draw):
    """With smaller ones too, stacks of tiny ones, and sides in whole chunks, lines and tiles."""
    while True:
        kind, unit = draw(), (1, 1, 8, 64, 256)[int(5 * draw())]
        batch = round(2 ** (9 + 7 * draw())) if kind < 0.06 else round(512 ** draw())
        sides = [round(16 * 2 ** ((3 if kind < 0.06 else 12) * draw() ** 1.3)) for _ in "mnk"]
        units = [unit if side > unit else min(unit, 8) for side in sides]
        shape = Shape(*(round(side / unit) * unit for side, unit in zip(sides, units, strict=True)))
        batch = batch if kind < 0.2 else 1
        if batch * shape.flops >= (2**20 if unit == 1 else 2**28):
            yield shape, batch, ("nn", "nt", "tn")[int(3 * draw())]


# How each kernel's products are drawn, and how many.
DRAWN = {"fused_split": (fp32_products, 300), "bf16_general": (half_products, 900)}


def products_of(name):
    draw, count = DRAWN[name]
    fitting = (
        (shape, batch, layout)
        for shape, batch, layout in draw(random.Random(SEED).random)
        if batch * shape.flops <= 2**37 and batch * shape.float32_bytes <= 4 * MOST_ELEMENTS
    )
    return list(itertools.islice(fitting, count))


def schedules(launcher, gemm, card, *more):
    """All that the search may come to, each after its expected cycles."""
    for product in launcher.products(gemm, *more):
        estimate = launcher.estimate(product, card)
        for whole in estimate.wholes:
            finer = launcher.SEARCH.ever_finer(whole, card.sm_count)
            weighed = ((estimate.cycles(each), each) for each in (whole, *finer))
            yield from (option for option in weighed if option[0] < math.inf)


def worth_trying(launcher, gemm, card):
    ranked = sorted(schedules(launcher, gemm, card), key=lambda option: option[0])
    return [each for cycles, each in ranked[:MOST_TRIED] if cycles < WITHIN * ranked[0][0]]


def name_of(schedule):
    a, b = schedule.product[:2]
    ways = schedule.product.is_swapped, a.is_padded, b.is_padded
    return " ".join(str(int(x)) for x in (*ways, *astuple(schedule.tiling), schedule.splits))


def measure(kernel, launcher, path):
    from gemm_ladder.study import gpu

    device = gpu.open_device()
    card, xp, products = device.facts, device.xp, products_of(kernel.name)
    gemms = [StridedGemm.without_gaps(*product) for product in products]
    tried = [worth_trying(launcher, gemm, card) for gemm in gemms]
    builds = {tuple(launcher.parameters_of(*s[:2]).items()) for s in itertools.chain(*tried)}
    with ThreadPoolExecutor(16) as threads:
        kernels = (kernel.with_parameters(dict(build)) for build in builds)
        list(threads.map(partial(compile_kernel, sm=card.sm), kernels))

    normal, program = xp.random.default_rng(0).standard_normal, Program(kernel, card)
    a, b, c, workspace = (normal(size * MOST_ELEMENTS, xp.float32) for size in (1, 1, 1, 3))
    if kernel.precision.half:  # a BF16 is the upper half of a float
        a, b = (each.view(xp.uint16)[1::2].copy() for each in (a, b))
    addresses = [each.data.ptr for each in (a, b, c, c, workspace)]

    def timed(plan):
        call = partial(plan.start, xp.cuda.get_current_stream().ptr, *addresses, 1.0, 0.0)
        call()
        once = device.time_batch(call, 1).seconds
        device.rest(2 * once)
        count = max(2, min(16, int(3e-4 / once)))
        return device.time_batch(call, count).seconds / count

    rows = [
        [product, {name_of(each): timed(launcher.plan_by(program, gemm, each)) for each in options}]
        for product, gemm, options in zip(products, gemms, tried, strict=True)
    ]
    path.write_text(json.dumps({"card": card.model_dump(), "rows": rows}))


def fit(kernel, launcher, path):
    """Gauss-Newton on logarithms. Errors among a shape's best schedules count most: they decide."""
    stored = json.loads(path.read_text())
    card, cases = DriverFacts(**stored["card"]), []
    for number, ((shape, *rest), times) in enumerate(stored["rows"]):
        gemm = StridedGemm.without_gaps(Shape(*shape), *rest)
        named = ((s, times.get(name_of(s))) for _, s in schedules(launcher, gemm, card))
        cases += [(number, s, seconds * card.boost_mhz * 1e6) for s, seconds in named if seconds]
    numbers, timed, measured = zip(*cases, strict=True)
    shapes, measured = np.unique(numbers, return_inverse=True)[1], np.array(measured)
    least = np.minimum.reduceat(measured, np.flatnonzero(np.diff(shapes, prepend=-1)))
    weights = 3 * (least[shapes] / measured) ** 2 / np.sqrt(np.bincount(shapes)[shapes])
    by_product = [(p, list(own)) for p, own in itertools.groupby(timed, lambda s: s.product)]

    def errors(logs):
        costs = launcher.Costs(*np.exp(logs).tolist())
        each = (map(launcher.estimate(p, card, costs).cycles, own) for p, own in by_product)
        return np.log([*itertools.chain(*each)] / measured)

    def residuals(logs):
        each = errors(logs)
        means = np.bincount(shapes, each * weights**2) / np.bincount(shapes, weights**2)
        return np.concatenate([each * weights / 2, 2 * (each - means[shapes]) * weights])

    logs = np.log(launcher.COSTS)
    for _ in range(12):
        here, steps = residuals(logs), np.eye(len(logs))
        slopes = np.array([(residuals(logs + 1e-3 * step) - here) / 1e-3 for step in steps])
        logs -= np.linalg.solve(slopes @ slopes.T + 0.5 * steps, slopes @ here)
    for name, cost in zip(launcher.Costs._fields, np.exp(logs), strict=True):
        print(f"{name} = {float(f'{cost:.3g}'):g}")
    expected = measured * np.exp(errors(logs))
    losses = [
        measured[mine][expected[mine].argmin()] / measured[mine].min()
        for mine in (shapes == number for number in set(shapes))
    ]
    mean = math.exp(np.log(losses).mean())
    print(f"The error is {errors(logs).std():.1%}. The choice takes {mean:.3f} times as long as")
    print(f"the best schedule in the geometric mean, and {max(losses):.2f} times at worst.")


def launcher_of(kernel):
    return SimpleNamespace(**run_launcher(kernel.launcher_path))


if __name__ == "__main__":
    step, name, file = sys.argv[1:]
    named = load_kernels(find_study())[name]
    {"measure": measure, "fit": fit}[step](named, launcher_of(named), Path(file))
