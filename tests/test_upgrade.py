"""`gemm-ladder upgrade`, on a study of the release and on one of a version that init lists."""

import os
import shutil
from pathlib import Path

import pytest
from release import OWN_KERNELS, gemm_ladder, later_version, unpack
from studies import REPOSITORY, contents, snakemake

from gemm_ladder.core.describe.kernels import load_kernels
from gemm_ladder.core.folders import Study
from gemm_ladder.study.cli.__main__ import make_parser
from gemm_ladder.study.released.copies import MANIFEST, read_files

OWN_RULES = ("workflow/rules/beta_cost.smk", "workflow/rules/layouts.smk")
OWN_SECTION = "report/templates/sections/beta_cost.md.j2"
HEADER = "kernels/include/gemm.cuh"
MAIN_PAGE = "report/templates/ANALYSIS.md.j2"


@pytest.fixture
def study(tmp_path, monkeypatch):
    study = unpack(tmp_path / "my study")
    monkeypatch.chdir(study.root)
    return study


@pytest.fixture
def upgrade(capsys):
    def printed():
        assert run("upgrade") == 0
        return capsys.readouterr().out

    return printed


def run(*words):
    arguments = make_parser().parse_args(words)
    return arguments.main(arguments)


def edit(name, old=None, new="// mine\n"):
    """Without `old`, adds to the end."""
    text = Path(name).read_text()
    assert old is None or old in text
    Path(name).write_text(text + new if old is None else text.replace(old, new))
    return Path(name).read_bytes()


def without_backups(study):
    found = contents(study.root)
    return {name: found[name] for name in found if not name.startswith(("backups", ".snakemake"))}


def backup(study):
    (folder,) = (study.root / "backups").iterdir()
    return contents(folder)


def says_to_upgrade(study):
    (line,) = filter(None, snakemake(study, "--quiet", "host", fails=True).splitlines())
    return "gemm-ladder upgrade" in line


def test_until_then_snakemake_says_to_upgrade_and_the_rest_works(study, fake_card):
    assert says_to_upgrade(study)
    assert run("new", "later") == 0
    for kernel in ("later", "launched", "my_pipelined", "auto"):
        assert run("try", kernel, "40x30x20") == 0


@pytest.mark.parametrize("line_end", [b"\n", b"\r\n"])
def test_unedited_copies_become_todays_and_the_users_files_stay(study, upgrade, line_end):
    for name, content in read_files(study.root).items():
        Path(name).write_bytes(content.replace(b"\n", line_end))
    before = contents(study.root)
    assert "edited" not in upgrade()
    after, ours = without_backups(study), read_files(REPOSITORY.root)

    users = {name for name in before if name.startswith(("config/", "results/", ".gitignore"))}
    users |= {*OWN_RULES, OWN_SECTION, *(n for n in before if Path(n).stem in OWN_KERNELS)}
    assert {name: after[name] for name in users} == {name: before[name] for name in users}
    assert backup(study) == {k: v for k, v in before.items() if k != ".gitignore"}
    copies = {n for n in ours if Path(n).stem not in (*OWN_KERNELS, "released_hashes", "layouts")}
    assert {name for name in copies if after.get(name) != ours[name]} == set()
    # Beyond those, only what the user's copies of two rungs include and are launched by.
    left = after.keys() - users - ours.keys() - {MANIFEST}
    assert "kernels/pipelined.py" in left
    assert {name for name in left if not name.endswith(".cuh")} == {"kernels/pipelined.py"}
    assert not (study.kernels / "split").exists()


def test_a_second_call_changes_nothing(study, upgrade):
    edit("kernels/naive.cu")
    edit("kernels/include/gemm.cuh")
    edit("docs/api.md")
    upgrade()
    once = contents(study.root)
    upgrade()
    assert contents(study.root) == once


@pytest.mark.parametrize("last_write", ["backups", ".smk", MANIFEST])
def test_an_interrupted_call_is_finished_by_the_next(study, upgrade, last_write, monkeypatch):
    edit("kernels/split/guard.cuh")
    whole = Study(shutil.copytree(study.root, study.root.with_name("whole")))
    replace = Path.replace

    def interrupt(partial, path):
        if last_write in str(path) and ("backups" in path.parts) == (last_write == "backups"):
            raise KeyboardInterrupt
        return replace(partial, path)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", interrupt)
        with pytest.raises(KeyboardInterrupt):
            upgrade()
    assert says_to_upgrade(study)
    assert "guard.cuh" in upgrade()
    monkeypatch.chdir(whole.root)
    upgrade()
    assert without_backups(study) == without_backups(whole)


