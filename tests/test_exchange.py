"""Results from other people's cards: export, merge, and conflicts in git."""

import csv
import gzip
import json
import re
import shutil
import subprocess
from datetime import timedelta
from pathlib import Path

import pytest
import yaml
from exports import gemm_ladder
from reports import Report
from rows import RUN, START, timing
from studies import REPOSITORY, RTX3090, add_kernel, contents, copy_study, snakemake

from gemm_ladder import load_results
from gemm_ladder.core.describe.kernels import load_kernels
from gemm_ladder.core.errors import StudyError
from gemm_ladder.study.describe.settings import load_settings
from gemm_ladder.study.jobs.profile_kernel import ProfileJob
from gemm_ladder.study.jobs.readme import headline_table
from gemm_ladder.study.jobs.time_kernel import TimeJob
from gemm_ladder.study.plan.plan import make_plan
from gemm_ladder.study.plan.stages import stages
from gemm_ladder.study.results.publish import publish
from gemm_ladder.study.results.rows import Finalist
from gemm_ladder.study.results.staged import StagedRows

CLAIMS = yaml.safe_load((REPOSITORY.root / "config/claims.yaml").read_text())
LAPTOP = "NVIDIA GeForce RTX 4050 Laptop GPU"
THEIR_RUN = RUN.model_copy(update={"started": START + timedelta(days=1)})
RECORD = f"runs/{THEIR_RUN.run_id}/run.json"


def theirs(*words, **columns):
    return timing(*words, minute=1440, run_id=THEIR_RUN.run_id, **columns)


@pytest.fixture
def send(study, tmp_path, monkeypatch):
    """Exports rows from a stranger's study, and returns the file."""

    def send(*rows, card="rtx3090"):
        other = copy_study(tmp_path / "other")
        staged = StagedRows(runs=[THEIR_RUN], rows=list(rows), logs={"naive.log": "passed"})
        publish(other.results / card, [staged])
        (other.results / card / "fans.csv").write_text("note,rpm\nquiet,-5\n")
        with monkeypatch.context() as patch:
            patch.chdir(other.root)
            gemm_ladder("export", card, file := tmp_path / "sent.json.gz")
        return file

    return send


def edit(file, change):
    content = json.loads(gzip.decompress(file.read_bytes()))
    change(content)
    file.write_bytes(gzip.compress(json.dumps(content).encode()))


def replacing(name, old, new):
    return lambda sent: sent["files"].update({name: sent["files"][name].replace(old, new)})


def rates():
    return sorted(load_results()[["gpu", "m", "gflops"]].itertuples(index=False, name=None))


def test_merging_keeps_the_rows_of_both_sides_and_a_second_time_adds_nothing(study, send, capsys):
    publish(study.results / "rtx3090", [StagedRows(runs=[RUN], rows=[timing()])])
    (study.results / "rtx3090/fans.csv").write_text("note,rpm\nloud,9\n")
    file = send(theirs(size=256, gflops=7))
    assert "timings.csv: 1 rows" in capsys.readouterr().out
    gemm_ladder("merge", file)
    assert rates() == [("rtx3090", 128, 1000), ("rtx3090", 256, 7)]
    merged = contents(study.results)
    assert merged["rtx3090/fans.csv"] == b"note,rpm\nloud,9\nquiet,-5\n"
    assert merged[f"rtx3090/runs/{THEIR_RUN.run_id}/naive.log"] == b"passed"
    gemm_ladder("merge", file)
    assert contents(study.results) == merged


@pytest.mark.parametrize("is_tuned", [False, True])
def test_results_that_would_replace_or_outdate_ours_get_a_folder_of_their_own(
    study, send, is_tuned
):
    publish(study.results / "rtx3090", [StagedRows(runs=[RUN], rows=[timing()])])
    ours, size = contents(study.results / "rtx3090"), 256 if is_tuned else 128
    row = theirs(size=size, gflops=7)
    file = send(row, *[Finalist(**row.model_dump(), won=True)] * is_tuned)
    for _ in range(2):
        gemm_ladder("merge", file)
        assert rates() == [("rtx3090", 128, 1000), (f"rtx3090@{THEIR_RUN.run_id[-6:]}", size, 7)]
    assert contents(study.results / "rtx3090") == ours


