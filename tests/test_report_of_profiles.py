"""The report's diagnoses and imported data follow what is stored."""

from pathlib import Path

from exports import HEALTHY, gemm_ladder, raw_page
from reports import Report, passages
from rows import RUN, START
from studies import add_kernel

from gemm_ladder.core.describe.kernels import load_kernels
from gemm_ladder.study.diagnose import metrics as m
from gemm_ladder.study.diagnose.findings import Kind
from gemm_ladder.study.report.pages.templates import escape
from gemm_ladder.study.results.publish import publish
from gemm_ladder.study.results.rows import Counter
from gemm_ladder.study.results.staged import StagedRows


def profile(study, gpu, counters):
    call = {"kernel": "mine", "m": 512, "n": 512, "k": 512, "launch": 0, "launch_name": "mine"}
    stamp = {"status": "ok", "run_id": RUN.run_id, "measured_at": START}
    stamp["code_hash"] = load_kernels(study)["mine"].code_hash
    rows = [Counter(**call, **stamp, metric=name, value=x) for name, x in counters.items()]
    publish(study.results / gpu, [StagedRows(runs=[RUN], rows=rows)])


def test_without_profiles_or_imports_their_sections_are_absent(study):
    report = Report(study)
    assert report.section("imported").strip() == ""
    assert "##" not in report.page("diagnoses") + report.page("counters")


def test_a_users_kernel_is_diagnosed_on_every_card(study):
    add_kernel(study, "mine")
    profile(study, "rtx3090", HEALTHY)
    profile(study, "t4", HEALTHY | {m.LOCAL_SECTORS: 40e6, m.L1: 95})
    report = Report(study)
    faults = {p.card.gpu: p.longest.diagnosis.faults for p in report["diagnosed_profiles"]}
    assert faults["rtx3090"] == [] and [fault.kind for fault in faults["t4"]] == [Kind.SPILLS]
    healthy, spoiled = report.page("diagnoses").split("T4")
    assert (summary := escape(faults["t4"][0].summary)) in spoiled and summary not in healthy


def test_imported_data_is_marked_stays_text_and_changes_no_other_section(study):
    before = Report(study).page()
    Path("old.csv").write_text("kernel,size,gflops,seconds\nnaive,4096,99999.5,1\n<b>|x,128,2,\n")
    Path("ncu.csv").write_text(raw_page(("<i>k", HEALTHY | {m.LOAD_SECTORS: 96e6})))
    gemm_ladder("import", "old.csv", "ncu.csv", "--gpu", "rtx3090")
    report = Report(study)
    section = report.section("imported").strip()
    assert report.page().replace(f"\n{section}\n", "") == before
    assert passages(section, "RTX 3090", "imported") and passages(section, 4096, "99,999.5")
    profiled, rates = sorted(report["imported_cards"][0].files, key=lambda file: file.rates)
    assert passages(section, "naive", 4096, escape(rates.warnings[0]))
    (fault,) = profiled.profiled[0].longest.diagnosis.faults
    assert fault.kind == Kind.UNCOALESCED and escape(fault.summary) in section
    assert r"\<b\>\|x" in section and "<i>" not in section
