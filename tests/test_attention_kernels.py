"""The kernels of attention in Triton's interpreter, as they are and with faults planted."""

import json
import os
import shutil
import subprocess
import sys
from importlib.machinery import PathFinder

import pytest
from studies import REPOSITORY

pytest.importorskip("torch")
# .ci/run keeps Triton apart, since the other tests are of a machine that lacks it.
PATH = [*sys.path, str(REPOSITORY.root / ".venv" / "triton")]
KERNELS = REPOSITORY.root / "kernels" / "attention"
pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not PathFinder.find_spec("triton", PATH), reason="Triton is not installed"),
]


def faults_of(folder, *names):
    command = [
        sys.executable,
        REPOSITORY.root / "tests" / "interpreted_attention.py",
        folder,
        *names,
    ]
    printed = subprocess.check_output(command, env=os.environ | {"PYTHONPATH": ":".join(PATH)})
    return json.loads(printed)


def test_the_kernels_keep_the_contract_on_every_hard_input():
    found = faults_of(KERNELS)
    assert len(found) > 40
    assert not {name: faults for name, faults in found.items() if faults}


@pytest.mark.parametrize(
    ("right", "wrong", "caught_by"),
    [
        ("tl.dot(hi, b.lo, tl.dot(lo, b.hi))", "tl.dot(lo, b.hi)", "normal"),
        (
            "tl.max(tl.abs(weights), 1)",
            "tl.full([weights.shape[0]], 8, tl.float32)",
            "gradients of 1e-20",
        ),
        ("(faintest < FAINTEST) | (peak == INF)", "faintest < FAINTEST", "inf in grad"),
        ("faintest * faintest_row <", "faintest * peak <", "garbage under the mask"),
        (
            "tl.where(channels > 0, channels, 1.0)",
            "channels * 0 + 1",
            "outliers of 1e+10 in v and grad",
        ),
        ("FAINTEST * reach", "0 * reach", "a key that leads by 24, with no value"),
        ("wanted = 2", "wanted = 1", "a key that leads by 40"),
        ("tl.where(total == 0, 1.0, total)", "total", "a masked row"),
        ("mask.is_causal and not plain", "mask.is_causal", "a NaN that a causal mask hides"),
    ],
)
def test_a_planted_fault_is_caught(tmp_path, right, wrong, caught_by):
    for source in shutil.copytree(KERNELS, tmp_path / "spoiled").glob("*.py"):
        source.write_text(source.read_text().replace(right, wrong))
    assert faults_of(tmp_path / "spoiled", caught_by)[caught_by]
