"""Draws the figures side by side, in forks that inherit the results."""

from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from multiprocessing import get_context
from typing import Any

from matplotlib.figure import Figure

from gemm_ladder.core.errors import StudyError
from gemm_ladder.study.measure.isolate import end_with_parent
from gemm_ladder.study.report import contents
from gemm_ladder.study.report.results import Results
from gemm_ladder.study.report.style import house_style, look_of, to_svg

_arguments: list[Any] = []  # of every plot_ function


@contextmanager
def drawing(results: Results, processes: int) -> Iterator[Iterator[tuple[str, bytes]]]:
    """Gives each file by its name in report/. They are drawn while the block does other work."""
    _arguments[:] = results, look_of(results)
    plots = contents.figures(results.study)
    with ProcessPoolExecutor(processes, get_context("fork"), end_with_parent) as forks:
        yield zip(plots, forks.map(_svg, plots.values()), strict=True)


def _svg(plot: contents.Function) -> bytes:
    with house_style():
        if not isinstance(figure := plot(*_arguments), Figure):
            raise StudyError(f"{plot} must return a Matplotlib Figure.")
        return to_svg(figure)
