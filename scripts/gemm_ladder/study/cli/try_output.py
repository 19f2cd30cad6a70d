"""What `gemm-ladder try` prints and saves."""

import io
import math
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from tabulate import tabulate

from gemm_ladder.core.describe.launch_shapes import LaunchShape, block_count
from gemm_ladder.core.files import write_atomically
from gemm_ladder.core.gpu.interface import Array
from gemm_ladder.study.cli.try_request import Request
from gemm_ladder.study.measure import cpu
from gemm_ladder.study.measure.isolate import NoTimeError
from gemm_ladder.study.measure.one_off import Outcome
from gemm_ladder.study.parsing.units import duration_text

FILLS = {"normal": "normal values", "integers": "integers", "sincos": "sines and cosines"}
# Enough digits to read back the same bits.
FORMATS = {"float32": "%.9g", "float64": "%.17g", "int32": "%d"}
FORMATS |= {"bfloat16": "%.4g", "float16": "%.5g"}


def as_text(request: Request, outcome: Outcome) -> str:
    facts: str = tabulate(list(_facts(request, outcome)), tablefmt="plain", disable_numparse=True)
    return "\n\n".join([facts, *_times(request, outcome)])


def as_table(requests: Sequence[Request], outcomes: Sequence[Outcome | NoTimeError]) -> str:
    """A row for each size. Why one has no time stands below."""
    first, rows, notes = requests[0], [], []
    for request, outcome in zip(requests, outcomes, strict=True):
        problem = request.problem
        if isinstance(outcome, NoTimeError):
            rows.append([str(problem), outcome.status])
            notes.append(f"{problem}: {outcome.detail}")
        elif not outcome.gpu:
            rows.append([str(problem), "WRONG"])
            notes.append(f"{problem}: {outcome.fault}")
        else:
            seconds, baseline = outcome.gpu["seconds"], outcome.gpu["baseline_seconds"]
            rates = map(problem.rate_text, (seconds, baseline))
            error = f"{outcome.gpu['rel_error']:.2g}"
            rows.append(
                [
                    str(problem),
                    "right",
                    duration_text(seconds),
                    *rates,
                    _factor(baseline / seconds),
                    error,
                ]
            )
            notes += [f"Fails on {case}" for case in outcome.failed_cases]
    baseline = first.problem.precision.baseline_title
    heads = ["size", "result", "time", "rate", baseline, "speed-up", "relative error"]
    rows = [row + [""] * (len(heads) - len(row)) for row in rows]
    table = tabulate(rows, heads, colalign=["left"] * 2 + ["right"] * 5, disable_numparse=True)
    cards = {f", on the {each.card}" for each in outcomes if isinstance(each, Outcome)}
    title = f"{first.name}, {first.problem.dtype}{''.join(cards)}"
    return "\n\n".join(filter(None, [title, table, "\n".join(dict.fromkeys(notes))]))


def save(files: Sequence[Path], arrays: Sequence[Array]) -> None:
    for path, array in zip(files, arrays, strict=True):
        text = io.BytesIO()
        np.savetxt(text, np.atleast_1d(array), FORMATS[array.dtype.name], delimiter="\t")
        write_atomically(path, text.getvalue())
    print(f"\nWrote {', '.join(path.name for path in files)} to {files[0].parent}.")


def _facts(request: Request, outcome: Outcome) -> Iterator[tuple[str, str]]:
    kernel, problem, comparison = request.kernel, request.problem, outcome.comparison
    values = FILLS[request.inputs] if isinstance(request.inputs, str) else "your values"
    yield "Kernel", f"{request.name}, {problem.dtype}, {problem}, on {values}"
    sides = problem.array_shapes[-1]
    if kernel.description.column_major and sides[0] != sides[1]:
        yield "", "column-major, and so called with m and n exchanged, as cuBLAS is"
    yield "GPU", outcome.card
    yield "CPU", cpu.processor()
    if kernel.description.takes_launch_shape:
        launch = request.launch or LaunchShape.of(kernel)
        blocks = block_count(launch.given_to(kernel), problem.size)
        threads = (
            launch.threads if kernel.on_vectors else f"{launch.threads_x} x {launch.threads_y}"
        )
        form = "one element a thread" if launch.one_each else "striding"
        yield "Launch", f"{blocks:,} block{'s' * (blocks > 1)} of {threads} threads, {form}"
    verdict = f"WRONG: {outcome.fault}" if outcome.fault else "right"
    if kernel.description.inexact and not outcome.fault:
        verdict = "right for an inexact kernel"
    if comparison.unjudged and not outcome.fault:
        verdict = (
            f"{comparison.unjudged:,} elements may overflow {problem.dtype}, and are not judged"
        )
    yield "Result", verdict
    yield from (("Fails on", case) for case in outcome.failed_cases)
    known = problem.precision.bound and math.isfinite(comparison.rel_error)
    relative = f" (relative error {comparison.rel_error:.2g})" if known else ""
    yield "Largest error", f"{comparison.largest_error:.3g}{relative}"
    yield "Wrong elements", f"{comparison.wrong:,} of {comparison.elements:,}"
    yield from (("", place) for place in comparison.first_wrong)


def _times(request: Request, outcome: Outcome) -> Iterator[str]:
    if not (outcome.gpu and outcome.host):
        yield "A wrong result gets no time."
        return
    problem, host = request.problem, outcome.host
    on_gpu = (outcome.gpu["seconds"], host.with_copies_seconds)

    def line(name: str, seconds: float, rivals: Sequence[float] = ()) -> list[str]:
        return [
            name,
            duration_text(seconds),
            problem.rate_text(seconds),
            *(_factor(seconds / each) for each in rivals),
        ]

    lines = [
        line("GPU, kernel alone", on_gpu[0]),
        line("GPU, with copies", on_gpu[1]),
        line(
            f"GPU, {problem.precision.baseline_title}", outcome.gpu["baseline_seconds"], on_gpu[:1]
        ),
    ]
    notes = [] if host.loop else [cpu.NO_COMPILER]
    for name, run in (("CPU, plain loop", host.loop), ("CPU, NumPy", host.numpy)):
        if run:
            lines.append(line(name + ("" if run.finished else " *"), run.seconds, on_gpu))
    if any(run and not run.finished for run in (host.loop, host.numpy)):
        notes.append(
            "* Estimated from a part, since the whole would take over "
            f"{request.method.cpu_seconds:g} s. --cpu-seconds allows more."
        )
    yield tabulate(
        lines,
        ["", "time", "rate", "kernel's speed-up", "with copies"],
        colalign=["left", *["right"] * 4],
        disable_numparse=True,
    )
    yield from notes


def _factor(ratio: float) -> str:
    return f"{ratio:,.0f} x" if ratio >= 100 else f"{ratio:.3g} x"
