"""Builds and calls shortcut.cpp, which repeats Python's answers without entering Python.

It is built in the background. Until then Python answers every call itself, with the same results.
"""

import ctypes
import shutil
import subprocess
import tempfile
import threading
import warnings
from array import array
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import torch

from gemm_ladder.core.cache import cached
from gemm_ladder.core.gpu import driver
from gemm_ladder.core.gpu.launches import Launches, Map, Slot
from gemm_ladder.core.gpu.routes import Route
from gemm_ladder.core.gpu.tensor_maps import encoding
from gemm_ladder.torch import cuda

SOURCE = Path(__file__).with_suffix(".cpp")
MADE, FIXED = -1, 9  # as there


class Calls(ctypes.c_int64):
    """A count that C++ adds to."""

    of: tuple[str, ...]  # the operation, the type, the device and the reason


_lock = threading.RLock()
_state = SimpleNamespace(build=None, overloads=(), library=None, key="Undefined")
_counters: dict[int, Calls] = {}  # that C++ may write to, by their addresses


def put_in_front(overloads: Sequence[str]) -> None:
    """Of their kernels in Python, once it is built. The process does not end before that."""
    _state.overloads, _state.build = overloads, ThreadPoolExecutor(1).submit(_built)
    if not shutil.which("g++"):  # it is in the cache, or will never be
        wait()


def wait() -> None:
    """Until it is in place, or has failed. Call this before timing the host."""
    with _lock:
        build: Future[Path] | None = _state.build
        if not build:
            return
        try:
            library = ctypes.PyDLL(str(build.result()))
        except (OSError, subprocess.CalledProcessError) as error:
            cause = str(getattr(error, "stderr", None) or error)[-300:]
            library = None
        _state.build, _state.library = None, library
        if not library:
            problem = f"each product enters Python, since g++ could not build {SOURCE.name}"
            warnings.warn(f"gemm_ladder.torch is slower: {problem}: {cause}", stacklevel=2)
            return
        look_at(_state.key)
        for overload in _state.overloads:
            name, _, variant = overload.partition(".")
            library.put_in_front(f"aten::{name}".encode(), variant.encode())


def look_at(dispatch_key: str) -> None:
    with _lock:
        _state.key = dispatch_key
        if _state.library:
            _state.library.look_at(dispatch_key.encode(), cuda.native_functions())


def can_replay(route: Route) -> bool:
    """Now, or when the build has ended."""
    is_data = isinstance(route.plan.start, Launches) and route.kernel.takes_any_strides
    return bool(is_data and not route.copies and (_state.library or _state.build))


def remember(counter: Calls, plan: Iterable[int] = (), roughly: bool = False) -> None:
    """For calls like the one that is running, which are counted there. No plan is a refusal.

    With `roughly` it holds for all sizes with the same `rough_side`s, and `unasked` has the counts.
    """
    if _state.library:
        words = array("q", plan)
        with _lock:
            _counters[ctypes.addressof(counter)] = counter
            _state.library.remember(ctypes.byref(counter), words.tobytes(), len(words), roughly)
    elif (build := _state.build) and build.done():
        wait()


def unasked() -> Iterator[tuple[tuple[str, ...], list[int]]]:
    """Since it was last read: what was counted, and then the batch, M, N, K and the calls."""
    row = (ctypes.c_int64 * 6)()
    with _lock:
        while _state.library and _state.library.take_unasked(row):
            yield _counters[row[0]].of, row[1:]


def forget() -> None:
    with _lock:
        if _state.library:
            _state.library.forget()
        _counters.clear()


def words_of(route: Route, device: int, a: int, b: int, c: int, c0: int) -> Iterable[int]:
    """The plan as shortcut.cpp reads it. A, B, C and C0 are given by their places in the call."""
    size, start = route.plan
    assert isinstance(start, Launches)
    argument = array("q", start.template)
    clashes = dict(zip((a, b, c0), route.clashes, strict=True))
    yield from (driver.context(device), size, len(route.shape), *(*route.shape, 0)[:3])
    yield from (b, a, c, c0) if route.swapped else (a, b, c, c0)
    for place in range(3):
        clash = clashes.get(place, range(0)) if c not in (MADE, place) else range(0)
        yield from (clash.start, clash.stop)
    yield from (len(start.launches), len(start.fields), len(argument))
    for launch in start.launches:
        yield from (launch.function, *(*launch.grid, 1, 1)[:3], *(*launch.block, 1, 1)[:3])
        yield from (launch.shared_bytes, launch.early)
    yield from argument
    for at, field in zip(start.offsets, start.fields, strict=True):
        if isinstance(field, Map) and (encoded := encoding(*field[1:])):
            yield from (at, field.address.source, field.address.offset, True, *encoded)
        else:
            source = (field.source, field.offset) if isinstance(field, Slot) else (FIXED, 0)
            yield from (at, *source, False)


def _built() -> Path:
    return cached((SOURCE.read_text(), torch.__version__, torch.version.git_version), _compile).path


def _compile() -> bytes:
    installed = Path(torch.__file__).parent
    with tempfile.TemporaryDirectory() as folder:
        command = ["g++", "-std=c++20", "-O2", "-fno-strict-aliasing", "-shared", "-fPIC"]
        command += [str(SOURCE), "-o", "built.so", f"-I{installed}/include"]
        command += [f"-L{installed}/lib", "-lc10", "-ltorch_cpu"]
        subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True)
        return Path(folder, "built.so").read_bytes()
