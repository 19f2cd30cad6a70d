"""A user's own experiment, made as docs/own_rule.md says."""

import re
import shlex
import shutil
import sys
from datetime import timedelta
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from rows import RUN, START
from studies import REPOSITORY, RTX3090, add_kernel, contents, snakemake

from gemm_ladder import load_results
from gemm_ladder.core.errors import StudyError
from gemm_ladder.study.plan.plan import make_plan
from gemm_ladder.study.plan.stages import notice_for
from gemm_ladder.study.results.own_tables import OwnTable, check_table_name, read_own_table
from gemm_ladder.study.results.publish import publish
from gemm_ladder.study.results.staged import StagedRows

PAGE = (REPOSITORY.root / "docs" / "own_rule.md").read_text()
FILES = dict(re.findall(r"Save this as `(.+)`:\n\n```\w+\n((?:.*\n)+?)```", PAGE))
RULE = "workflow/rules/beta_cost.smk"


def test_the_walk_through_adds_an_experiment_and_its_section(study):
    add_kernel(study, "naive")
    assert len(FILES) == 3
    for path, text in FILES.items():
        (study.root / path).write_text(text)
    words = shlex.split(re.search(r"```sh\n\./run snakemake (.+)\n```", PAGE)[1])
    # The rule's job reads the Snakefile again, and must still take the card that was chosen.
    machine = {"card": f"NVIDIA L40,{RTX3090}", "in_use": "1"}
    words = ["all", *words[1:], "profile=false", "device=1", "label=lab"]
    output = snakemake(study, *words, **machine)

    (row,) = pd.read_csv(study.results / "rtx3090@lab" / "beta_cost.csv").itertuples()
    assert {row.run_id} == set(load_results()["run_id"])
    analysis = (study.root / "report" / "ANALYSIS.md").read_text()
    assert "| RTX 3090 (lab) | `naive` | 1024 | 2,147 | 1.00 \u00d7 |\n\n## " in analysis
    assert output.count("Warning: another process was using rtx3090@lab") == 1
    assert "**Another process was using the card** during 1 of its" in analysis

    def missing_on_a_free_card():
        shutil.rmtree(study.root / "build")
        stored = "build/rtx3090@lab/published"
        snakemake(study, stored, *words[1:], "measure=missing", cores=2, card=machine["card"])
        (own,) = pd.read_csv(study.results / "rtx3090@lab" / "beta_cost.csv").itertuples()
        return own.run_id, load_results()

    # The rule runs each time. The kernel is timed again only while its time is of a card in use.
    (second, timings), (third, kept) = missing_on_a_free_card(), missing_on_a_free_card()
    assert len({row.run_id, second, third}) == 3
    assert set(timings["run_id"]) == {second} and kept.equals(timings)

    results = contents(study.results)
    snakemake(study, "--delete-all-output", *words[1:], **machine)
    assert contents(study.results) == results


def test_rules_run_under_an_interpreter_whose_path_has_a_space(study, monkeypatch):
    (study.root / "my env").symlink_to(sys.prefix)
    python = study.root / "my env" / Path(sys.executable).relative_to(sys.prefix)
    monkeypatch.setattr(sys, "executable", str(python))
    note = "import sys; open({}[0], 'w').write(sys.executable)"
    (study.root / "workflow/rules/note.py").write_text(note.format("snakemake.output"))
    (study.root / RULE).write_text(
        f"rule block:\n    output: 'block'\n    run:\n        {note.format('output')}\n"
        "rule file:\n    output: 'file'\n    script: 'note.py'\n"
    )
    snakemake(study, "block", "file", warm=False)
    assert [(study.root / name).read_text() for name in ("block", "file")] == [str(python)] * 2


def test_without_a_card_that_is_said_first_and_the_skipped_rule_is_named(study):
    (study.root / RULE).write_text(FILES[RULE])
    before, _, after = snakemake(study).partition(" to go ")
    assert "Nothing will be timed, because no card was found" in before
    assert "Your rule beta_cost was skipped: it needs the card." in after


@pytest.mark.parametrize(("goal", "is_named"), [("quick", True), ("all", False), ("own/x", False)])
def test_a_target_that_leaves_a_rule_out_names_it(study, fake_card, goal, is_named):
    notice = notice_for(make_plan(study, {}), [goal], {"mine": "x"})
    assert ("Your rule mine was skipped" in notice) == is_named


def test_a_rule_that_would_share_the_card_is_refused(study):
    (study.root / RULE).write_text(FILES[RULE].replace("**ON_THE_CARD", "mem_mb=1"))
    assert "beta_cost needs `resources: **ON_THE_CARD`" in snakemake(study, fails=True)


def test_the_manual_explains_every_remark_of_the_linter_also_on_a_users_rule(study):
    (study.root / RULE).write_text(FILES[RULE])
    remarks = re.findall(r"^ +\* (.+?)\.?:$", snakemake(study, "--lint", fails=True), re.MULTILINE)
    page = (REPOSITORY.root / "docs" / "architecture.md").read_text()
    assert remarks
    assert {remark for remark in remarks if f"\n| {remark} |" not in page} == set()


def parcel(minute, *rows):
    table = OwnTable(name="mine", key=("size",))
    for columns in rows:
        table.add(columns, RUN.run_id, START + timedelta(minutes=minute), "")
    return StagedRows.model_validate_json(
        StagedRows(runs=[RUN], own_tables=[table]).model_dump_json()
    )


def test_only_a_newer_row_replaces_the_one_with_its_key(tmp_path):
    publish(tmp_path, [parcel(1, {"size": 1024, "x": "kept"}, {"size": 128, "x": "old"})])
    publish(tmp_path, [parcel(2, {"size": 128.0, "x": np.float32(-0.1), "note": "=1+1"})])
    publish(tmp_path, [parcel(0, {"size": 1024, "x": "older"})])
    found = [(row["size"], row["x"], row.get("note")) for row in read_own_table(tmp_path, "mine")]
    assert found == [("128", "-0.1", "=1+1"), ("1024", "kept", None)]
    assert ",'=1+1" in (tmp_path / "mine.csv").read_text()
    assert (tmp_path / "runs" / RUN.run_id / "run.json").exists()


@pytest.mark.parametrize(
    ("rows", "says"),
    [
        ([{"x": 1}], "lacks 'size'"),
        ([{"size": 1}, {"size": 1.0}], "agree in their key"),
        ([{"size": 1, "run_id": "x"}], "another name for its column 'run_id'"),
    ],
)
def test_a_row_that_could_not_be_stored_is_refused(rows, says):
    with pytest.raises(StudyError, match=says):
        parcel(0, *rows)


def test_a_table_made_by_hand_may_have_a_column_that_only_resembles_run_id(tmp_path):
    (tmp_path / "mine.csv").write_text("size,my_run_id\n128,7\n")
    assert read_own_table(tmp_path, "mine") == [{"size": "128", "my_run_id": "7"}]


@pytest.mark.parametrize("name", ["timings", "../x", "My table"])
def test_a_table_cannot_take_a_name_that_is_not_its_to_take(name):
    with pytest.raises(StudyError, match="needs another name"):
        check_table_name(name, ["timings"])
