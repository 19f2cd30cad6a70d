"""The figures of the ladder in BF16 and FP16."""

from matplotlib.figure import Figure

from gemm_ladder.report.analysis import charts
from gemm_ladder.report.analysis.halves import leading
from gemm_ladder.report.figures import counters
from gemm_ladder.report.figures.bars import bar_chart
from gemm_ladder.report.results import Results
from gemm_ladder.report.style import Look, look_of


def plot_bf16_ladder(results: Results, _: Look) -> Figure:
    view = leading(results)
    note = f" in {view.precision.dtype} (labels: share of cuBLAS)"
    return bar_chart(charts.ladder(view), look_of(view), note)


def plot_bf16_roofline(results: Results, _: Look) -> Figure:
    return counters.plot_roofline(view := leading(results), look_of(view))
