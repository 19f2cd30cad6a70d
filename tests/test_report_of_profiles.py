"""The report's diagnoses and imported data follow what is stored."""

from pathlib import Path

from exports import HEALTHY, gemm_ladder, raw_page
from rows import RUN, START
from studies import add_kernel

from gemm_ladder.describe.kernels import load_kernels
from gemm_ladder.diagnose import metrics as m
from gemm_ladder.jobs import aggregate_results, render_pages
from gemm_ladder.results.publish import Parcel, publish
from gemm_ladder.results.rows import Counter


def render(study):
    tables, folder = study.root / "tables", study.root / "report"
    tables.mkdir(exist_ok=True)
    aggregate_results.main(tables)
    render_pages.main(tables, folder, tables / "seal")
    return (folder / "ANALYSIS.md").read_text(), (folder / "diagnoses.md").read_text()


def profile(study, gpu, counters):
    call = {"kernel": "mine", "m": 512, "n": 512, "k": 512, "launch": 0, "launch_name": "mine"}
    stamp = {"status": "ok", "run_id": RUN.run_id, "measured_at": START}
    stamp["code_hash"] = load_kernels(study)["mine"].code_hash
    rows = [Counter(**call, **stamp, metric=name, value=x) for name, x in counters.items()]
    publish(study.results / gpu, [Parcel(runs=[RUN], counters=rows)])


def test_without_profiles_or_imports_their_sections_are_absent(study):
    analysis, diagnoses = render(study)
    assert "What the counters show" not in analysis and "mported" not in analysis
    assert "No kernel has been profiled" in diagnoses


def test_a_users_kernel_is_diagnosed_on_every_card(study):
    add_kernel(study, "mine")
    profile(study, "rtx3090", HEALTHY)
    profile(study, "t4", HEALTHY | {m.LOCAL_SECTORS: 40e6, m.L1: 95})
    healthy, spoiled = render(study)[1].split("**T4**")
    assert "**Fault.**" not in healthy and "**Fault.** Registers spill" in spoiled


def test_imported_data_is_marked_stays_text_and_changes_no_other_section(study):
    before, _ = render(study)
    Path("old.csv").write_text("kernel,size,gflops,seconds\nnaive,4096,99999.5,1\n<b>|x,128,2,\n")
    Path("ncu.csv").write_text(raw_page(("<i>k", HEALTHY | {m.LOAD_SECTORS: 96e6})))
    gemm_ladder("import", "old.csv", "ncu.csv", "--gpu", "rtx3090")
    start, section = render(study)[0].split("\n## Imported data\n")
    assert start == before[: len(start)] and "99,999.5" not in start
    assert "### RTX 3090 (imported)" in section and "| 4096 | 99,999.5 |" in section
    assert "**Warning:** naive at 4096: the rate is" in section
    assert "Global loads are uncoalesced" in section
    assert r"\<b\>\|x" in section and "<i>" not in section
