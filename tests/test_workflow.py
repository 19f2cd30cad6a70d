"""The real Snakemake command, with a fake for the card."""

import json
import os
import re
import shutil
import signal
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

import pandas as pd
import psutil
import pytest
from fake_pictures import FIGURES, PICTURES
from studies import (
    RTX3090,
    add_kernel,
    command,
    contents,
    copy_study,
    environment,
    snakemake,
    statuses,
)

from gemm_ladder import load_results
from gemm_ladder.core.folders import Study
from gemm_ladder.study.jobs.summarise_run import paragraphs
from gemm_ladder.study.plan.plan import make_plan
from gemm_ladder.study.plan.stages import stages
from gemm_ladder.study.results.staged import StagedRows

CONFIG = ("--config", "gpu=3090", "sizes=64,128x64x48", "profile_size=64")
QUICK = ("--config", "sizes=64", "profile=false")
PUBLISHED = "build/rtx3090/published"  # a target that leaves out the report
VARIANTS_AND_EXPERIMENTS = """
variants:
  narrow: {compute_capability: "8.6", parameters: {tile_n: 4}}
  for_another_card: {compute_capability: "9.0", parameters: {tile_n: 2}}
experiments: [sustained, input_families]
"""


def jobs(output):
    log = Path(re.search(r"Complete log\(s\): (.+)", output)[1]).read_text()
    return sorted(re.findall(r"Finished jobid: \d+ \(Rule: (\w+)\)", log))


def summary(study):
    """What `all` would end with. A test that needs no report saves seconds by this."""
    staged = study.root.glob("build/*/*/*.json")
    return "\n".join(paragraphs([StagedRows.read(path) for path in staged]))


@pytest.fixture(scope="module")
def first_run(tmp_path_factory):
    study = copy_study(tmp_path_factory.mktemp("first run"))
    add_kernel(study, "slow", rung=1)
    add_kernel(study, "fast", rung=4)
    return study, snakemake(study, "--resources", "gpu=2", *CONFIG, card=RTX3090, cores=4)


@pytest.fixture
def measured(first_run, tmp_path):
    """A copy of the study after its first run, with build/ and dates."""
    return Study(shutil.copytree(first_run[0].root, tmp_path / "copy"))


def test_several_jobs_can_be_asked_for_by_their_files(study):
    names = [f"kernel_{number}" for number in range(8)]
    for name in names:
        add_kernel(study, name)
    files = [f"build/rtx3090/compiled/{name}.json" for name in names]
    planned = snakemake(study, *files, "--dry-run", "--config", "gpu=3090")
    assert re.search(r"compile_kernel +8", planned)


