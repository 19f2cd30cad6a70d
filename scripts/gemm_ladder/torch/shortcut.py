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
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import torch

from gemm_ladder.core.cache import cached
from gemm_ladder.core.gpu import driver
from gemm_ladder.core.gpu.launches import Launches
from gemm_ladder.core.gpu.routes import Route
from gemm_ladder.core.gpu.tensor_maps import encoding
from gemm_ladder.torch import cuda

Label = tuple[str, torch.dtype, torch.device, str, str]  # the operation first; who ran it, and why
Sizes = tuple[int, ...]  # the batch, M, N and K

SOURCE = Path(__file__).with_suffix(".cpp")
MADE = -1  # as there
OFF = "Undefined"

switch = SimpleNamespace(key=OFF, attention=False)  # the key of the tensors that we look at
lock = threading.RLock()
_state = SimpleNamespace(build=None, overloads=(), library=None)
_labels: dict[Label, int] = {}  # with the numbers that C++ knows them by


def put_in_front(overloads: Sequence[str]) -> None:
    """Of their kernels in Python, once it is built. The process does not end before that."""
    _state.overloads, _state.build = overloads, ThreadPoolExecutor(1).submit(_built)
    if not shutil.which("g++"):  # it is in the cache, or will never be
        wait()


def wait() -> None:
    """Until it is in place, or has failed. Call this before timing the host."""
    with lock:
        if not _state.build:
            return
        try:
            _state.library = ctypes.PyDLL(str(_state.build.result()))
        except (OSError, subprocess.CalledProcessError) as error:
            cause = str(getattr(error, "stderr", None) or error)[-300:]
            problem = f"each product enters Python, since g++ could not build {SOURCE.name}"
            warnings.warn(f"gemm_ladder.torch is slower: {problem}: {cause}", stacklevel=2)
        _state.build = None
        look_at(switch.key, switch.attention)
        for overload in _state.overloads if _state.library else ():
            name, _, variant = overload.partition(".")
            _state.library.put_in_front(f"aten::{name}".encode(), variant.encode())


def look_at(key: str, attention: bool) -> None:
    with lock:
        switch.key, switch.attention = key, attention
        if _state.library:
            _state.library.look_at(key.encode(), attention, cuda.native_functions())


def can_replay(route: Route) -> bool:
    """Now or when the build has ended, provided that its plan is data."""
    is_direct = route.kernel.takes_any_strides and not route.copies
    return is_direct and bool(_state.library or _state.build)


def remember(label: Label, plan: bytes = b"", roughly: bool = False) -> bool:
    """For calls like the one that is running. No plan is a refusal. It is true if that is news.

    With `roughly` it holds for all sizes with the same `rough_side`s.
    """
    if not _state.library:
        if (build := _state.build) and build.done():
            wait()
        return False
    with lock:
        number = _labels.setdefault(label, len(_labels))
    return bool(_state.library.remember(number, plan, len(plan), roughly))


def take_counts() -> dict[tuple[Label, Sizes], int]:
    """The calls that C++ has answered since it was last asked."""
    row, taken = (ctypes.c_int64 * 6)(), list[Any]()
    while _state.library and _state.library.take_count(row):
        taken.append(row[:])
    labels = list(_labels) if taken else []
    return {(labels[number], tuple(sizes)): calls for number, *sizes, calls in taken}


def remember_plan(label: Label, route: Route, device: int, a: int, b: int, c: int, c0: int) -> bool:
    """A, B, C and C0 are given by their places in the call. shortcut.cpp names the words."""
    size, start = route.plan
    if not isinstance(start, Launches) or route.kernel.name in route.dispatcher.untested:
        return False
    clashes = {} if c == MADE else dict(zip((a, b, c0), route.clashes, strict=True))
    maps = [(at, field[0], found) for at, field in start.maps if (found := encoding(*field[1:]))]
    words = [driver.context(device), size, len(route.shape), *(*route.shape, 0)[:3]]
    words += (b, a, c, c0) if route.swapped else (a, b, c, c0)
    for place in range(3):
        clash = clashes.get(place) if place != c else None
        words += (clash.start, clash.stop) if clash else (0, 0)
    words += map(len, (start.launches, start.offsets, start.slots, maps, start.template))
    for _, function, grid, block, shared_bytes, early, _ in start.launches:
        words += function, *(*grid, 1, 1)[:3], *(*block, 1, 1)[:3], shared_bytes, early
    words += start.offsets
    for at, slot in start.slots:
        words += at, slot.source, slot.offset
    for at, slot, encoded in maps:
        words += at, slot.source, slot.offset, *encoded
    return remember(label, array("q", words).tobytes() + start.template)


def _built() -> Path:
    def build() -> bytes:
        installed = Path(torch.__file__).parent
        command = ["g++", "-std=c++20", "-O2", "-fno-strict-aliasing", "-shared", "-fPIC"]
        command += [str(SOURCE), "-o", "built.so", f"-I{installed}/include"]
        command += [f"-L{installed}/lib", "-lc10", "-ltorch_cpu"]
        with tempfile.TemporaryDirectory() as folder:
            subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True)
            return Path(folder, "built.so").read_bytes()

    return cached((SOURCE.read_text(), torch.__version__, torch.version.git_version), build).path
