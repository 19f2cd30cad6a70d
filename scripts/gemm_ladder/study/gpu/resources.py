"""What a compiled kernel takes of an SM, and how many of its blocks fit on one."""

import math
import re
from typing import Any

from gemm_ladder.core.compile import nvcc
from gemm_ladder.core.compile.nvrtc import CompileError, compile_kernel, nvrtc_version
from gemm_ladder.core.describe.cards import Multiprocessor
from gemm_ladder.core.describe.kernels import Kernel, Launch, cdiv, unsupported_reason
from gemm_ladder.core.describe.occupancy import WARP, resident_blocks
from gemm_ladder.core.errors import MissingToolError
from gemm_ladder.study.results.rows import Resources, Status

# As in "a.cu(3): catastrophic error:" and "ptxas error   :". Quoted source is indented.
ERROR = re.compile(r"\S.*\berror( #\S+)? *:")
USAGE = {
    "registers": r"Used (\d+) registers",
    "shared_bytes": r"(\d+) bytes smem",
    "spill_bytes": r"(\d+) bytes spill stores",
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
    kernel = kernel.types_on(sm.sm)[0]
    if not kernel.configurations:
        return _compile_one(kernel, sm)
    compiled = {name: _compile_one(each, sm) for name, each in kernel.configurations.items()}
    rows, code_hash = [], kernel.code_hash
    for name, (its_rows, _) in compiled.items():
        for row in its_rows:
            entry = f"{name} {row.entry}".strip()
            rows.append(row.model_copy(update={"entry": entry, "code_hash": code_hash}))
    # A configuration that is too large for the card is never chosen, and that is no fault.
    usable = [row for row in rows if row.status != Status.UNSUPPORTED]
    return usable or rows[:1], "\n".join(f"{name}:\n{log}" for name, (_, log) in compiled.items())


def _compile_one(kernel: Kernel, sm: Multiprocessor) -> tuple[list[Resources], str]:
    common = {"kernel": kernel.name, "code_hash": kernel.code_hash, "nvrtc": nvrtc_version()}

    def failure(status: Status, log: str) -> tuple[list[Resources], str]:
        return [Resources(**common, status=status, detail=first_error(log))], log

    if not kernel.runs_on(sm.sm):
        return failure(Status.UNSUPPORTED, unsupported_reason(kernel))
    try:
        log, launches = (_by_nvcc if kernel.description.call else _by_nvrtc)(kernel, sm.sm)
    except MissingToolError as error:
        return failure(Status.MISSING_TOOL, str(error))
    except CompileError as error:
        return failure(Status.COMPILE_ERROR, str(error))
    if kernel.description.call:
        common["nvrtc"] = f"nvcc {nvcc.nvcc_version()}"

    usages, rows = _parse_usage(log), []
    for symbol in launches or usages:
        entry = nvcc.demangled(symbol) if kernel.description.call else symbol
        cells: dict[str, Any] = usages[symbol]
        if launch := launches.get(symbol):
            threads = math.prod(launch.block)
            cells["shared_bytes"] += launch.shared_bytes
            blocks, limit = resident_blocks(sm, threads, cells["registers"], cells["shared_bytes"])
            if blocks == 0:
                reason = f"a block of {entry} needs more {limit} than this card allows"
                return failure(Status.UNSUPPORTED, reason)
            cells |= {"threads": threads, "blocks_per_sm": blocks, "limited_by": limit}
            cells["occupancy"] = round(blocks * cdiv(threads, WARP) * WARP / sm.threads_per_sm, 4)
        else:
            cells["detail"] = UNSEEN
        rows.append(Resources(**common, **cells, entry=entry, status=Status.OK))
    return rows or [Resources(**common, status=Status.OK)], log


def _by_nvrtc(kernel: Kernel, sm: int) -> tuple[str, dict[str, Launch]]:
    log, entries = compile_kernel(kernel, sm).log, kernel.description.entries
    # An entry may be compiled for some architectures only, but a kernel needs at least one.
    if launches := {name: kernel.launch(name) for name in entries if name in _parse_usage(log)}:
        return log, launches
    raise CompileError(f'{kernel.name}.cu has no extern "C" __global__ {" or ".join(entries)}')


def _by_nvcc(kernel: Kernel, sm: int) -> tuple[str, dict[str, Launch]]:
    built = nvcc.build(kernel, sm)
    launches, compiled = built.launches, _parse_usage(built.log)
    return built.log, {name: launch for name, launch in launches.items() if name in compiled}


def first_error(log: str) -> str:
    """The word alone is not enough: a warning may quote source that has it."""
    lines = log.splitlines()
    return next(filter(ERROR.match, lines), lines[0]).strip()