@pytest.mark.xdist_group("first run")
class TestAfterAFirstRun:
    def test_every_kernel_is_timed_profiled_and_reported(self, first_run):
        study, output = first_run
        rows = load_results(study.root).set_index(["kernel", "m"])
        assert len(rows) == 6
        assert rows.loc["fast", 128][["gpu", "n", "k", "status"]].tolist() == [
            "rtx3090",
            64,
            48,
            "ok",
        ]
        assert rows.loc["fast", 128][["gflops", "vs_baseline"]].tolist() == [4000, 0.2]
        assert rows.loc["cublas", 64]["vs_baseline"] == 1
        counters = pd.read_csv(study.results / "rtx3090" / "counters.csv").query("m == 64")
        assert dict(counters[["kernel", "value"]].to_numpy()) == dict.fromkeys(
            ["cublas", "fast", "slow"], 1_234_567
        )
        assert "4.00 (20.0%)" in (study.root / "report" / "ANALYSIS.md").read_text()
        assert re.search(r"fast +128x64x48 +4,000 +20.0% +\S+ +2 ok", output)
        assert "The report is in report/ANALYSIS.md." in output

    def test_each_row_leads_to_its_run_and_its_log(self, first_run):
        study, _ = first_run
        (run_id,) = set(load_results(study.root)["run_id"])
        folder = study.results / "rtx3090" / "runs" / run_id
        assert json.loads((folder / "run.json").read_text())["card"]["name"] == RTX3090
        assert "passed: Inf and NaN" in (folder / "fast.timings.log").read_text()
        assert not any(bytes(study.root) in data for data in contents(study.results).values())

    def test_each_kernel_gets_a_line_and_the_bookkeeping_goes_to_the_log(self, first_run):
        _, output = first_run
        lines = re.findall(r"(\d+) to go +(\w+) +([\d,]+) GFLOP/s", output)
        assert sorted(line[1:] for line in lines) == [
            *(("cublas", "20,000"), ("fast", "4,000"), ("slow", "1,000"))
        ]
        assert int(lines[0][0]) > int(lines[1][0]) > int(lines[2][0])
        assert "jobid" not in output
        assert jobs(output).count("time_kernel") == 3

    def test_gpu_jobs_do_not_overlap_whatever_the_cores_and_resources(self, first_run):
        assert (first_run[0].root / "card.lock").exists()
        assert not (first_run[0].root / "overlapped").exists()

    def test_a_second_run_redoes_only_what_changed(self, measured):
        snakemake(measured, "--dry-run", *QUICK, card=RTX3090)  # must not count as a change
        # Forks of one server hash alike, which would hide a set in a job's parameters.
        assert jobs(snakemake(measured, *CONFIG, card=RTX3090, warm=False)) == ["all"]
        before = load_results(measured.root).set_index("kernel")["measured_at"]
        add_kernel(measured, "fast", rung=4, extra="int edited;")
        redone = jobs(snakemake(measured, PUBLISHED, *CONFIG, card=RTX3090))
        assert [job for job in redone if "kernel" in job] == [
            *("compile_kernel", "profile_kernel", "time_kernel")
        ]
        after = load_results(measured.root).set_index("kernel")["measured_at"]
        assert set(after[after != before].index) == {"fast"}

    def test_a_narrow_run_adds_its_rows_and_the_report_follows_at_once(self, measured):
        before = statuses(measured)
        shutil.rmtree(measured.root / ".snakemake")  # and with it Snakemake's memory of the sizes
        narrow = ("--config", "sizes=4x4x7", "kernels=slow", "profile=no")
        snakemake(measured, "report/timings.md", *narrow, card=RTX3090)
        assert statuses(measured) == before | {("slow", 4): "ok"}
        assert "4x4x7" in (measured.root / "report" / "timings.md").read_text()

    def test_deleting_all_output_keeps_the_results_and_the_report_comes_back(self, measured):
        results, report = contents(measured.results), contents(measured.root / "report")
        snakemake(measured, "--delete-all-output", *CONFIG, card=RTX3090)
        assert not (measured.root / "report" / "ANALYSIS.md").exists()
        output = snakemake(measured, "--config", "measure=never", "sizes=1", card=RTX3090)
        assert "Nothing was timed" in output
        assert (contents(measured.results), contents(measured.root / "report")) == (results, report)

    def test_forcing_everything_with_another_card_present_changes_nothing(self, measured):
        results, report = contents(measured.results), contents(measured.root / "report")
        output = snakemake(measured, "--forceall", *CONFIG, "kernels=fast", card="NVIDIA L40")
        assert "Nothing was timed" in output
        assert "NVIDIA L40" in output
        assert (contents(measured.results), contents(measured.root / "report")) == (results, report)

    def test_forcing_everything_on_a_busy_card_keeps_the_timings(self, measured):
        results = contents(measured.results)
        words = (PUBLISHED, "--forceall", *QUICK, "kernels=fast")
        snakemake(measured, *words, card=RTX3090, busy="1")
        assert "fast, card_busy" in summary(measured)
        assert contents(measured.results) == results

    def test_a_page_that_git_put_back_is_rendered_again(self, measured):
        report = contents(measured.root / "report")
        (measured.root / "report" / "ANALYSIS.md").write_text("an older report with a newer date")
        (measured.root / "report" / "index.html").write_text("an older web page")
        snakemake(measured, PUBLISHED, "--force", *CONFIG, card=RTX3090)  # which renders nothing
        redone = jobs(snakemake(measured, *CONFIG, card=RTX3090))
        assert "render_report" in redone and not [job for job in redone if "kernel" in job]
        assert contents(measured.root / "report") == report

    def test_a_template_that_fails_leaves_the_whole_old_report(self, measured):
        (measured.templates / "timings.md.j2").write_text("{{ no_such_name }}")
        report = contents(measured.root / "report")
        output = snakemake(measured, "--keep-going", *CONFIG, card=RTX3090, fails=True)
        assert "render_report" not in jobs(output) and "no_such_name" in output
        assert contents(measured.root / "report") == report

    def test_empty_and_cut_files_under_build_are_made_again(self, measured):
        report, build = contents(measured.root / "report"), measured.root / "build"
        for name in (
            "rendered.sha256",
            "record.sha256",
            "params/TimeJob.rtx3090.timings.slow.json",
        ):
            (build / name).write_text("")
        staged = build / "rtx3090/ceilings.json"
        staged.write_bytes(staged.read_bytes()[:100])
        (measured.root / "report/timings.md").unlink()
        assert "measure_ceilings" in jobs(snakemake(measured, *CONFIG, card=RTX3090))
        assert contents(measured.root / "report").keys() == report.keys()
        assert "| 4.00 |" in (measured.root / "report/timings.md").read_text()

    def test_the_report_forgets_a_card_whose_folder_is_gone(self, measured):
        shutil.rmtree(measured.results / "rtx3090")
        snakemake(measured, "report/ANALYSIS.md")
        assert "No card has been timed" in (measured.root / "report" / "ANALYSIS.md").read_text()

    @pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
    def test_a_figure_that_hangs_ends_with_its_job_and_leaves_the_old_report(self, measured, how):
        report = contents(measured.root / "report")
        (measured.scripts / "mine.py").write_text(
            "import os, pathlib, time\n"
            "def plot_mine(results, look):\n"
            "    pathlib.Path('hung.pid').write_text(str(os.getpid()))\n"
            "    time.sleep(100)\n"
        )
        with interruptible(measured, draws=[FIGURES]) as (run, fork):
            if how == signal.SIGKILL:
                fork.parent().kill()
            else:
                os.killpg(run.pid, how)
        assert contents(measured.root / "report") == report

    @pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
    def test_an_interrupted_run_loses_nothing_and_frees_the_card(self, measured, how):
        results = contents(measured.results)
        words = (PUBLISHED, *QUICK, "kernels=fast")
        with interruptible(measured, *words, card=RTX3090, fast="hang") as (run, worker):
            if how == signal.SIGKILL:
                worker.parent().kill()  # the job alone: its worker must notice by itself
                wait_until_gone(worker)
            os.killpg(run.pid, how)
        assert contents(measured.results) == results

        if how == signal.SIGKILL:
            snakemake(measured, "--unlock")
        snakemake(measured, PUBLISHED, "--rerun-incomplete", *QUICK, "kernels=fast", card=RTX3090)
        assert set(statuses(measured).values()) == {"ok"}


