"""Whole programs in PyTorch's FP32, with our kernels and in TF32."""

from typing import Any

from matplotlib.figure import Figure

from gemm_ladder.study.experiments.training import OURS, PYTORCH, TF32, ProgramStep
from gemm_ladder.study.report.analysis.programs import suites
from gemm_ladder.study.report.results import Results
from gemm_ladder.study.report.style import INK, Look, legend, marked, panels

MODES: dict[str, dict[str, Any]] = {
    PYTORCH: {"label": "PyTorch, FP32", "color": INK},
    OURS: {"label": "Ours", "color": "#CC6677"},
    TF32: {"label": "PyTorch, TF32", "color": "#88CCEE"},
}


def plot_programs(results: Results, look: Look) -> Figure:
    if not (suite := next((each for each in suites(results, ProgramStep) if each.steps), None)):
        return panels([], 0)[0]
    steps = sorted(suite.steps, key=lambda step: -step.ours.vs_baseline)
    titles = [marked(f"Speed on the {suite.card.title}", suite.stale), "Error"]
    figure, (of_speed, of_error) = panels(titles, 1.2 + 0.5 * len(steps), sharey=True)
    for place, (mode, style) in enumerate(MODES.items()):
        rows = [getattr(step, mode) for step in steps]
        heights = [at + 0.27 * (place - 1) for at in range(len(rows))]
        bars = of_speed.barh(heights, [row.vs_baseline for row in rows], 0.27, **style)
        of_speed.bar_label(bars, fmt="%.2f", padding=3, size=9)
        of_error.plot([row.rel_error for row in rows], heights, "o", **style)
    of_speed.set_yticks(range(len(steps)), [step.name for step in steps])
    of_speed.set(xlabel="Speed over PyTorch's FP32", xmargin=0.1, ylim=(len(steps) - 0.5, -0.5))
    of_speed.grid(visible=False, axis="y")
    of_error.set(xlabel="Relative error against float64", xscale="log")
    of_error.xaxis.set(major_formatter="{x:.0e}", minor_formatter="")
    legend(figure, list(of_error.lines), across=3)
    return figure
