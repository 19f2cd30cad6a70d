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
    program="gemm_ladder.gpu.program:Program",
    source_suffix=".cu",
    # No fast math and no flush to zero: either would break the accuracy contract.
    options=("--std=c++17", "-default-device", "--ftz=false", "--fmad=true"),
)
# A launcher alone. The version also stands for gpu/cublas.py.
LIBRARY = Backend("library", version=1, program="gemm_ladder.gpu.program:Launcher")
