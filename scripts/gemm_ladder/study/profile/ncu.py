"""Runs Nsight Compute on a program, and reads the counters of its calls."""

import re
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

from gemm_ladder.core.errors import StudyError
from gemm_ladder.core.patience import run_tool
from gemm_ladder.study.diagnose import metrics
from gemm_ladder.study.gpu.interface import END_OF_CALL
from gemm_ladder.study.profile.ncu_export import Launch, read_launches

# As they are stored for every card. `--set full` would take several times as long.
METRICS = (
    *(metrics.DURATION, metrics.SM_CYCLES, metrics.INSTRUCTIONS),
    *(metrics.GRID_SIZE, metrics.BLOCK_SIZE, metrics.REGISTERS, metrics.WAVES),
    *(metrics.OCCUPANCY, *metrics.BLOCK_LIMITS.values()),
    *(metrics.SM_HEADLINE, metrics.FMA, metrics.ALU, metrics.FP64, metrics.TENSOR),
    *(metrics.LSU, metrics.ISSUE, metrics.L1, metrics.L2, metrics.DRAM),
    *(metrics.DRAM_BYTES, metrics.L2_BYTES, *reversed(metrics.LEVEL_BYTES.values())),
    *(metrics.SHARED_LOAD_INSTRUCTIONS, metrics.L1_WAVEFRONTS),
    *(metrics.LOAD_REQUESTS, metrics.LOAD_SECTORS, metrics.LOCAL_SECTORS, *metrics.GLOBAL_SECTORS),
    *(*metrics.SHARED_LOADS, *metrics.SHARED_STORES),
    *(name for reason, name in metrics.STALLS.items() if reason not in ("gmma", "imc_miss")),
)

# ncu refuses a whole profile for one name that the chip lacks. These follow
# `ncu --query-metrics --chips CHIP` of Nsight Compute 2026.1, by SM version.
RENAMED = {
    89: {metrics.TENSOR: metrics.TENSOR_ON_ADA},  # the usual name is deprecated there
    120: {metrics.DRAM_READ: metrics.DRAM_READ_ON_SM120},
}
WITHOUT_DRAM_COUNTERS = (87, 101, 110, 121)  # Orin, Thor and GB10 share the CPU's memory

MISSING = "A profile is missing, because"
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
    command: Sequence[str],
    sm: int,
    timeout_seconds: float,
    kept: Path | None = None,
    meanwhile: Callable[[], None] = lambda: None,
) -> list[list[Launch]]:
    """The launches of each call that `command` makes with its profiler on.

    With `kept`, ncu also writes its own report there, for its user interface. `meanwhile` is called
    once ncu has been started, and the timeout counts from its end.
    """
    if not (ncu := find_ncu()):
        raise NoProfileError(NO_NCU)
    # The names to ask this chip for, each with the name that it is stored under.
    asked = (m for m in METRICS if not (sm in WITHOUT_DRAM_COUNTERS and m.startswith("dram__")))
    names = {RENAMED.get(sm, {}).get(metric, metric): metric for metric in asked}
    options = (
        *("--clock-control", "none", "--profile-from-start", "off", "--metrics", ",".join(names)),
        *("--csv", "--page", "raw", "--print-units", "base"),
        *(("--export", str(kept), "--force-overwrite") if kept else ()),
    )
    with tempfile.TemporaryDirectory() as folder:
        (export := Path(folder, "export.csv")).touch()
        logged = [ncu, *options, "--log-file", str(export), *command]
        try:
            _, said = run_tool(logged, timeout_seconds, meanwhile)
        except subprocess.TimeoutExpired:
            raise NoProfileError(f"{MISSING} ncu took over {timeout_seconds:g} s.") from None
        text = export.read_text(errors="replace")
    if "ERR_NVGPUCTRPERM" in text + said:
        raise NoProfileError(NO_PERMISSION)
    try:
        launches = read_launches(text, names, "point") or []
    except StudyError as error:
        raise NoProfileError(f"{MISSING} of ncu's export, {error}") from None
    if not any(launch.readings for launch in launches):
        # `--clock-control none` makes ncu warn about clocks on every run, before anything else.
        causes = re.findall(r"==ERROR== *(.+)", text + said)
        causes += re.findall(r"(?i)==WARNING==(?!.*clock) *(.+)", text + said)
        raise NoProfileError(f"{MISSING} ncu failed: {next(iter(causes), 'it gave no counters')}")
    calls: list[list[Launch]] = [[]]
    for launch in launches:
        launch.readings = {names.get(m, m): reading for m, reading in launch.readings.items()}
        if launch.name.startswith(END_OF_CALL):
            calls.append([])
        else:
            calls[-1].append(launch)
    return calls[:-1]
