"""How a description becomes something to call, and what of that goes into a kernel's hash."""

from typing import NamedTuple


class Backend(NamedTuple):
    name: str
    # Raise it with any change to `program` that could alter a time: that makes its rows stale.
    version: int
    program: str  # the class that loads a kernel on a card; by name, as it brings in CuPy
    source_suffix: str = ""  # of the file beside the description
    options: tuple[str, ...] = ()  # the compiler's


NVRTC = Backend(
    "nvrtc",
    version=1,
    program="gemm_ladder.core.gpu.program:Program",
    source_suffix=".cu",
    # No fast math and no flush to zero: either would break the accuracy contract.
    options=("--std=c++17", "-default-device", "--ftz=false", "--fmad=true"),
)
# A launcher alone. The version also stands for gpu/cublas.py.
LIBRARY = Backend("library", version=1, program=NVRTC.program)

# Code as its author wrote it: any CUDA file with a `call`, and a Python `function`.
NVCC = Backend(
    "nvcc",
    version=1,
    program="gemm_ladder.core.gpu.as_written:Call",
    source_suffix=".cu",
    options=("-O3", "--expt-relaxed-constexpr", "--extended-lambda"),
)
PYTHON = Backend("python", 1, "gemm_ladder.core.gpu.as_written:Function", source_suffix=".py")
