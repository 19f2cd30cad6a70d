"""Draws the report's figures."""

from pathlib import Path

from gemm_ladder.core.files import write_atomically
from gemm_ladder.core.folders import find_study
from gemm_ladder.study.report.contents import figures
from gemm_ladder.study.report.results import read_results
from gemm_ladder.study.report.style import house_style, look_of, to_svg
from gemm_ladder.study.results.fingerprint import write_digests


def main(tables: str, folder: str, digests: str) -> None:
    results = read_results(find_study(), Path(tables))
    look = look_of(results)
    plots = {Path(folder, f"{name}.svg"): plot for name, plot in figures(results.study).items()}
    with house_style():
        for path, plot in plots.items():
            write_atomically(path, to_svg(plot(results, look)))
    write_digests(Path(digests), plots)
