"""Runs Nsight Compute on a program, and reads the counters of its calls."""

import os
import re
import shutil
import signal
import subprocess
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from gemm_ladder.diagnose import metrics
from gemm_ladder.errors import StudyError
from gemm_ladder.gpu.interface import END_OF_CALL
from gemm_ladder.profile.ncu_export import Launch, read_launches

# Only names that every chip in config/gpus knows. `--set full` would take several times as long.
METRICS = (
    *(metrics.DURATION, "sm__cycles_elapsed.max", metrics.INSTRUCTIONS),
    *(metrics.GRID_SIZE, metrics.BLOCK_SIZE, metrics.REGISTERS, metrics.WAVES),
    *(metrics.OCCUPANCY, *metrics.BLOCK_LIMITS.values()),
    *(metrics.SM_HEADLINE, metrics.FMA, metrics.ALU, metrics.FP64, metrics.TENSOR),
    *(metrics.LSU, metrics.ISSUE, metrics.L1, metrics.L2, metrics.DRAM),
    *("dram__bytes.sum", "lts__t_bytes.sum"),
    # What the report sets against a kernel's tiling.
    *("dram__bytes_read.sum", "l1tex__m_xbar2l1tex_read_bytes.sum"),
    *("sm__sass_data_bytes_mem_global.sum", "sm__sass_data_bytes_mem_shared_op_ld.sum"),
    *("smsp__inst_executed_op_shared_ld.sum", "l1tex__data_pipe_lsu_wavefronts.sum"),
    *(metrics.LOAD_REQUESTS, metrics.LOAD_SECTORS, metrics.LOCAL_SECTORS, *metrics.GLOBAL_SECTORS),
    *(*metrics.SHARED_LOADS, *metrics.SHARED_STORES),
    *(name for reason, name in metrics.STALLS.items() if reason not in ("gmma", "imc_miss")),
)

NO_NCU = (
    "No profiles: ncu is not on the PATH. Install Nsight Compute (environment.yml has it, as "
    "conda-forge's nsight-compute), or say profile=false."
)
NO_PERMISSION = (
    "No profiles: the driver refuses this user its counters (ERR_NVGPUCTRPERM). Run as root; in a "
    "container, add --cap-add=SYS_ADMIN; for all users, load the driver with "
    "NVreg_RestrictProfilingToAdminUsers=0; under WSL2, allow counters in the NVIDIA Control "
    "Panel's developer settings. Then run again with --forcerun profile_kernel."
)


class NoProfileError(Exception):
    """The message is for the user, and has the remedy where one is known."""


def find_ncu() -> str | None:
    return shutil.which("ncu")


def profile(
    command: Sequence[str], export: Path, timeout_seconds: float, kept: Path | None = None
) -> list[list[Launch]]:
    """The launches of each call that `command` makes with its profiler on.

    With `kept`, ncu also writes its own report there, for its user interface.
    """
    ncu = find_ncu()
    if ncu is None:
        raise NoProfileError(NO_NCU)
    options = (
        *("--clock-control", "none", "--profile-from-start", "off", "--metrics", ",".join(METRICS)),
        *("--csv", "--page", "raw", "--print-units", "base", "--log-file", str(export)),
        *(("--export", str(kept), "--force-overwrite") if kept else ()),
    )
    export.write_text("")
    said = _run([ncu, *options, *command], timeout_seconds)
    text = export.read_text(errors="replace")
    if "ERR_NVGPUCTRPERM" in text + said:
        raise NoProfileError(NO_PERMISSION)
    try:
        launches = read_launches(text, "ncu's export", METRICS, "point") or []
    except StudyError as error:
        raise NoProfileError(f"A profile is missing: {error}") from None
    if not any(launch.readings for launch in launches):
        errors = re.findall(r"==(?:ERROR|WARNING)== *(.+)", text + said) or ["it gave no counters"]
        raise NoProfileError(f"A profile is missing, because ncu failed: {errors[0]}")
    calls: list[list[Launch]] = [[]]
    for launch in launches:
        if launch.name.startswith(END_OF_CALL):
            calls.append([])
        else:
            calls[-1].append(launch)
    return calls[:-1]


def _run(command: Sequence[str], timeout_seconds: float) -> str:
    with subprocess.Popen(
        command,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
        env=os.environ | {"LC_ALL": "C"},  # no decimal commas
        start_new_session=True,  # so that ncu and the program under it end together
    ) as process:
        try:
            return process.communicate(timeout=timeout_seconds)[0]
        except subprocess.TimeoutExpired:
            raise NoProfileError(
                f"A profile is missing, because ncu took over {timeout_seconds:g} s."
            ) from None
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
