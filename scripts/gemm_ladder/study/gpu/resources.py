"""What a compiled kernel takes of an SM, and how many of its blocks fit on one."""

import math
import re
from typing import Any

from gemm_ladder.core.compile import nvcc
from gemm_ladder.core.compile.nvrtc import compile_kernel, nvrtc_version
from gemm_ladder.core.describe.cards import Multiprocessor
from gemm_ladder.core.describe.kernels import Kernel, cdiv, unsupported_reason
from gemm_ladder.core.describe.occupancy import WARP, resident_blocks
from gemm_ladder.core.errors import CompileError, MissingToolError, UnsupportedError
from gemm_ladder.study.results.rows import Resources, Status

# As in "a.cu(3): catastrophic error:" and "ptxas error   :". Quoted source is indented.
ERROR = re.compile(r"\S.*\berror( #\S+)? *:")
USAGE = {
    "registers": r"Used (\d+) registers",
    "shared_bytes": r"(\d+) bytes smem",
    "spill_bytes": r"(\d+) bytes spill stores",
}
FAILURES: dict[type[Exception], Status] = {
    UnsupportedError: Status.UNSUPPORTED,
    MissingToolError: Status.MISSING_TOOL,
    CompileError: Status.COMPILE_ERROR,
}
UNSEEN = "Its host code reaches no launch without a card, so the occupancy is not known."


def _parse_usage(log: str) -> dict[str, dict[str, int]]:
    """Each entry point's figures, from the log of `ptxas -v`."""
    return {
        section.partition("'")[0]: {
            column: int(found[1]) if (found := re.search(pattern, section)) else 0
            for column, pattern in USAGE.items()
        }
        for section in log.split("Compiling entry function '")[1:]
    }


def compile_resources(kernel: Kernel, sm: Multiprocessor) -> tuple[list[Resources], str]:
    """A row per entry point, or one that says why there are none; and the compiler's log."""
    kernel, rows, logs = kernel.types_on(sm.sm)[0], [], []
    common = {"kernel": kernel.name, "code_hash": kernel.code_hash, "nvrtc": nvrtc_version()}
    for name, build in (kernel.configurations or {"": kernel}).items():
        try:
            entries, log = _entries(build, sm)
        except tuple(FAILURES) as error:
            log = str(error)
            entries = {"": {"status": FAILURES[type(error)], "detail": first_error(log)}}
        for entry, cells in entries.items():
            rows.append(Resources(**common | cells, entry=f"{name} {entry}".strip()))
        logs.append(f"{name}:\n{log}" if name else log)
    # A configuration that is too large for the card is never chosen, and that is no fault.
    usable = [row for row in rows if row.status != Status.UNSUPPORTED]
    return usable or rows[:1], "\n".join(logs)


def _entries(kernel: Kernel, sm: Multiprocessor) -> tuple[dict[str, dict[str, Any]], str]:
    """The cells of each entry point, and the compiler's log."""
    if not kernel.runs_on(sm.sm):
        raise UnsupportedError(unsupported_reason(kernel))
    common: dict[str, Any] = {"status": Status.OK}
    named, by_nvcc = kernel.description.entries, kernel.description.call
    if by_nvcc:
        built = nvcc.build(kernel, sm.sm)
        log, launches = built.log, built.launches
        common["nvrtc"] = f"nvcc {nvcc.nvcc_version()}"
    else:
        log, launches = compile_kernel(kernel, sm.sm).log, {x: kernel.launch(x) for x in named}
    usages, entries = _parse_usage(log), {}
    # An entry may be compiled for some architectures only, but a kernel needs at least one.
    launches = {symbol: launch for symbol, launch in launches.items() if symbol in usages}
    if not (launches or by_nvcc):
        raise CompileError(f'{kernel.name}.cu has no extern "C" __global__ {" or ".join(named)}')
    for symbol in launches or usages:
        entry = nvcc.demangled(symbol) if by_nvcc else symbol
        entries[entry] = cells = common | usages[symbol]
        if not (launch := launches.get(symbol)):
            cells["detail"] = UNSEEN
            continue
        threads = math.prod(launch.block)
        cells["shared_bytes"] += launch.shared_bytes
        blocks, limit = resident_blocks(sm, threads, cells["registers"], cells["shared_bytes"])
        if blocks == 0:
            raise UnsupportedError(f"a block of {entry} needs more {limit} than this card allows")
        cells |= {"threads": threads, "blocks_per_sm": blocks, "limited_by": limit}
        cells["occupancy"] = round(blocks * cdiv(threads, WARP) * WARP / sm.threads_per_sm, 4)
    return entries or {"": common}, log


def first_error(log: str) -> str:
    """The word alone is not enough: a warning may quote source that has it."""
    lines = log.splitlines()
    return next(filter(ERROR.match, lines), lines[0]).strip()
