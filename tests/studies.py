"""Small studies on disk, and the real Snakemake command run in them."""

import atexit
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path

from fake_pictures import PICTURES

from gemm_ladder import load_results
from gemm_ladder.core.folders import Study

REPOSITORY = Study(Path(__file__).resolve().parents[1])
FAKE = Path(__file__).resolve().parent / "fake"
RTX3090 = "NVIDIA GeForce RTX 3090"


def copy_study(root, *more):
    """A small checkout: its workflow and config, with no results and no kernel but the baseline."""
    (root / "scripts/gemm_ladder").mkdir(parents=True, exist_ok=True)
    parts = ("Snakefile", "workflow", "config", "report/templates", "results/published")
    kernels = (
        "kernels/include",
        "kernels/ceilings",
        "kernels/rivals/cublas.py",
        "kernels/rivals/cublas.yaml",
    )
    for part in (*parts, *kernels, *more):
        source, target = REPOSITORY.root / part, root / part
        target.parent.mkdir(parents=True, exist_ok=True)
        if source.is_dir():
            shutil.copytree(source, target, dirs_exist_ok=True)
        else:
            shutil.copy(source, target)
    shutil.copy(root / "kernels/rivals/cublas.py", root / "kernels")  # a launcher for any test
    return Study(root)


def add_kernel(study, name, rung=1, extra="", edit=lambda source: source):
    """A copy of `naive` under another name."""
    source, description = (
        (REPOSITORY.kernels / f"fp32/naive.{suffix}").read_text().replace("naive", name)
        for suffix in ("cu", "yaml")
    )
    (study.kernels / f"{name}.cu").write_text(edit(source) + extra)
    description = re.sub(r"experiments:.*\n", "", description).replace("rung: 1", f"rung: {rung}")
    (study.kernels / f"{name}.yaml").write_text(description)


def command(*words, cores=1):
    return [sys.executable, "-m", "snakemake", "--cores", str(cores), *words]


def environment(card=None, ncu=True, draws=(), **fake_card):
    """Of the figures and the web page, only those in `draws` are the real ones."""
    folders = [f for f in os.environ["PATH"].split(os.pathsep) if not Path(f, "ncu").exists()]
    return os.environ | {
        "PYTHONDONTWRITEBYTECODE": "",  # or each of dozens of jobs compiles the package again
        "PYDANTIC_DISABLE_PLUGINS": "1",  # or each searches every package for them
        "FAKE_FOR": " ".join(PICTURES.difference(draws)),
        "PYTHONPATH": os.pathsep.join([str(FAKE), os.environ.get("PYTHONPATH", "")]),
        "PATH": os.pathsep.join([str(FAKE), *folders] if ncu else folders),
        "FAKE_CARD": card or "",
        **{f"FAKE_{key.upper()}": value for key, value in fake_card.items()},
    }


@cache
def warm_start():
    """The setting that has processes start with their libraries loaded: see warm_start.py."""
    folder = tempfile.mkdtemp()  # pytest's are too long for a socket's name
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(address := f"{folder}/server")
        listener.listen()
        serve = [sys.executable, "-m", "warm_start"]
        env = environment(draws=PICTURES)
        server = subprocess.Popen(serve, stdin=listener, env=env, start_new_session=True)

    @atexit.register
    def stop():
        os.killpg(server.pid, signal.SIGKILL)
        server.wait()
        shutil.rmtree(folder)

    return {"WARM_START": address}


def snakemake(study, *words, cores=1, fails=False, warm=True, **machine):
    """Runs the workflow, and returns all that it printed."""
    done = subprocess.run(
        command(*words, cores=cores),
        cwd=study.root,
        env=environment(**machine) | (warm_start() if warm else {}),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=240,
    )
    assert (done.returncode != 0) == fails, done.stdout
    assert "Traceback" not in done.stdout, done.stdout
    return done.stdout


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): path.read_bytes() for path in files}


def statuses(study):
    rows = load_results(study.root).itertuples()
    return {(row.kernel, row.m): row.status for row in rows}
