"""Draws the report's figures."""

from pathlib import Path

from matplotlib.figure import Figure

from gemm_ladder.core.errors import StudyError
from gemm_ladder.core.files import write_atomically
from gemm_ladder.core.folders import find_study
from gemm_ladder.study.report.contents import figures
from gemm_ladder.study.report.results import read_results
from gemm_ladder.study.report.style import house_style, look_of, to_svg


def main(tables: str, folder: str) -> None:
    results = read_results(find_study(), Path(tables))
    look = look_of(results)
    with house_style():
        for name, plot in figures(results.study).items():
            if not isinstance(figure := plot(results, look), Figure):
                raise StudyError(f"{plot} must return a Matplotlib Figure.")
            write_atomically(Path(folder, f"{name}.svg"), to_svg(figure))
