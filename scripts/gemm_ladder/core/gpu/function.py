"""Loads a Python function of two arrays, as its author wrote it."""

import importlib.util
import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path
from typing import Any

from gemm_ladder.core.describe.as_written import Files, imports_torch
from gemm_ladder.core.describe.kernels import Kernel
from gemm_ladder.core.errors import CompileError, MissingToolError, WrongResultError, unknown
from gemm_ladder.core.folders import shown
from gemm_ladder.core.gpu.interface import Array, Compute


def function_on(xp: Any, kernel: Kernel) -> Compute:
    """It returns the product, since a copy into C would add to its time."""
    described = kernel.description
    function: Callable[[Any, Any], Any] = partial(load_function(kernel), **described.parameters)
    if imports_torch(kernel.files):
        function = _on_tensors(xp, function)

    def call(a: Array, b: Array, c: Array, alpha: float, beta: float) -> Array:
        with _located(kernel.files):
            if described.column_major:
                return _checked(function(b.T, a.T), c.T).T
            return _checked(function(a, b), c)

    return call


def load_function(kernel: Kernel) -> Callable[..., Any]:
    assert kernel.source_path
    with _located(kernel.files):
        names = vars(_imported(kernel.source_path, kernel.source_path.stat().st_mtime_ns))
    functions = {name: value for name, value in names.items() if callable(value)}
    if (name := kernel.description.function) not in functions:
        raise CompileError(str(unknown("function", name, functions)))
    function: Callable[..., Any] = functions[name]
    return function


@contextmanager
def _located(files: Files) -> Iterator[None]:
    """Notes on an error the last line of the user's own that led to it."""
    try:
        yield
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        for frame in [each for each in frames if Path(each.filename) in files][-1:]:
            error.add_note(f"({Path(frame.filename).name}, line {frame.lineno})")
        raise


@cache
def _imported(path: Path, version: int) -> Any:
    """As if it were started from its folder with no arguments, but not as `__main__`."""
    name = f"as_written_{_imported.cache_info().misses}"
    specification = importlib.util.spec_from_file_location(name, path)
    assert specification and specification.loader
    module = sys.modules[name] = importlib.util.module_from_spec(specification)
    arguments, sys.argv = sys.argv, [str(path)]
    sys.path.insert(0, str(path.parent))
    try:
        specification.loader.exec_module(module)
    except ModuleNotFoundError as error:
        raise MissingToolError(f"needs {error.name}, which is not installed") from None
    except ImportError as error:
        if not str(error).startswith("cannot import name"):
            raise
        raise CompileError(f"error: {str(error).partition(' (')[0]}") from None
    except SyntaxError as error:
        where = shown(Path(error.filename or path))
        raise CompileError(f"{where}({error.lineno}): error: {error.msg}") from None
    finally:
        sys.argv = arguments
        sys.path.append(sys.path.pop(sys.path.index(str(path.parent))))  # for its later imports
    return module


def _on_tensors(cupy: Any, function: Callable[[Any, Any], Any]) -> Callable[[Array, Array], Any]:
    """On CuPy's current stream, with no copies."""
    import torch

    stream_at = cache(
        lambda at: torch.cuda.ExternalStream(at) if at else torch.cuda.default_stream()
    )

    def call(a: Array, b: Array) -> Any:
        with torch.cuda.stream(stream_at(cupy.cuda.get_current_stream().ptr)), torch.no_grad():
            result = function(torch.from_dlpack(a), torch.from_dlpack(b))
            on_the_card = isinstance(result, torch.Tensor) and result.is_cuda
            return cupy.from_dlpack(result.detach()) if on_the_card else result

    return call


def _checked(result: Any, c: Array) -> Array:
    if not isinstance(result, type(c)):
        raise WrongResultError(f"it returns a {type(result).__name__}, not an array on the GPU")
    if (result.shape, result.dtype) != (c.shape, c.dtype):
        raise WrongResultError(
            f"it returns {result.dtype} of shape {result.shape}, not {c.dtype} of shape {c.shape}"
        )
    return result