def test_an_edited_kernel_stays_whole_and_stands_once(study, upgrade):
    edited = {name: edit(name) for name in ("kernels/naive.cu", "kernels/split/guard.cuh")}
    edited["kernels/cublas.py"] = edit("kernels/cublas.py", new="MINE = 1\n")
    for suffix in ("cu", "yaml"):
        Path(f"kernels/tiled16.{suffix}").unlink()
    before, said = load_kernels(study), upgrade()
    after = load_kernels(study)
    for name, content in edited.items():
        assert name in said
        assert Path(name).read_bytes() == content
    for name in ("naive", "tensor_split", "cublas"):
        assert list(study.kernels.rglob(f"{name}.yaml")) == [study.kernels / f"{name}.yaml"]
        assert after[name].code_hash == before[name].code_hash
    assert "tiled16" not in after


def test_edits_to_rules_and_templates_stay_where_they_fit_and_the_study_runs(study, upgrade):
    edit("Snakefile", new="\nrule note:\n    output: touch('note')\n")
    edit(MAIN_PAGE, "How fast can a GPU", "How very fast can a GPU")
    edit("report/templates/sections/50_error.md.j2", "{% if cards %}", "Mine.\n{% if cards %}")
    profile = edit("workflow/profiles/slurm/profile.yaml", "# slurm_account", "slurm_account")
    rule, page = "workflow/rules/common.smk", "report/templates/tuning.md.j2"
    unfit = {rule: edit(rule, "import os", "import os, re"), page: edit(page, new="{{ gone }}\n")}
    said = upgrade()
    assert all(name in said for name in ("Snakefile", MAIN_PAGE, "profile.yaml", *unfit))
    assert unfit.items() <= backup(study).items()
    assert Path("workflow/profiles/slurm/profile.yaml").read_bytes() == profile
    snakemake(study, "note", "all", "--config", "measure=never")
    assert Path("note").exists()
    analysis = Path("report/ANALYSIS.md").read_text()
    assert "How very fast" in analysis and "Mine." in analysis  # a section that we have dropped


def test_a_study_that_init_lays_out_now_upgrades_to_a_later_version(tmp_path, monkeypatch):
    study, later = Study(tmp_path / "study"), tmp_path / "later"
    gemm_ladder("init", study.root, cwd=tmp_path)
    monkeypatch.chdir(later_version(later))
    edit("workflow/rules/tune.smk", new="# Later.\n")
    edit(HEADER, new="constexpr int later_constant = 1;\n")
    Path("kernels/fp32").rename("kernels/sgemm")
    Path("docs/api.md").unlink()
    Path("docs/notes.md").write_text("Ours.\n")
    monkeypatch.chdir(study.root)
    Path("docs/notes.md").write_text("Mine.\n")
    naive, header = edit("kernels/fp32/naive.cu"), edit(HEADER)

    monkeypatch.setenv("PYTHONPATH", str(later / "scripts"), prepend=os.pathsep)
    assert "gemm-ladder upgrade" in snakemake(study, "--dry-run", fails=True, warm=False)
    said = gemm_ladder("upgrade", study.root, cwd=tmp_path)
    assert all(name in said for name in ("docs/notes.md", "kernels/fp32/naive.cu"))
    snakemake(study, "--dry-run", warm=False)
    expected = {k: v for k, v in read_files(later).items() if Path(k).stem != "naive"} | {
        "docs/notes.md": b"Mine.\n",
        "kernels/fp32/naive.cu": naive,
        HEADER: header,
        "kernels/fp32/naive.yaml": (later / "kernels/sgemm/naive.yaml").read_bytes(),
    }
    found, table = read_files(study.root), "kernels/released_hashes.csv"
    assert set(found.pop(table).split()) >= set(expected.pop(table).split())
    assert {k: v for k, v in found.items() if k in expected or "gemm.cuh" not in k} == expected
    kernels = load_kernels(study)
    assert "later_constant" in kernels["coalesced"].sources["gemm.cuh"]
    assert kernels["naive"].sources["gemm.cuh"] == header.decode()


def test_a_folder_that_is_no_study_or_the_checkout_is_left_alone(tmp_path):
    assert "no study" in gemm_ladder("upgrade", cwd=tmp_path, fails=True)
    assert "nowhere" in gemm_ladder("upgrade", "nowhere", cwd=tmp_path, fails=True)
    assert "git" in gemm_ladder("upgrade", cwd=REPOSITORY.root, fails=True)
