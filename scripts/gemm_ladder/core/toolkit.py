"""Finds nvcc, and runs it."""

import re
import shutil
import subprocess
from collections.abc import Sequence
from functools import cache
from importlib import metadata
from pathlib import Path

from gemm_ladder.core.errors import MissingToolError
from gemm_ladder.core.patience import run_tool

COMPILE_SECONDS = 1200


def run_nvcc(folder: str, *words: str) -> tuple[bool, str]:
    """Whether it succeeded, and all that it said."""
    if not (nvcc := shutil.which("nvcc") or next(iter(in_wheels("nvidia-cuda-nvcc", "nvcc")), "")):
        raise MissingToolError("nvcc is not on the PATH, and nvidia-cuda-nvcc is not installed")
    runtime = Path(nvcc).parents[1] / "lib"  # in the wheels, where nvcc itself does not look
    try:
        status, said = run_tool([str(nvcc), f"-L{runtime}", *words], COMPILE_SECONDS, cwd=folder)
    except subprocess.TimeoutExpired:
        raise MissingToolError(f"nvcc took over {COMPILE_SECONDS} s") from None
    if status and not shutil.which("g++"):
        raise MissingToolError("nvcc needs g++, which is not on the PATH")
    return (False, said.strip() or f"nvcc ended with code {status}") if status else (True, said)


def prerequisites(rules: str) -> list[Path]:
    """The files in the rules for make that `nvcc -M` prints, but for those in its own folder."""
    names = re.findall(r"(?:^    |^\S+ : )(/.*?)(?: \\)?$", rules, re.MULTILINE)
    return [Path(re.sub(r"\\([ #])", r"\1", name).replace("$$", "$")) for name in names]


@cache
def in_wheels(package: str, name: str) -> Sequence[Path]:
    wheels = (w for each in (package, f"{package}-cu12") for w in metadata.distributions(name=each))
    return [Path(f.locate()) for wheel in wheels for f in wheel.files or () if f.name == name][:1]