@pytest.mark.parametrize(
    ("change", "says"),
    [
        (lambda sent: sent.update(card="../kernels"), "no card's results"),
        (lambda sent: sent.update(card="published"), "no measured card"),
        (lambda sent: sent.update(format="gemm-ladder results 2"), "no card's results"),
        (lambda sent: sent["files"].update({"../t4/timings.csv": ""}), "neither a table"),
        (lambda sent: sent["files"].update({"/timings.csv": ""}), "neither a table"),
        (lambda sent: sent["files"].update({RECORD.replace("json", "py"): ""}), "neither a table"),
        (lambda sent: sent["files"].update({"a.csv": " " * 20_000_000}), "over the limit of 20 MB"),
        (lambda sent: sent["files"].update({f"{n}.csv": "" for n in range(2000)}), "2,000 files"),
        (lambda sent: sent["files"].update({"a.csv": "a," * 600}), "500 columns"),
        (lambda sent: sent["files"].pop(RECORD), "no run"),
        (replacing(RECORD, "1695", "1696"), "was edited"),
        (replacing("timings.csv", THEIR_RUN.run_id, "../.."), "is missing"),
        (replacing("timings.csv", "1000.0", "9000"), r"^rtx3090/timings.csv, line 2: gflops"),
        (replacing("timings.csv", ",128,", f",{'9' * 400},"), "over the limit"),
    ],
)
def test_a_bad_file_is_refused_and_changes_nothing(study, send, change, says):
    edit(file := send(theirs()), change)
    before = contents(study.root.parent)
    with pytest.raises(StudyError, match=says):
        gemm_ladder("merge", file)
    assert contents(study.root.parent) == before


@pytest.mark.parametrize("spoil", [lambda data: data[:-30], lambda data: b"text"])
def test_a_cut_or_foreign_file_is_named(send, spoil):
    (file := send(theirs())).write_bytes(spoil(file.read_bytes()))
    with pytest.raises(StudyError, match=r"sent\.json\.gz was not made by gemm-ladder export"):
        gemm_ladder("merge", file)


def test_a_strangers_formula_is_stored_as_text(study, send):
    edit(file := send(theirs()), replacing("fans.csv", "rpm\nquiet", "@A1\n=1+1,'=2\n-B2"))
    gemm_ladder("merge", file)
    assert (study.results / "rtx3090/fans.csv").read_text() == "note,'@A1\n'=1+1,'=2\n'-B2,-5\n"


def test_an_export_holds_no_home_path_and_overwrites_no_other_file(study, monkeypatch):
    monkeypatch.setenv("HOME", "/home/alice")
    logs = {"a.log": "-I/home/alice/include and /scratch/alice/k.cu, in /home/alice"}
    publish(study.results / "rtx3090", [StagedRows(runs=[RUN], rows=[timing()], logs=logs)])
    gemm_ladder("export", "RTX 3090", "sent")
    assert b"-I~/include and ~/k.cu, in ~" in gzip.decompress(Path("sent").read_bytes())
    with pytest.raises(StudyError, match="another kind of file"):
        gemm_ladder("export", "rtx3090", "Snakefile")
    with pytest.raises(StudyError, match="choose from rtx3090"):
        gemm_ladder("export", "t4", "sent")


def test_a_contribution_takes_over_neither_the_readme_nor_the_article(study, send):
    add_kernel(study, "naive")
    code_hash = load_kernels(study)["naive"].code_hash
    ours = [timing(size=4096, code_hash=code_hash)]
    publish(
        study.results / load_settings(study, {}).readme_card, [StagedRows(runs=[RUN], rows=ours)]
    )
    rows, lead = headline_table(study).count("\n|"), Report(study).results.shown[0].gpu
    gemm_ladder("merge", send(theirs(size=4096, code_hash=code_hash)))
    table = headline_table(study)
    assert table.count("\n|") == rows and "results/rtx3090" not in table
    assert Report(study).results.shown[0].gpu == lead


def test_a_real_cards_results_render_the_same_after_the_journey(tmp_path, monkeypatch):
    home, fresh = copy_study(tmp_path / "a", "kernels"), copy_study(tmp_path / "b", "kernels")
    for study in (home, fresh):
        (study.kernels / "cublas.py").unlink()
    shutil.copytree(REPOSITORY.results / "h100", home.results / "h100")
    for study, words in ((home, ("export", "h100")), (fresh, ("merge",))):
        monkeypatch.chdir(study.root)
        gemm_ladder(*words, tmp_path / "h100.json.gz")
    sent, received = contents(home.results), contents(fresh.results)

    def filled_cells(table):
        rows = csv.DictReader(table.decode().splitlines())
        return [{column: cell for column, cell in row.items() if cell} for row in rows]

    # A rule's table loses its empty columns, and an older one of ours gains some.
    for name in (name for name in sent if sent[name] != received[name]):
        assert name.endswith(".csv")
        assert filled_cells(sent[name]) == filled_cells(received[name])
    assert Report(home).page() == Report(fresh).page()


