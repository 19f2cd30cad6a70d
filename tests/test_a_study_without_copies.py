"""What `init` lays out, and how its owner extends it."""

import re
import shlex
from pathlib import Path
from urllib.parse import unquote

import pandas as pd
import pytest
from fake_pictures import PICTURES
from release import gemm_ladder
from reports import Report
from studies import REPOSITORY, RTX3090, contents, snakemake

import gemm_ladder as package
from gemm_ladder.__main__ import make_parser
from gemm_ladder.core.describe.kernels import load_kernels
from gemm_ladder.core.errors import StudyError
from gemm_ladder.core.folders import Study
from gemm_ladder.study.report.contents import figures

PAGE = (REPOSITORY.root / "docs" / "own_rule.md").read_text()
FILES = dict(re.findall(r"Save this as `(.+)`:\n\n```\w+\n((?:.*\n)+?)```", PAGE))


def run(*words):
    arguments = make_parser().parse_args(words)
    assert arguments.main(arguments) == 0


@pytest.fixture
def study(tmp_path, monkeypatch):
    run("init", str(tmp_path / "my study"))
    monkeypatch.chdir(tmp_path / "my study")
    return Study(Path.cwd())


def test_it_has_the_checkouts_top_level_and_none_of_our_sources(study):
    folders = {"config", "workflow", "kernels", "scripts", "results", "report"}
    assert {path.name for path in study.root.iterdir()} >= {"Snakefile", *folders}
    files = contents(study.root)
    assert not [name for name in files if name.endswith((".smk", ".cu", ".cuh", ".j2", ".md"))]
    assert f"gemm-ladder=={package.__version__}\n".encode() in files["environment.yml"]


@pytest.mark.parametrize("name", ["warptile", "pipelined", "bf16_wgmma", "cublas", "triton_fp32"])
def test_an_ejected_kernel_is_the_same_code_from_the_studys_own_files(study, name):
    before = load_kernels(study)[name]
    run("eject", name)
    after = load_kernels(study)[name]
    assert after.code_hash == before.code_hash
    assert (after.source_path or after.launcher_path).is_relative_to(study.kernels)


def test_eject_overwrites_no_edit(study):
    run("eject", "naive")
    source = study.kernels / "fp32/naive.cu"
    source.write_text(edited := source.read_text() + "constexpr int edited = 1;\n")
    run("eject", "Naive.cu")
    assert source.read_text() == edited
    assert package.load_results().query("kernel == 'naive'")["stale"].all()


@pytest.mark.parametrize(
    ("name", "file"),
    [
        ("15_primer", "report/templates/sections/15_primer.md.j2"),
        ("report/templates/ANALYSIS.md.j2", "report/templates/ANALYSIS.md.j2"),
        ("rtx3090", "config/gpus/rtx3090.yaml"),
    ],
)
def test_a_template_or_a_card_is_ejected_alone(study, name, file):
    before = contents(study.root)
    run("eject", name)
    assert contents(study.root) == before | {file: (REPOSITORY.root / file).read_bytes()}


@pytest.mark.parametrize("name", ["warptlie", "", "../../README.md"])
def test_eject_refuses_a_name_that_is_not_ours(study, name):
    before = contents(study.root)
    with pytest.raises(StudyError, match="Unknown kernel, template or card"):
        run("eject", name)
    assert contents(study.root) == before


def test_eject_needs_a_study(tmp_path):
    assert "gemm-ladder init" in gemm_ladder("eject", "naive", cwd=tmp_path, fails=True)


def test_upgrade_changes_nothing_in_it(study):
    run("eject", "naive")
    Path("workflow/rules/common.smk").write_text("PAGES = rules.render_report.output\n")
    before = contents(study.root)
    run("upgrade")
    assert contents(study.root) == before


def test_a_script_with_a_plot_function_for_another_purpose_is_not_run(study):
    (study.scripts / "other.py").write_text("raise SystemExit\ndef plot_speed(frame, path): ...\n")
    (study.scripts / "mine.py").write_text("def plot_mine(\n    results, look\n): ...\n")
    assert figures(study).keys() - figures(REPOSITORY).keys() == {"figures/mine.svg"}


def test_findings_that_return_nothing_are_named(study):
    (study.scripts / "mine.py").write_text("def findings(results): ...\n")
    with pytest.raises(StudyError, match=r"findings in scripts/mine\.py must return a dict"):
        Report(study)


def test_the_manuals_rule_script_and_section_run_by_the_rules_name_and_all_links_lead(study):
    for path, text in FILES.items():
        Path(path).write_text(text)
    run("eject", "15_primer")
    (study.templates / "sections/15_primer.md.j2").write_text("## My primer\n")
    words = shlex.split(re.search(r"```sh\n\./run snakemake (.+)\n```", PAGE)[1])
    snakemake(study, *words, card=RTX3090, draws=PICTURES, cores=2)

    assert list(pd.read_csv("results/rtx3090/beta_cost.csv")["kernel"]) == ["naive"]
    assert not Path("results/rtx3090/counters.csv").exists()  # the rest of the main job
    analysis = Path("report/ANALYSIS.md").read_text()
    assert "## My primer" in analysis and "at most 1.00 \u00d7" in analysis
    assert "<svg" in Path("report/figures/beta_cost.svg").read_text()

    for page in Path("report").glob("*.md"):
        prose = re.sub(r"(?s)```.*?```", "", page.read_text())
        links = set(re.findall(r"[^\\]\]\((?!https:|#|\.\./results)([^)#?]+)", prose))
        assert [link for link in links if not (page.parent / unquote(link)).exists()] == []
    assert "](gemm-ladder/kernels/fp32/naive.cu)" in analysis
    web_page = Path("report/index.html").read_text()
    assert 'id="file/kernels/fp32/naive.cu"' in web_page
    assert not any(bytes(REPOSITORY.root) in each for each in contents(Path("report")).values())
