"""The study's part of the `gemm-ladder` command. commands.py is its table of contents."""

from gemm_ladder.core.errors import StudyError
from gemm_ladder.core.folders import Study, enclosing_study


def own_study() -> Study:
    """For a command that writes, which must never do so into the package."""
    if study := enclosing_study():
        return study
    raise StudyError("This folder is in no study. Lay one out with: gemm-ladder init DIR")
