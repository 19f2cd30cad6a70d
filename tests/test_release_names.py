"""A user's kernel, rule and tables keep their names when a later version ships the same ones."""

import os
import re
import shutil

import pandas as pd
import pytest
from release import gemm_ladder, later_version, unpack
from studies import RTX3090, contents, snakemake

# The released study has `layouts` and `training` of its own. This one it has not.
LATER_EXPERIMENTS = """
from gemm_ladder.study.experiments.experiment import Experiment
from gemm_ladder.study.results.rows import Timing

class LaterTiming(Timing):
    table = "later"

LATER = Experiment(LaterTiming)
"""
RELEASED_RULES = (
    "all tune everything compile_all readme random_shapes host_cost input_families sustained "
    "launch_shapes cpu bandwidth sm_shares power compile_kernel time_kernel profile_kernel "
    "measure_ceilings tune_kernel publish_results aggregate_results plot_figures render_pages "
    "render_web_page"
)
THEIR_PAGE = """
{% for row in table("layouts") %}cost {{ row.cost }} {% endfor %}
{% for row in table("training") %}loss {{ row.loss }} {% endfor %}
"""


def test_a_user_may_have_a_rule_named_like_any_that_the_release_did_not_have(study):
    later = set(re.findall(r"^(\w+)(?: \(.*)?$", snakemake(study, "--list-rules"), re.MULTILINE))
    assert later >= {*RELEASED_RULES.split()}
    names = later - {*RELEASED_RULES.split()} | {"mine"}
    rules = (f"rule {name}:\n    output: touch('{name}.txt')\n" for name in names)
    (study.root / "workflow/rules/mine.smk").write_text("".join(rules))
    snakemake(study, *names)
    assert {path.stem for path in study.root.glob("*.txt")} == names


def test_a_users_kernel_takes_the_place_of_ours_with_a_notice(study):
    for suffix in ("yaml", "py"):
        shutil.copy(study.kernels / f"rivals/cublas.{suffix}", study.kernels)
    said = snakemake(study, "--list-rules")
    assert re.search(r"kernels/cublas.yaml .* kernels/rivals/cublas.yaml", said)


@pytest.fixture
def upgraded(tmp_path, monkeypatch):
    later = later_version(tmp_path / "later")
    (later / "scripts/gemm_ladder/study/experiments/zz_later.py").write_text(LATER_EXPERIMENTS)
    for suffix in ("yaml", "py"):
        shutil.copy(
            later / f"kernels/rivals/cublas.{suffix}", later / f"kernels/rivals/cublaslt.{suffix}"
        )
    monkeypatch.setenv("PYTHONPATH", str(later / "scripts"), prepend=os.pathsep)
    study = unpack(tmp_path / "study")
    assert "kernels/cublaslt.yaml" in gemm_ladder("upgrade", cwd=study.root)
    return study


def test_theirs_keep_their_names_and_rows_and_ours_stand_aside(upgraded):
    study, card = upgraded, upgraded.results / "rtx3090"
    assert list(study.kernels.rglob("cublaslt.yaml")) == [study.kernels / "cublaslt.yaml"]
    (study.templates / "theirs.md.j2").write_text(THEIR_PAGE)
    with (study.kernels / "mine.yaml").open("a") as description:
        description.write("experiments: [layouts, later]\n")
    # Our rows are already where a rule of theirs will store its own.
    rules = study.root / "workflow/rules"
    (rules / "beta_cost.smk").unlink()
    (rules / "later.smk").write_text(
        (rules / "layouts.smk").read_text().replace("layouts", "later")
    )
    shutil.copy(card / "timings.csv", card / "later.csv")
    before = contents(card)

    words = ("builtin_layouts", "training", "--config", "kernels=mine", "sizes=32", "profile=false")
    said = snakemake(study, *words, "operands_size=128", card=RTX3090, warm=False)
    assert all(f"builtin_{name}" in said for name in ("layouts", "training", "later"))

    after = contents(card)
    assert after["training.csv"] == before["training.csv"]
    assert after["builtin_later.csv"] == before["later.csv"]
    for name, rows in {"layouts": 5, "later": 1}.items():
        theirs = pd.read_csv(card / f"{name}.csv")
        assert (list(theirs["cost"]), "gflops" in theirs) == ([1] * rows, False)
    assert set(pd.read_csv(card / "builtin_layouts.csv")["m"]) == {64, 128}
    page = (study.root / "report/theirs.md").read_text()
    assert (page.count("cost 1"), re.findall(r"loss (\S+)", page)) == (5, ["0.5", "0.25"])
