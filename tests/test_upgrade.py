"""`gemm-ladder upgrade`, on a study of each release."""

import re
import shutil
from pathlib import Path

import pytest
from release import OWN_KERNELS, VERSIONS, gemm_ladder, unpack
from studies import REPOSITORY, contents, copy_study, snakemake

from gemm_ladder import load_results
from gemm_ladder.__main__ import make_parser
from gemm_ladder.core.describe.kernels import load_kernels
from gemm_ladder.core.folders import Study

OWN_FILES = ("workflow/rules/beta_cost.smk", "report/templates/sections/beta_cost.md.j2")
EDITED = {"0.1.0": (), "0.2.0": ("config/gpus/rtx3090.yaml", "sections/15_primer.md.j2")}
MAIN_PAGE = "report/templates/ANALYSIS.md.j2"


@pytest.fixture(params=VERSIONS)
def version(request):
    return request.param


@pytest.fixture
def study(version, tmp_path, monkeypatch):
    study = unpack(version, tmp_path / "my study")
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


def edit(name, old=None, new="constexpr int my_edit = 1;\n"):
    """Of the file whose path ends so. Without `old`, adds to the end."""
    path = min(Path().rglob(name), key=lambda path: len(path.parts))
    text = path.read_text()
    assert old is None or old in text
    path.write_text(text + new if old is None else text.replace(old, new))
    return {str(path): path.read_bytes()}


def without_backups(study):
    found = contents(study.root)
    return {k: v for k, v in found.items() if not k.startswith(("backups", "build", ".snakemake"))}


def backup(study):
    (folder,) = (study.root / "backups").iterdir()
    return contents(folder)


def says_to_upgrade(study):
    (line,) = filter(None, snakemake(study, "--quiet", "host", fails=True).splitlines())
    return "gemm-ladder upgrade" in line


def test_until_then_snakemake_says_to_upgrade(study):
    assert says_to_upgrade(study)


@pytest.mark.parametrize("line_end", [b"\n", b"\r\n"])
def test_unedited_copies_go_and_the_owners_files_stay(version, study, upgrade, line_end):
    for name, content in contents(study.root).items():
        if not name.startswith("results/"):
            Path(name).write_bytes(content.replace(b"\n", line_end))
    before = contents(study.root)
    upgrade()
    after = without_backups(study)
    assert backup(study) == {k: v for k, v in before.items() if k != ".gitignore"}

    owners = {name for name in before if name.endswith((*OWN_FILES, *EDITED[version]))}
    owners |= {name for name in before if Path(name).stem in OWN_KERNELS[version]}
    assert {name: after[name] for name in owners} == {name: before[name] for name in owners}
    folders = ("kernels", "docs", "report", "workflow/rules", "config/gpus")
    left = {name for name in after.keys() - owners if name.startswith(folders)}
    # Beyond those, only what the owner's copies of two rungs include and are launched by.
    needed = r"kernels/(pipeline|include/).*" if version == "0.1.0" else "kernels/include/.*"
    left = {name for name in left if not re.fullmatch(rf"{needed}|.*\.gitkeep", name)}
    assert left == {"workflow/rules/layouts.smk"}


def test_a_rule_and_a_table_with_a_name_of_ours_are_renamed_wherever_they_are_used(study, upgrade):
    rule, section = Path("workflow/rules/layouts.smk"), study.templates / "sections/mine.md.j2"
    section.write_text("{{ table('layouts') | length }} layouts")
    text = rule.read_text()
    assert "Your table layouts is now my_layouts" in upgrade()
    assert rule.read_text() == text.replace("layouts", "my_layouts")
    assert section.read_text() == "{{ table('my_layouts') | length }} layouts"
    assert not list(study.results.glob("*/builtin_*"))


def test_a_renamed_setting_keeps_its_value(study, upgrade):
    text = re.sub(r"\n\w+s?_sizes: .*256.*", "\ncourse_sizes: [77]", study.config_file.read_text())
    study.config_file.write_text(text)
    upgrade()
    assert study.config_file.read_text() == text.replace("course_sizes", "basics_sizes") != text


