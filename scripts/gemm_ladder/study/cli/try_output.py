"""What `gemm-ladder try` prints and saves."""

import io
import math
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from tabulate import tabulate

from gemm_ladder.core.files import write_atomically
from gemm_ladder.core.gpu.interface import Array
from gemm_ladder.study.cli.try_request import Request
from gemm_ladder.study.describe.launch_shapes import LaunchShape, block_count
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


def as_table(request: Request, outcomes: Sequence[Outcome | NoTimeError]) -> str:
    """A row for each size. Why one has no time stands below."""
    precision, rows, notes = request.kernel.precision, [], []
    for problem, outcome in zip(request.problems, outcomes, strict=True):
        if isinstance(outcome, NoTimeError):
            rows.append([str(problem), outcome.status])
            notes.append(f"{problem}: {outcome.detail}")
        elif not (timed := outcome.gpu):
            rows.append([str(problem), "WRONG"])
            notes.append(f"{problem}: {outcome.fault}")
        else:
            seconds, baseline = timed["seconds"], timed["baseline_seconds"]
            ours = [duration_text(seconds), problem.rate_text(seconds)]
            theirs = [problem.rate_text(baseline), _factor(baseline / seconds)]
            rows.append([str(problem), "right", *ours, *theirs, f"{timed['rel_error']:.2g}"])
            notes += [f"Fails on {case}" for case in outcome.failed_cases]
    library = precision.baseline_title
    heads = ["size", "result", "time", "rate", library, "speed-up", "relative error"]
    rows = [row + [""] * (len(heads) - len(row)) for row in rows]
    table = tabulate(rows, heads, colalign=["left"] * 2 + ["right"] * 5, disable_numparse=True)
    cards = {f", on the {each.card}" for each in outcomes if isinstance(each, Outcome)}
    title = f"{request.name}, {precision.dtype}{''.join(cards)}"
    return "\n\n".join(filter(None, [title, table, "\n".join(dict.fromkeys(notes))]))


def save(files: Sequence[Path], arrays: Sequence[Array]) -> None:
    for path, array in zip(files, arrays, strict=True):
        text = io.BytesIO()
        np.savetxt(text, np.atleast_1d(array), FORMATS[array.dtype.name], delimiter="\t")
        write_atomically(path, text.getvalue())
    print(f"\nWrote {', '.join(path.name for path in files)} to {files[0].parent}.")


def _facts(request: Request, outcome: Outcome) -> Iterator[tuple[str, str]]:
    kernel, (problem,), comparison = request.kernel, request.problems, outcome.comparison
    values = FILLS[request.inputs] if isinstance(request.inputs, str) else "your values"
    yield "Kernel", f"{request.name}, {problem.dtype}, {problem}, on {values}"
    sides = problem.array_shapes[-1]
    if kernel.description.column_major and sides[0] != sides[1]:
        yield "", "column-major, and so called with m and n exchanged, as cuBLAS is"
    yield "GPU", outcome.card
    yield "CPU", cpu.processor()
    if kernel.description.takes_launch_shape:
        launch = LaunchShape.of(request.launched)
        blocks = block_count(request.launched, problem.size)
        threads = f"{launch.threads_x}" + ("" if kernel.on_vectors else f" x {launch.threads_y}")
        form = "one element a thread" if launch.one_each else "striding"
        yield "Launch", f"{blocks:,} block{'s' * (blocks > 1)} of {threads} threads, {form}"
    if outcome.fault:
        yield "Result", f"WRONG: {outcome.fault}"
    elif count := comparison.unjudged:
        yield "Result", f"{count:,} elements may overflow {problem.dtype}, and are not judged"
    else:
        yield "Result", "right for an inexact kernel" if kernel.description.inexact else "right"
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
    (problem,), host = request.problems, outcome.host
    alone, with_copies = outcome.gpu["seconds"], host.with_copies_seconds

    def line(name: str, seconds: float, *rivals: float) -> list[str]:
        factors = (_factor(seconds / rival) for rival in rivals)
        return [name, duration_text(seconds), problem.rate_text(seconds), *factors]

    lines = [
        line("GPU, kernel alone", alone),
        line("GPU, with copies", with_copies),
        line(f"GPU, {problem.precision.baseline_title}", outcome.gpu["baseline_seconds"], alone),
    ]
    for name, run in (("CPU, plain loop", host.loop), ("CPU, NumPy", host.numpy)):
        if run:
            lines.append(line(name + " *" * (not run.finished), run.seconds, alone, with_copies))
    heads = ["", "time", "rate", "kernel's speed-up", "with copies"]
    yield tabulate(lines, heads, colalign=["left", *["right"] * 4], disable_numparse=True)
    if not host.loop:
        yield cpu.NO_COMPILER
    if any(run and not run.finished for run in (host.loop, host.numpy)):
        yield "* Estimated from a part, since the whole takes too long. --cpu-seconds allows more."


def _factor(ratio: float) -> str:
    return f"{ratio:,.0f} x" if ratio >= 100 else f"{ratio:.3g} x"