@pytest.mark.parametrize("style", ["merge", "diff3"])
def test_the_advice_on_a_git_conflict_keeps_the_rows_of_both_sides(study, style):
    def git(*words):
        settings = ("user.name=a", "user.email=a@example.org", f"merge.conflictStyle={style}")
        options = [word for setting in settings for word in ("-c", setting)]
        return subprocess.run(["git", *options, *words], capture_output=True).returncode

    def commit(*rows):
        publish(study.results / "t4", [StagedRows(runs=[RUN], rows=list(rows))])
        assert git("add", "results") == git("commit", "-m", "Measure") == 0

    git("init", "-b", "ours")
    commit(timing(size=1), timing(size=2))
    git("branch", "theirs")
    commit(timing(size=1, minute=1, gflops=1), timing(size=3, gflops=3))
    git("checkout", "theirs")
    commit(timing(size=2, minute=1, gflops=2), timing(size=4, gflops=4))
    assert git("merge", "ours") == 1
    with pytest.raises(StudyError, match="conflict") as refusal:
        load_results()
    gemm_ladder(*re.search(r"run gemm-ladder (.+)\.$", str(refusal.value))[1].split())
    assert rates() == [("t4", size, size) for size in (1, 2, 3, 4)]


def test_what_the_claims_need_fits_a_laptops_memory_and_a_quarter_of_an_hour(
    fake_card, monkeypatch
):
    """By the assumptions in CONTRIBUTING.md, on the jobs that the real study would have."""
    monkeypatch.setenv("FAKE_CARD", LAPTOP)
    plan = make_plan(REPOSITORY, CLAIMS)
    seconds, largest = 60, 0  # the report
    for stage in stages(plan, "rtx4050", ["power"], []):
        kind, _, name = stage.partition("/")
        problems, calls = [], 20
        if kind == "profiled":
            problems, calls = ProfileJob(plan, "rtx4050", name).problems, 50
        elif kind not in ("compiled", "ceilings"):
            problems = [problem for problem, _ in TimeJob(plan, "rtx4050", kind, name).points]
        rate = 70e9 if name == "naive" else 500e9 if name != "cublas" else 5e12
        seconds += 9 + sum(max(calls * problem.operations / rate, 2) for problem in problems)
        seconds += len(problems) * plan.settings.power_seconds * (kind == "power")
        largest = max([largest, *(problem.bytes for problem in problems)])
    assert 4 * 60 < seconds < 15 * 60
    assert 0 < 10 * largest < 6e9  # with room for the checks' wider copies


def test_two_owners_measure_and_send_and_the_four_claims_get_verdicts(study, tmp_path, monkeypatch):
    guide = (REPOSITORY.root / "CONTRIBUTING.md").read_text()
    words = re.search(r"\./run snakemake (.+) --cores all (.+)", guide).expand(r"\1 \2").split()
    owners = copy_study(tmp_path / "owners")
    for each in (study, owners):
        for rung, name in enumerate(CLAIMS["kernels"][:-1], start=1):
            add_kernel(each, name, rung)
    with (owners.kernels / "vectorized.yaml").open("a") as description:
        description.write("experiments: [power]\n")
    machines = {"rtx4050": LAPTOP, "rtx3090": RTX3090}
    for gpu, card in machines.items():
        shorter = ("--config", "profile=no") if gpu == "rtx3090" else ()
        snakemake(owners, *words, *shorter, card=card, unchecked="1", dram_percent="90")
        monkeypatch.chdir(owners.root)
        gemm_ladder("export", gpu, tmp_path / gpu)
        monkeypatch.chdir(study.root)
        gemm_ladder("merge", tmp_path / gpu)
    report = Report(study)
    verdicts = [(claim.answer, claim.is_untested) for claim in report["claims"][:4]]
    # The two fakes are equally fast, and the laptop's DRAM is always full.
    assert verdicts == [("holds" if n == 3 else "does not hold", False) for n in (1, 2, 3, 4)]
    assert {run.elapsed_seconds for runs in report["long_runs"] for run in runs} == {60}
