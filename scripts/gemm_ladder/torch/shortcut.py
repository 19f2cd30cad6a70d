"""Builds and calls shortcut.cpp, which spares PyTorch's own products the way through Python.

That way costs 5 us in a loop, but up to ten times that in a training step, where its code is cold.
"""

import ctypes
import subprocess
import tempfile
import threading
import warnings
from functools import cache
from pathlib import Path

import torch

from gemm_ladder.core.cache import cached

SOURCE = Path(__file__).with_suffix(".cpp")

_lock = threading.Lock()
_counters: dict[int, ctypes.c_int64] = {}  # that C++ may write to, by their addresses


def put_in_front(overload: str) -> None:
    """Of the kernel in Python that has just been registered."""
    name, _, variant = overload.partition(".")
    _call("put_in_front", f"aten::{name}".encode(), variant.encode())


def look_at(dispatch_key: str) -> None:
    _call("look_at", dispatch_key.encode())


def refuse_from_now_on(counter: ctypes.c_int64) -> None:
    """Calls with the shapes of the one that is running. They are counted there."""
    with _lock:
        _counters[ctypes.addressof(counter)] = counter
        _call("refuse_from_now_on", ctypes.byref(counter))


def forget_refusals() -> None:
    with _lock:
        if _counters:
            _call("forget_refusals")
            _counters.clear()


def _call(function: str, *arguments: object) -> None:
    if library := _built():
        library[function](*arguments)


@cache
def _built() -> ctypes.CDLL | None:
    made_of = SOURCE.read_text(), torch.__version__, torch.version.git_version
    try:
        return ctypes.PyDLL(str(cached(made_of, _compiled).path))
    except (OSError, subprocess.CalledProcessError) as error:
        cause = getattr(error, "stderr", None) or error
        warnings.warn(
            f"gemm_ladder.torch leaves products to PyTorch more slowly, since g++ could not build "
            f"{SOURCE.name}: {str(cause)[-300:]}",
            stacklevel=2,
        )
        return None


def _compiled() -> bytes:
    installed = Path(torch.__file__).parent
    with tempfile.TemporaryDirectory() as folder:
        command = ["g++", "-std=c++20", "-O2", "-shared", "-fPIC", str(SOURCE), "-o", "built.so"]
        command += [f"-I{installed}/include", f"-L{installed}/lib", "-lc10", "-ltorch_cpu"]
        subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True)
        return Path(folder, "built.so").read_bytes()
