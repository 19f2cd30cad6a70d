"""The two commands that write into a user's folders."""

import subprocess
import sys

import pytest
from host_runner import build_for_host
from studies import REPOSITORY, contents
from test_kernels_on_host import check_contract

from gemm_ladder.core.describe.cards import load_datasheets
from gemm_ladder.core.describe.kernels import load_kernels
from gemm_ladder.study.gpu.resources import compile_resources


def gemm_ladder(*words, cwd, fails=False):
    command = [sys.executable, "-m", "gemm_ladder", *words]
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    assert (done.returncode != 0) == fails, done.stderr
    assert "Traceback" not in done.stderr
    return done.stderr


def test_init_leaves_a_users_files_alone_and_finishes_an_interrupted_call(tmp_path):
    own = {".gitignore": b"secret\n", "notes.txt": b"mine\n"}
    for name, content in own.items():
        (tmp_path / name).write_bytes(content)
    gemm_ladder("init", ".", cwd=tmp_path)
    whole = contents(tmp_path)
    assert own.items() <= whole.items()
    (tmp_path / "Snakefile").unlink()
    gemm_ladder("init", ".", cwd=tmp_path)
    assert contents(tmp_path) == whole


def test_init_takes_a_tilde_that_names_no_user_as_the_shell_does(tmp_path):
    gemm_ladder("init", "~no-such-user", cwd=tmp_path)
    assert (tmp_path / "~no-such-user" / "Snakefile").is_file()


@pytest.mark.parametrize("name", ["new/config/config.yaml", "new/results", "new"])
def test_init_writes_nothing_if_a_file_is_in_the_way(name, tmp_path):
    (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / name).write_text("mine")
    assert f"{name} is in the way." in gemm_ladder("init", "new", cwd=tmp_path, fails=True)
    assert contents(tmp_path) == {name: b"mine"}


@pytest.mark.parametrize(
    ("name", "says"),
    [
        ("cublas", "kernels/rivals/cublas.yaml"),
        ("auto", "neither 'auto'"),
        *((bad, "cannot name a kernel") for bad in ("Mine", "2d", "a.cu", "../a", "", "a" * 300)),
    ],
    ids=lambda text: text[:12],
)
def test_new_refuses_a_bad_or_taken_name(study, name, says):
    before = contents(study.root)
    assert says in gemm_ladder("new", name, cwd=study.root, fails=True)
    assert contents(study.root) == before


def test_new_outside_a_study_leaves_the_packages_own_alone(tmp_path):
    assert "gemm-ladder init" in gemm_ladder("new", "astray", cwd=tmp_path, fails=True)
    assert not list(REPOSITORY.kernels.glob("astray.*"))


def test_the_start_compiles_for_every_card_even_under_a_keywords_name(study):
    gemm_ladder("new", "double", cwd=study.cards)
    for card in load_datasheets(study).values():
        (row,), log = compile_resources(load_kernels(study)["double"], card)
        assert (row.status, row.spill_bytes, "warning" in log) == ("ok", 0, False), log


def test_the_start_keeps_the_contract_and_stays_in_bounds(study, tmp_path):
    gemm_ladder("new", "mine", cwd=study.root)
    assert check_contract(build_for_host(load_kernels(study)["mine"], tmp_path)) > 10
