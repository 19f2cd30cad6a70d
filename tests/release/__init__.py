"""A study as each release left it on a user's disk. make_VERSION.sh says what is in it."""

import subprocess
import sys
import tarfile
from pathlib import Path

from studies import environment

from gemm_ladder.core.folders import Study

OWN_KERNELS = {
    "0.1.0": ("mine", "launched", "cublaslt", "my_vectorized", "my_pipelined"),
    "0.2.0": ("mine", "launched", "coalesced"),
}
VERSIONS = tuple(OWN_KERNELS)


def unpack(version, root):
    with tarfile.open(Path(__file__).with_name(f"{version}.tar.xz")) as archive:
        for member in filter(tarfile.TarInfo.isfile, archive):
            (root / member.name).parent.mkdir(parents=True, exist_ok=True)
            (root / member.name).write_bytes(archive.extractfile(member).read())
    return Study(root)


def gemm_ladder(*words, cwd, fails=False, **machine):
    """Runs the command, and returns all that it printed."""
    done = subprocess.run(
        [sys.executable, "-m", "gemm_ladder", *words],
        cwd=cwd,
        env=environment(**machine),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    assert (done.returncode != 0) == fails, done.stdout
    assert "Traceback" not in done.stdout, done.stdout
    return done.stdout
