"""The package as pip installs it, used far from the checkout.

Each install is an environment of its own that holds this package alone. It borrows the
dependencies from the environment of the tests, but not that one's link to the checkout.
"""

import os
import shutil
import site
import subprocess
import sys
import sysconfig
import tomllib
import venv
import zipfile
from pathlib import Path

import pytest
from fake_pictures import WEB_PAGE
from studies import REPOSITORY, RTX3090, contents, environment

from gemm_ladder import load_results
from gemm_ladder.study.released.copies import MANIFEST, PARTS, files_under

pytestmark = pytest.mark.xdist_group("installed")

OFFLINE = ("--quiet", "--no-deps", "--no-index", "--no-build-isolation", "--no-cache-dir")
ADDED_LATER = "workflow/profiles/elsewhere/config.yaml"
LITTER = ("kernels/__pycache__/cublas.cpython-311.pyc", "results/h100/.timings.csv.7.partial")


def run(*words, cwd, **machine):
    env = environment(**machine)
    env["PYTHONPATH"] = env["PYTHONPATH"].partition(os.pathsep)[0]  # the stand-in alone
    done = subprocess.run(words, cwd=cwd, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def install(prefix, *what):
    """Returns the environment's bin folder."""
    venv.create(prefix, symlinks=True)
    packages = Path(sysconfig.get_path("purelib", "venv", {"base": prefix}))
    # A folder named in a .pth file comes last, and its own .pth files are not read.
    (packages / "zz_dependencies.pth").write_text("\n".join(site.getsitepackages()))
    # NVIDIA's libraries are looked for in the environment itself.
    (packages / "nvidia").symlink_to(Path(sysconfig.get_path("purelib"), "nvidia"))
    pip = (prefix / "bin/python", "-m", "pip", "install", "--ignore-installed")
    run(*pip, *OFFLINE, *what, cwd=prefix)
    return prefix / "bin"


@pytest.fixture(scope="module")
def checkout(tmp_path_factory):
    """A repository of what is in the working tree, with a file more, and then some litter."""
    root = tmp_path_factory.mktemp("checkout")
    for part in (*PARTS, "scripts", "pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        for path in files_under(REPOSITORY.root / part):
            copy = root / path.relative_to(REPOSITORY.root)
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(path, copy)
    for name in (ADDED_LATER, *LITTER):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text("cores: 1\n")
    author = ("-c", "user.name=Test", "-c", "user.email=test@example.invalid")
    for words in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "--no-verify", "-m", "All"]):
        run("git", *author, *words, cwd=root)
    return root


@pytest.fixture(scope="module")
def wheel(checkout, tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    run(sys.executable, "-m", "pip", "wheel", *OFFLINE, checkout, cwd=folder)
    (built,) = folder.glob("*.whl")
    return built


@pytest.fixture(scope="module")
def installs(wheel, checkout, tmp_path_factory):
    ways = {"wheel": [wheel], "git": [f"git+{checkout.as_uri()}"], "editable": ["-e", checkout]}
    return {way: install(tmp_path_factory.mktemp(way), *what) for way, what in ways.items()}


@pytest.mark.parametrize("way", ["wheel", "git", "editable"])
def test_the_installed_copy_is_imported_anywhere_and_has_the_results(
    way, installs, checkout, tmp_path
):
    code = "import gemm_ladder as g; print(g.__file__, len(g.load_results()), sep='\\n')"
    file, rows = run(installs[way] / "python", "-c", code, cwd=tmp_path).splitlines()
    assert Path(file).is_relative_to(checkout if way == "editable" else installs[way].parent)
    assert int(rows) == len(load_results(REPOSITORY.root)) > 0


@pytest.mark.parametrize("way", ["wheel", "git", "editable"])
def test_init_lays_out_the_whole_study_and_no_litter(way, installs, checkout, tmp_path):
    run(installs[way] / "gemm-ladder", "init", "a/study", cwd=tmp_path)
    laid_out = contents(tmp_path / "a/study")
    assert b"/build/" in laid_out.pop(".gitignore")
    assert ADDED_LATER.encode() in laid_out.pop(MANIFEST)
    tracked = run("git", "ls-files", *PARTS, cwd=checkout).splitlines()
    assert ADDED_LATER in tracked
    assert laid_out == {name: (checkout / name).read_bytes() for name in tracked}


@pytest.mark.parametrize("way", ["wheel", "git"])
def test_the_main_job_runs_in_a_new_study(way, installs, tmp_path):
    run(installs[way] / "gemm-ladder", "init", ".", cwd=tmp_path)
    run(installs[way] / "gemm-ladder", "new", "mine", cwd=tmp_path)
    job = ("--cores", "2", "--config", "gpu=rtx3090", "kernels=mine", "sizes=64", "profile=false")
    # One measures on the stand-in, and the other finds no card.
    card = RTX3090 if way == "wheel" else None
    machine = {"card": card, "draws": [WEB_PAGE] if card else []}  # whose files must be packaged
    said = run(installs[way] / "python", "-m", "snakemake", *job, cwd=tmp_path, **machine)
    timed = load_results(tmp_path).query("kernel == 'mine' and status == 'ok'")
    assert (len(timed), "Nothing was timed" in said) == ((1, False) if card else (0, True))
    assert "\nmine," in (tmp_path / "results/rtx3090/resources.csv").read_text()
    assert "../kernels/mine.cu" in (tmp_path / "report/ANALYSIS.md").read_text()


def test_init_needs_no_dependency_so_that_it_can_hand_out_the_locks(installs, tmp_path):
    (packages,) = installs["wheel"].parent.glob("lib/python*/site-packages")
    # -S leaves every other package out of reach.
    run(sys.executable, "-SE", "-m", "gemm_ladder.study.cli", "init", tmp_path, cwd=packages)
    assert (tmp_path / "requirements-cuda12.lock").is_file()


def test_the_wheel_bundles_what_init_lays_out_and_no_bytecode(wheel):
    settings = tomllib.loads((REPOSITORY.root / "pyproject.toml").read_text())
    assert set(settings["tool"]["hatch"]["build"]["targets"]["wheel"]["force-include"]) == {*PARTS}
    with zipfile.ZipFile(wheel) as archive:
        assert not [name for name in archive.namelist() if name.endswith(".pyc")]
