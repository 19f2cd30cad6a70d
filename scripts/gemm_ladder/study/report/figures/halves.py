"""The figures of the ladder in BF16 and FP16."""

from matplotlib.figure import Figure

from gemm_ladder.study.report.analysis.halves import leading
from gemm_ladder.study.report.figures import counters, speed
from gemm_ladder.study.report.results import Results
from gemm_ladder.study.report.style import Look, look_of


def plot_bf16_ladder(results: Results, _: Look) -> Figure:
    return speed.plot_ladder(view := leading(results), look_of(view))


def plot_bf16_roofline(results: Results, _: Look) -> Figure:
    return counters.plot_roofline(view := leading(results), look_of(view))
