"""Matrix multiplication on NVIDIA GPUs, and the timings on record.

The names in `__all__` are the whole public interface. The subpackages serve the workflow.
"""

from __future__ import annotations

from functools import cache
from os import PathLike
from types import ModuleType
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas as pd

__all__ = ["load_results", "matmul"]


def matmul(
    a: Any, b: Any, kernel: str = "auto", out: Any = None, alpha: float = 1.0, beta: float = 0.0
) -> Any:
    """Return `alpha * a @ b + beta * out` for float32 matrices, computed by `kernel`.

    The matrices are CuPy arrays or anything with DLPack. The work goes on CuPy's current stream,
    and the call does not wait for it. `out`, if given, is overwritten and returned.
    A wrong type raises TypeError, and a wrong shape or kernel name ValueError.
    """
    return _api().matmul(a, b, kernel, out, alpha, beta)


def load_results(path: str | PathLike[str] | None = None) -> pd.DataFrame:
    """Return every timing on record: the rows of each timings.csv, after a `gpu` column.

    `path` is a study, its results folder or one card's folder. It defaults to the study that
    the working directory is in, else to the one that came with the package. No GPU is needed.
    """
    from gemm_ladder.results import frames

    return frames.load_timings(path)


@cache
def _api() -> ModuleType:
    """Imported at the first call, since it brings in CuPy. An import in every call is slow."""
    from gemm_ladder.gpu import api

    return api
