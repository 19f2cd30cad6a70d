"""What the fake card cannot show: real faults, real occupancy, and the sanitizer."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import cupy
import pytest
from cuda.bindings import driver
from studies import REPOSITORY, add_kernel, command, statuses

from gemm_ladder import load_results
from gemm_ladder.core.describe.kernels import load_kernels, with_variants
from gemm_ladder.core.gpu.program import Program
from gemm_ladder.study import gpu
from gemm_ladder.study.gpu.resources import compile_resources

pytestmark = pytest.mark.gpu


def our_kernels():
    sm = gpu.find_card().sm
    return [
        k for k in with_variants(load_kernels(REPOSITORY)).values() if k.sources and k.runs_on(sm)
    ]


@pytest.mark.parametrize("tool", ["memcheck", "racecheck"])
def test_the_sanitizer_finds_nothing_on_ragged_shapes(tool):
    if not shutil.which("compute-sanitizer"):
        pytest.skip("compute-sanitizer is not on the PATH")
    program = [sys.executable, Path(__file__).with_name("ragged_launches.py")]
    sanitizer = ["compute-sanitizer", "--tool", tool, "--error-exitcode", "1"]
    # cuda-bindings probes for driver functions that may not exist. A failed launch still raises.
    sanitizer += ["--report-api-errors", "no"]
    names = [kernel.full_name for kernel in our_kernels()]
    done = subprocess.run(
        [*sanitizer, *program, *names], capture_output=True, text=True, timeout=600
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert "all launches done" in done.stdout
    assert " 0 errors" in done.stdout.replace("(", " ")


def test_computed_occupancy_is_the_drivers():
    cupy.cuda.Device().synchronize()  # gives this thread its context
    card = gpu.find_card()
    for kernel in (
        configuration
        for each in our_kernels()
        for configuration in each.configurations.values() or [each]
    ):
        program = Program(kernel, card)
        for row in compile_resources(kernel, card)[0]:
            function = driver.CUfunction(program.launch(row.entry, 1).function)
            dynamic = kernel.launch(row.entry).shared_bytes
            _, blocks = driver.cuOccupancyMaxActiveBlocksPerMultiprocessor(
                function, row.threads, dynamic
            )
            assert row.blocks_per_sm == blocks, row


LAUNCHER = """
import cupy
from gemm_ladder.core.gpu.cublas import Cublas, MathMode

def prepare(program):
    cublas = Cublas(MathMode.{mode})
    def multiply(*arguments):
        with {stream}:
            cublas.sgemm(*arguments)
    return multiply
"""


def test_real_faults_get_their_rows_with_tf32_switched_on_around_them(study):
    sum_starts = "float acc = 0.0f;"
    faults = {
        "wild": f"{sum_starts} c[1LL << 40] = 1;",
        # Long enough to be given up on, but it would end by itself.
        "stuck": f"{sum_starts} for (Index t = clock64(); clock64() - t < 60'000'000'000;) {{}}",
    }
    for name, line in faults.items():
        add_kernel(study, name, edit=lambda source, line=line: source.replace(sum_starts, line))
    launchers = {
        "inexact": LAUNCHER.format(mode="TF32", stream="cupy.cuda.get_current_stream()"),
        "elsewhere": LAUNCHER.format(mode="DEFAULT", stream="cupy.cuda.Stream.null"),
    }
    for name, text in launchers.items():
        (study.kernels / f"{name}.py").write_text(text)
        (study.kernels / f"{name}.yaml").write_text(f"title: x\nidea: x\nlauncher: {name}.py\n")

    config = ("--config", "sizes=1024,200000", "profile=false", "hang_seconds=8")
    switches = {"CUPY_TF32": "1", "NVIDIA_TF32_OVERRIDE": "1"}
    subprocess.run(command(*config, cores=4), env=os.environ | switches, check=True, timeout=600)
    found = statuses(study)
    assert found["cublas", 200000] == "out_of_memory"
    assert {kernel: status for (kernel, m), status in found.items() if m == 1024} == {
        "wild": "crashed",
        "stuck": "hung",
        "inexact": "wrong",
        "elsewhere": "ok",
        "cublas": "ok",
    }
    (elsewhere,) = (
        load_results(study.root).query("kernel == 'elsewhere' and m == 1024").itertuples()
    )
    assert "stream" in elsewhere.detail
