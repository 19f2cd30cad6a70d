"""Builds shortcut.cpp, which spares refused products the way through Python, and reads its counts.

That way costs 5 us in a loop, but up to ten times that in a training step, where its code is cold.
"""

import ctypes
import hashlib
import subprocess
import tempfile
import threading
import warnings
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import torch

from gemm_ladder.core.cache import cache_folder
from gemm_ladder.core.files import write_atomically

SOURCE = Path(__file__).with_suffix(".cpp")
MOST_SHAPES = 10_000  # later ones go through Python

_lock = threading.Lock()
# By its address, a count in C++; how much of it has been collected; and where that goes.
_counts: dict[int, tuple[ctypes.c_int64, int, defaultdict[str, int], str]] = {}


@contextmanager
def in_front_of(overload: str, dispatch_key: str) -> Iterator[None]:
    """Of the kernel that the block registers."""
    name, _, variant = overload.partition(".")
    names, library = [each.encode() for each in (f"aten::{name}", variant, dispatch_key)], _built()
    number = library and library.keep_original(*names)
    yield
    if library:
        library.put_in_front(*names, number)


def refuse_from_now_on(handed_back: defaultdict[str, int], reason: str) -> None:
    """Calls with the shapes of the one that is running, which `collect` adds to `handed_back`."""
    if len(_counts) < MOST_SHAPES and (library := _built()):
        with _lock:
            if address := library.refuse_from_now_on():
                _counts.setdefault(
                    address, (ctypes.c_int64.from_address(address), 0, handed_back, reason)
                )


def collect() -> None:
    with _lock:
        for address, (count, collected, handed_back, reason) in _counts.items():
            if (calls := count.value) > collected:
                handed_back[reason] += calls - collected
                _counts[address] = (count, calls, handed_back, reason)


def take_out() -> None:
    collect()
    with _lock:
        _counts.clear()
        if library := _built():
            library.take_out()


@cache
def _built() -> ctypes.CDLL | None:
    made_of = SOURCE.read_text() + torch.__version__ + torch.version.git_version
    path = cache_folder() / f"{hashlib.sha256(made_of.encode()).hexdigest()}.so"
    try:
        if not path.is_file():
            write_atomically(path, _compiled())
        library = ctypes.PyDLL(str(path))
    except (OSError, subprocess.CalledProcessError) as error:
        cause = getattr(error, "stderr", None) or error
        warnings.warn(
            f"gemm_ladder.torch hands small products back more slowly, since g++ could not build "
            f"{SOURCE.name}: {str(cause)[-300:]}",
            stacklevel=2,
        )
        return None
    library.refuse_from_now_on.restype = ctypes.c_void_p
    return library


def _compiled() -> bytes:
    installed = Path(torch.__file__).parent
    with tempfile.TemporaryDirectory() as folder:
        command = ["g++", "-std=c++20", "-O2", "-shared", "-fPIC", str(SOURCE), "-o", "built.so"]
        command += [f"-I{installed}/include", f"-L{installed}/lib", "-lc10", "-ltorch_cpu"]
        subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True)
        return Path(folder, "built.so").read_bytes()
