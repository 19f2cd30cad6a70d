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
from importlib import metadata
from pathlib import Path

import pytest
from fake_pictures import WEB_PAGE
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from studies import REPOSITORY, RTX3090, contents, environment

from gemm_ladder import __version__, load_results

pytestmark = pytest.mark.xdist_group("installed")

OFFLINE = ("--quiet", "--no-deps", "--no-index", "--no-build-isolation", "--no-cache-dir")
ADDED_LATER = "workflow/profiles/elsewhere/config.yaml"
LITTER = ("kernels/__pycache__/cublas.cpython-311.pyc", "results/h100/.timings.csv.7.partial")
COMPILE_A_KERNEL = """
import sys
before = set(sys.modules)
from gemm_ladder.core.compile.nvrtc import compile_kernel
from gemm_ladder.core.describe.kernels import load_kernels
from gemm_ladder.core.folders import find_study
assert compile_kernel(load_kernels(find_study())["naive"], 80).cubin
print(*(name.partition(".")[0] for name in set(sys.modules) - before))
"""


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
    unwanted = shutil.ignore_patterns(".*_cache", ".git", ".snakemake", ".venv", "build", "tests")
    shutil.copytree(REPOSITORY.root, root, symlinks=True, ignore=unwanted, dirs_exist_ok=True)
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
def test_init_lays_out_the_config_and_the_results_and_no_litter(way, installs, checkout, tmp_path):
    run(installs[way] / "gemm-ladder", "init", "a/study", cwd=tmp_path)
    laid_out = contents(tmp_path / "a/study")
    assert b"/build/" in laid_out.pop(".gitignore")
    assert b"WORKFLOW" in laid_out.pop("Snakefile")
    assert bytes(checkout) not in laid_out.pop("environment.yml")
    laid_out = {name: data for name, data in laid_out.items() if not name.endswith(".gitkeep")}
    copied = ("results", "workflow/profiles", ":(glob)config/*.yaml", "*.lock")
    tracked = run("git", "ls-files", *copied, cwd=checkout).splitlines()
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
    run(sys.executable, "-SE", "-m", "gemm_ladder", "init", tmp_path, cwd=packages)
    assert (tmp_path / "requirements-cuda12.lock").is_file()


def test_the_wheel_has_no_bytecode(wheel):
    with zipfile.ZipFile(wheel) as archive:
        assert not [name for name in archive.namelist() if name.endswith(".pyc")]


@pytest.fixture(scope="module")
def core_wheel(checkout, tmp_path_factory):
    folder = tmp_path_factory.mktemp("core_dist")
    run(sys.executable, "-m", "pip", "wheel", *OFFLINE, checkout / "libs/core", cwd=folder)
    (built,) = folder.glob("*.whl")
    return built


@pytest.mark.parametrize("project", [".", "libs/core"])
def test_a_source_archive_builds_the_same_wheel(project, checkout, wheel, core_wheel, tmp_path):
    build = (sys.executable, "-m", "hatchling", "build", "--target", "sdist", "--directory")
    run(*build, tmp_path, cwd=checkout / project)
    run(sys.executable, "-m", "pip", "wheel", *OFFLINE, *tmp_path.glob("*.tar.gz"), cwd=tmp_path)
    direct = wheel if project == "." else core_wheel
    with zipfile.ZipFile(direct) as expected, zipfile.ZipFile(tmp_path / direct.name) as built:
        assert set(built.namelist()) == {name for name in expected.namelist() if "/." not in name}


def test_the_library_alone_is_a_small_part_of_the_same_files(wheel, core_wheel):
    with zipfile.ZipFile(wheel) as whole, zipfile.ZipFile(core_wheel) as core:
        names = [name for name in core.namelist() if name.startswith("gemm_ladder/")]
        assert all(core.read(name) == whole.read(name) for name in names)
        tables = {name for name in whole.namelist() if name.endswith("/library.json")}
    assert {name for name in names if "/results/" in name} == tables
    assert "gemm_ladder/torch/__init__.py" in names
    assert not [name for name in names if name.startswith("gemm_ladder/study")]


@pytest.mark.parametrize("way", ["checkout", "wheel", "git"])
def test_the_library_alone_compiles_a_kernel_with_only_the_dependencies_that_it_declares(
    way, checkout, core_wheel, tmp_path
):
    url = f"git+{checkout.as_uri()}#subdirectory=libs/core"
    source = {"checkout": checkout / "libs/core", "wheel": core_wheel, "git": url}[way]
    programs = install(tmp_path / "environment", source)
    assert (
        run(programs / "gemm-ladder", "--version", cwd=tmp_path) == f"gemm-ladder {__version__}\n"
    )
    imported = set(run(programs / "python", "-c", COMPILE_A_KERNEL, cwd=tmp_path).split())
    providers = metadata.packages_distributions()
    used = {
        canonicalize_name(name) for top in imported - {"cuda"} for name in providers.get(top, ())
    }
    project = tomllib.loads((checkout / "libs/core/pyproject.toml").read_text())["project"]
    assert "pydantic" in used and used - {"gemm-ladder"} <= set(needed(project["dependencies"]))


def needed(requirements):
    """Their names, and those of all that they need."""
    for each in map(Requirement, requirements):
        if not each.marker or each.marker.evaluate({"extra": ""}):
            yield canonicalize_name(each.name)
            yield from needed(metadata.requires(each.name) or ())
