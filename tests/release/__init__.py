"""A study as the release left it on a user's disk. make_study.sh says what is in it."""

import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

from studies import REPOSITORY, environment

from gemm_ladder.core.folders import Study

OWN_KERNELS = ("mine", "launched", "cublaslt", "my_vectorized", "my_pipelined")


def unpack(root):
    with tarfile.open(Path(__file__).with_name("0.1.0.tar.xz")) as archive:
        for member in filter(tarfile.TarInfo.isfile, archive):
            (root / member.name).parent.mkdir(parents=True, exist_ok=True)
            (root / member.name).write_bytes(archive.extractfile(member).read())
    return Study(root)


def later_version(root):
    """A copy of the package and its study, to be changed. PYTHONPATH=root/scripts installs it."""
    for part in ("scripts", "workflow", "kernels", "config", "docs", "report/templates"):
        shutil.copytree(REPOSITORY.root / part, root / part)
    for path in (REPOSITORY.root / "Snakefile", *REPOSITORY.root.glob("*.lock")):
        shutil.copy(path, root)
    return root


def gemm_ladder(*words, cwd, fails=False, **machine):
    """Runs the command, and returns all that it printed."""
    done = subprocess.run(
        [sys.executable, "-m", "gemm_ladder.study.cli", *words],
        cwd=cwd,
        env=environment(**machine),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    assert (done.returncode != 0) == fails, done.stdout
    assert "Traceback" not in done.stdout, done.stdout
    return done.stdout
