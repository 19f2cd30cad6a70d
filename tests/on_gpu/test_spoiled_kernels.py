"""Kernels that the rules have never seen, each right but spoiled in one way, under the real ncu."""

import shutil
import sys

import pytest
from studies import REPOSITORY

from gemm_ladder.study.diagnose.findings import Kind
from gemm_ladder.study.diagnose.rules import diagnose
from gemm_ladder.study.gpu import find_card
from gemm_ladder.study.profile.ncu import NoProfileError, profile

pytestmark = pytest.mark.gpu

# The rung, a text of its source or description, and what takes that text's place.
SPOILED = {
    Kind.UNCOALESCED: (
        "coalesced",
        "row = threadIdx.x / tile_n;\n  const int col = threadIdx.x % tile_n;",
        "row = threadIdx.x % tile_m;\n  const int col = threadIdx.x / tile_m;",
    ),
    Kind.BANK_CONFLICTS: (
        "shared_memory",
        "row = threadIdx.x / tile_n;\n  const int col = threadIdx.x % tile_n;",
        "row = threadIdx.x % 8 + threadIdx.x / 256 * 8;\n  const int col = threadIdx.x / 8 % 32;",
    ),
    Kind.SPILLS: ("warptile", "blocks_per_sm: 2", "blocks_per_sm: 4"),
}

PROGRAM = """
import sys
from gemm_ladder.study import gpu
from gemm_ladder.core.describe.kernels import load_kernels
from gemm_ladder.core.describe.shapes import Shape
from gemm_ladder.study.check.buffers import Operands
from gemm_ladder.study.check.checker import Checker
from gemm_ladder.core.folders import find_study

device, kernels = gpu.open_device(), load_kernels(find_study())
operands = Operands.allocate(device, Gemm(Shape(2048, 2048, 512)))
for name in sys.argv[1:]:
    multiply = device.multiplier(kernels[name])
    Checker(device, multiply).check_shape(operands)
    with device.profiled():
        multiply(*operands.arrays, 1.0, 0.0)
"""


def test_each_spoiled_kernel_gets_its_own_diagnosis_and_cublas_none(study, tmp_path):
    if not shutil.which("ncu"):
        pytest.skip("ncu is not on the PATH")
    for kind, (rung, old, new) in SPOILED.items():
        texts = {
            end: (REPOSITORY.kernels / f"fp32/{rung}.{end}").read_text() for end in ("cu", "yaml")
        }
        assert any(old in text for text in texts.values())
        for end, text in texts.items():
            (study.kernels / f"{kind}.{end}").write_text(text.replace(old, new))

    command = [sys.executable, "-c", PROGRAM, *SPOILED, "cublas"]
    try:
        calls = profile(command, find_card().sm, 300, tmp_path / "kept.ncu-rep")
    except NoProfileError as error:
        if "ERR_NVGPUCTRPERM" not in str(error):
            raise
        pytest.skip(str(error))
    found = [
        {fault.kind for launch in call for fault in diagnose(launch.counters).faults} & set(SPOILED)
        for call in calls
    ]
    assert found == [*({kind} for kind in SPOILED), set()]
    assert (tmp_path / "kept.ncu-rep").stat().st_size > 0
