"""The figures of the ladder in BF16 and FP16."""

from matplotlib.figure import Figure

from gemm_ladder.study.report.analysis.halves import leading
from gemm_ladder.study.report.figures import counters, speed
from gemm_ladder.study.report.results import Results
from gemm_ladder.study.report.style import Look


def plot_bf16_ladder(results: Results, look: Look) -> Figure:
    return speed.plot_ladder(leading(results), look)


def plot_bf16_roofline(results: Results, look: Look) -> Figure:
    return counters.plot_roofline(leading(results), look)
