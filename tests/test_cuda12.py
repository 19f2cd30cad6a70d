"""The way in for a CUDA 12 driver: its lock, and how ./run chooses it."""

import os
import shutil
import subprocess
import sys
import tomllib

import pytest
from packaging.requirements import Requirement
from studies import REPOSITORY

LOCKS = {12: "requirements-cuda12.lock", 13: "requirements.lock"}
# Makes an "environment" whose pip only notes what it was asked to install.
PYTHON = f"""#!/bin/sh
case $2 in
  venv) rm -rf "$4"; mkdir -p "$4/bin"; cp "$0" "$4/bin/python" ;;
  pip) echo "$@" >>installs ;;
  *) exec "{sys.executable}" "$@" ;;
esac
"""


def pins(cuda):
    lines = (REPOSITORY.root / LOCKS[cuda]).read_text().splitlines()
    return dict(line.split("==") for line in lines)


def test_the_locks_differ_in_the_cuda_packages_alone():
    project = tomllib.loads((REPOSITORY.root / "pyproject.toml").read_text())
    expected = {
        name: version
        for name, version in pins(13).items()
        if not name.startswith(
            ("cuda-bindings", "cuda-toolkit", "cupy", "nvidia-cu", "nvidia-nvvm")
        )
    }
    for requirement in map(Requirement, project["dependency-groups"]["cuda12"]):
        expected[requirement.name] = pins(12)[requirement.name]
        assert expected[requirement.name] in requirement.specifier
    assert pins(12) == expected


def test_only_the_lock_pins_nvidias_libraries():
    """PyTorch pins them too, each release to other versions."""
    project = tomllib.loads((REPOSITORY.root / "pyproject.toml").read_text())["project"]
    needs = {each.name: each.specifier for each in map(Requirement, project["dependencies"])}
    assert [name for name in needs if name.startswith("nvidia-")] == ["nvidia-ml-py"]
    assert all(version in needs["cuda-toolkit"] for version in ("13.0.2", "13.0.3", "13.2.0"))


@pytest.fixture
def run(tmp_path):
    """Calls a copy of ./run under a driver of some version. Returns the locks that it installed."""
    for name in ("run", "pyproject.toml", *LOCKS.values()):
        shutil.copy(REPOSITORY.root / name, tmp_path)
    (python := tmp_path / "a fake").write_text(PYTHON)
    python.chmod(0o755)

    def call(driver, cuda=""):
        # Without a version the library has no such function, which fails as no library does.
        source = f'extern "C" void cuDriverGetVersion(int* v) {{ *v = {driver}; }}' * bool(driver)
        build = ["c++", "-shared", "-fPIC", "-xc++", "-", "-o", tmp_path / "libcuda.so.1"]
        subprocess.run(build, input=source, text=True, check=True)
        (tmp_path / "installs").write_text("")
        machine = {"PYTHON": python, "LD_LIBRARY_PATH": str(tmp_path), "GEMM_LADDER_CUDA": cuda}
        done = subprocess.run(
            ["./run", "true"], cwd=tmp_path, env=os.environ | machine, capture_output=True
        )
        if done.returncode:
            raise RuntimeError(done.stderr.decode())
        asked = (tmp_path / "installs").read_text()
        return [major for major, lock in LOCKS.items() if lock in asked]

    return call


@pytest.mark.parametrize(("driver", "cuda"), [(None, 13), (12_000, 12), (12_090, 12), (13_000, 13)])
def test_the_first_call_installs_what_the_driver_can_run(run, driver, cuda):
    assert run(driver) == [cuda]
    assert run(driver) == []


def test_a_choice_holds_until_another_is_made(run):
    assert run(None, cuda="12") == [12]
    assert run(13_000) == []
    with pytest.raises(RuntimeError, match="must be 12 or 13, not '11'"):
        run(None, cuda="11")
    assert run(None) == []
    assert run(12_040, cuda="13") == [13]
