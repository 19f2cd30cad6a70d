"""Matrix multiplication on NVIDIA GPUs, and the measured results.

The names in `__all__`, `torch` and `launcher` are the public interface. The rest is private.
"""

from __future__ import annotations

import sys
from functools import cache
from importlib.util import find_spec
from os import PathLike
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas as pd

__version__ = "0.3.0"
__all__ = ["add", "load_results", "matmul", "minimum", "subtract"]


def matmul(
    a: Any, b: Any, kernel: str = "auto", out: Any = None, alpha: complex = 1.0, beta: complex = 0.0
) -> Any:
    """Return `alpha * a @ b + beta * out` as computed by `kernel`.

    The matrices, vectors or stacks are taken as NumPy takes them. They are CuPy arrays or anything
    with DLPack, all of one type.
    The work goes on CuPy's current stream, and the call does not wait for it. `out`, if given, is
    overwritten and returned.
    A wrong type raises TypeError, and a wrong shape or kernel name ValueError.
    """
    return _call("api.matmul", a, b, kernel, out, alpha, beta)


def add(x: Any, y: Any) -> Any:
    """Return `x + y` for int32 arrays of one shape, wrapping on overflow as NumPy does."""
    return _call("vectors.on_vectors", "add", [x, y], "add")


def subtract(x: Any, y: Any) -> Any:
    """Return `x - y` for int32 arrays of one shape, wrapping on overflow as NumPy does."""
    return _call("vectors.on_vectors", "subtract", [x, y], "subtract")


def minimum(x: Any) -> Any:
    """Return the least element of an int32 array, as a CuPy array of no dimensions.

    The call does not wait for the GPU, and `int(...)` does. An empty array raises ValueError.
    """
    return _call("vectors.on_vectors", "minimum", [x], "minimum")


def load_results(path: str | PathLike[str] | None = None) -> pd.DataFrame:
    """Return every stored timing: the rows of each timings.csv, after a `gpu` column.

    `path` is a study, its results folder or one card's folder. It defaults to the study that
    the working directory is in, else to the one that came with the package. No GPU is needed.
    """
    if not find_spec("gemm_ladder.study"):
        raise ModuleNotFoundError("load_results needs the study: pip install gemm-ladder")
    from gemm_ladder.study.results import frames

    return frames.load_timings(path)


def _call(function: str, *arguments: Any) -> Any:
    """torch.compile must not trace into CuPy and the driver."""
    compiler: Any = sys.modules.get("torch.compiler")
    if compiler and hasattr(compiler, "is_compiling") and compiler.is_compiling():
        return compiler.disable(lambda: _imported(function)(*arguments))()
    return _imported(function)(*arguments)


@cache
def _imported(function: str) -> Any:
    """Imported at the first call, since it brings in CuPy. An import in every call is slow."""
    from gemm_ladder.core.gpu.driver import needing_cupy

    module, name = function.split(".")
    return getattr(needing_cupy(f"gemm_ladder.core.{module}"), name)