@pytest.mark.parametrize("version", ["0.1.0"])
def test_a_launcher_with_private_imports_is_named(study, upgrade):
    assert "kernels/launched.py imports private names" in upgrade()


def test_a_second_call_changes_nothing(study, upgrade):
    for name in ("naive.cu", "gemm.cuh", "docs/api.md"):
        edit(name)
    upgrade()
    once = contents(study.root)
    assert "up to date" in upgrade()
    assert contents(study.root) == once


@pytest.mark.parametrize("version", ["0.1.0"])
@pytest.mark.parametrize("last_write", ["backups", "tuning.csv", "layouts.smk"])
def test_an_interrupted_call_is_finished_by_the_next(study, upgrade, last_write, monkeypatch):
    edit("guard.cuh")
    whole = Study(shutil.copytree(study.root, study.root.with_name("whole")))
    replace = Path.replace

    def interrupt(partial, path):
        is_meant = ("backups" in path.parts) == (last_write == "backups")
        if last_write in str(path) and is_meant and path.is_relative_to(study.root):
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


def test_an_edited_kernel_stays_whole_in_place_of_ours(study, upgrade):
    edited = edit("naive.cu") | edit("guard.cuh") | edit("cublas.py", new="MINE = 1\n")
    before, said = load_kernels(study), upgrade()
    after = load_kernels(study)
    assert all(name in said for name in edited)
    assert edited.items() <= contents(study.root).items()
    for name in ("naive", "tensor_split", "cublas"):
        assert after[name].code_hash == before[name].code_hash
    assert after["warptile"].description_path.is_relative_to(REPOSITORY.kernels)


def test_rows_that_were_measured_with_an_edited_header_keep_their_code(study, upgrade):
    edit("gemm.cuh")
    before = load_kernels(study)["warptile"].code_hash
    upgrade()
    assert load_kernels(study)["warptile"].code_hash == before


def test_edits_to_rules_and_templates_stay_where_they_fit_and_the_study_runs(study, upgrade):
    edit("Snakefile", new="\nrule note:\n    output: touch('note')\n")
    edit(MAIN_PAGE, "\n# ", "\n# My title: ")
    profile = edit("slurm/profile.yaml", "# slurm_account", "slurm_account")
    unfit = edit("common.smk", "import os", "import os, re")
    unfit |= edit("templates/tuning.md.j2", new="{{ gone }}\n")
    (study.templates / "sections/90_coverage.md.j2").unlink()
    said = upgrade()
    assert all(name in said for name in ("Snakefile", MAIN_PAGE, *unfit))
    assert unfit.items() <= backup(study).items()
    assert profile.items() <= contents(study.root).items()
    assert (study.templates / "sections/90_coverage.md.j2").read_text() == ""
    snakemake(study, "note", "all", "--config", "measure=never")
    assert Path("note").exists()
    assert "# My title: " in Path("report/ANALYSIS.md").read_text()


def test_in_a_checkout_only_the_results_are_carried_over(tmp_path, monkeypatch, upgrade):
    old = unpack("0.1.0", tmp_path / "old")
    (root := tmp_path / "checkout").mkdir()
    checkout = copy_study(root, "kernels/fp32/naive.cu", "kernels/fp32/naive.yaml")
    shutil.copytree(old.results / "h100", checkout.results / "h100")
    monkeypatch.chdir(root)
    before = contents(root)
    assert load_results().query("kernel == 'naive'")["stale"].all()
    upgrade()
    assert not load_results().query("kernel == 'naive'")["stale"].any()
    changed = dict(without_backups(checkout).items() ^ before.items())
    assert {name.partition("/")[0] for name in changed} == {"results"}


def test_a_folder_that_is_no_study_is_left_alone(tmp_path):
    assert "no study" in gemm_ladder("upgrade", cwd=tmp_path, fails=True)
    assert "nowhere" in gemm_ladder("upgrade", "nowhere", cwd=tmp_path, fails=True)
