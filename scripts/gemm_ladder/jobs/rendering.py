"""Runs the jobs that render the report."""

import gc
from collections.abc import Callable

from gemm_ladder.jobs import run_job


def run_rendering(main: Callable[..., None]) -> None:
    """They live for seconds, and would spend a good part of them looking for garbage."""
    gc.disable()
    run_job(main)
    gc.freeze()  # or Python looks once more as it ends
