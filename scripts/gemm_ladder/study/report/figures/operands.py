"""The figure of real operands."""

from matplotlib.figure import Figure

from gemm_ladder.study.report.analysis.operands import on_operands
from gemm_ladder.study.report.figures.bars import bar_panels, ratio_bar
from gemm_ladder.study.report.results import Results
from gemm_ladder.study.report.style import Look


def plot_operands(results: Results, look: Look) -> Figure:
    every = on_operands(results)
    found = [each for each in every if each.card is every[0].card]
    bars = {
        f"{each.kernel} on the {each.card.title}": [
            ratio_bar(case.name, case.row.vs_baseline, case.row.stale) for case in each.cases
        ]
        for each in found
    }
    colours = {case.name: look.colours[each.kernel] for each in found for case in each.cases}
    label = "Speed over cuBLAS's on the same operands (dashed: equal)"
    return bar_panels(bars, look._replace(colours=colours), label, dashed=1)