@contextmanager
def interruptible(study, *words, **fakes):
    """Gives Snakemake and the process that has hung under it. Both must end after the block."""
    run = subprocess.Popen(
        command(*words),
        cwd=study.root,
        env=environment(**fakes),
        stderr=subprocess.DEVNULL,
        start_new_session=True,
        # A shell's background job ignores Ctrl-C, and would hand that down.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    while not ((noted := study.root / "hung.pid").exists() and noted.read_text()):
        assert run.poll() is None
        time.sleep(0.05)
    hung = psutil.Process(int(noted.read_text()))
    yield run, hung
    run.wait(timeout=60)
    wait_until_gone(hung)


def wait_until_gone(process):
    deadline = time.monotonic() + 30
    try:
        while process.status() != psutil.STATUS_ZOMBIE:
            assert time.monotonic() < deadline
            time.sleep(0.05)
    except psutil.NoSuchProcess:
        pass


def test_the_run_goes_on_past_a_broken_kernel_and_without_ncu(study):
    add_kernel(study, "typo", extra="this is not C++")
    output = snakemake(study, "--config", "sizes=64", card=RTX3090, ncu=False, draws=PICTURES)
    expected = {"typo": "compile_error", "cublas": "ok"}
    assert statuses(study) == {(name, 64): status for name, status in expected.items()}
    assert "typo.cu(" in output
    assert output.count("ncu is not on the PATH") == 1
    assert not (study.results / "rtx3090" / "counters.csv").exists()


def test_a_card_with_no_file_and_no_right_to_counters_is_still_reported(study):
    words = ("report/hardware.md", "--config", "sizes=64")
    snakemake(study, *words, card="NVIDIA L40", no_counters="1")
    assert "NVreg_RestrictProfilingToAdminUsers=0" in summary(study)
    assert load_results()[["gpu", "status"]].to_numpy().tolist() == [["l40", "ok"]]
    assert "### NVIDIA L40" in Path("report/hardware.md").read_text()


def test_cold_timings_are_kept_apart(study):
    snakemake(study, PUBLISHED, *QUICK, "cold_l2=true", card=RTX3090)
    assert load_results().empty
    assert list(pd.read_csv("results/rtx3090/cold_l2.csv")["status"]) == ["ok"]


def test_variants_run_by_default_and_long_experiments_only_when_named(study, fake_card):
    add_kernel(study, "mine")
    with (study.kernels / "mine.yaml").open("a") as description:
        description.write(VARIANTS_AND_EXPERIMENTS)

    words = (*QUICK, "kernels=mine")
    output = snakemake(study, "sustained", "--dry-run", *words, card=RTX3090)
    planned = set(re.findall(r"timing (\S+) on rtx3090, for (\w+)", output))
    assert planned == {("mine", "timings"), ("mine.narrow", "variants"), ("mine", "sustained")}
    plan = make_plan(study, {})
    usual, everything = (set(stages(plan, "rtx3090", [goal], [])) for goal in ("all", "everything"))
    assert everything - usual == {
        *("sustained/mine", "input_families/mine"),
        *("bandwidth/cublas", "power/cublas", "sm_shares/cublas"),
    }

    assert (
        jobs(snakemake(study, "report/timings.md", *words, card=RTX3090)).count("time_kernel") == 2
    )
    assert statuses(study) == {("mine", 64): "ok"}
    (line,) = (
        line for line in Path("report/timings.md").read_text().splitlines() if "narrow" in line
    )
    assert "stale" not in line
    assert Path("report", re.search(r"\[log\]\((.+)\)", line)[1]).is_file()


def test_a_job_that_finds_another_card_stores_nothing(study):
    output = snakemake(study, *QUICK, card=RTX3090, opens="NVIDIA L40", fails=True)
    assert "but found the NVIDIA L40" in output
    assert "Error in rule" in output
    assert not (study.results / "rtx3090").exists()


def test_the_report_waits_for_every_card_that_is_compiled_for(study):
    add_kernel(study, "mine")
    for path in study.cards.glob("[!h]*"):
        path.unlink()
    snakemake(study, "report/hardware.md", "compile_all")
    # Cards share a column when they have the same figures.
    table = r"\| H100 SXM, H200 \|\n.*\n\| `mine` \| mine \| \d+, \d+% \|\n"
    assert re.search(table, Path("report/hardware.md").read_text())


@pytest.mark.parametrize("setting", ["sizse=1", "measure=required"])
def test_a_refused_call_prints_one_line_and_changes_nothing(study, setting):
    before = contents(study.results)
    assert re.fullmatch(r"Error: .+\.\n", snakemake(study, "--config", setting, fails=True))
    assert contents(study.results) == before


def test_ten_thousand_random_shapes_reach_their_job_in_a_file(study):
    add_kernel(study, "mine")
    with (study.kernels / "mine.yaml").open("a") as description:
        description.write("experiments: [random_shapes]\n")
    words = ("build/rtx3090/random_shapes/mine.json", "--dry-run", "--printshellcmds")
    output = snakemake(study, *words, "--config", "random_count=10000", card=RTX3090)
    (job,) = re.findall(r"study\.jobs (\S+TimeJob\S+)", output)
    assert len(json.loads(Path(job).read_text())["points"]) > 9900  # a few are drawn twice
