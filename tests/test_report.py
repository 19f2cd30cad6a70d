"""The report's findings, names and numbers follow the data."""

import re
import subprocess
import sys

import pytest
from fake_pictures import FIGURES
from reports import Report, passages, render_report
from rows import RUN, timing
from studies import add_kernel

from gemm_ladder.core.describe.kernels import load_kernels
from gemm_ladder.core.errors import StudyError
from gemm_ladder.study.experiments.inputs import FamilyTiming
from gemm_ladder.study.report import contents
from gemm_ladder.study.results.publish import publish
from gemm_ladder.study.results.rows import Ceiling
from gemm_ladder.study.results.staged import StagedRows


@pytest.fixture
def report(study):
    for rung, name in enumerate(["first", "second", "third"], start=1):
        add_kernel(study, name, rung)

    def render(page="ANALYSIS.md", figures=False):
        render_report(study, draws=[FIGURES] * figures)
        return (study.report / page).read_text()

    return render


def store(study, gpu="rtx3090", size=4096, run=RUN, **gflops):
    kernels = load_kernels(study)
    rows = [
        timing(name, size, gflops=rate, code_hash=kernels[name].code_hash, run_id=run.run_id)
        for name, rate in gflops.items()
    ]
    publish(study.results / gpu, [StagedRows(runs=[run], rows=rows)])


@pytest.mark.parametrize(
    ("third", "best", "step", "unhelpful"),
    [
        (15_000, ("`third`", "15.0", "75.0%"), ("`second`", "`third`", "5.00"), {}),
        (3_100, ("`third`", "3.10", "15.5%"), ("`first`", "`second`", "3.00"), {"third": "level"}),
        (2_000, ("`second`", "3.00", "15.0%"), ("`first`", "3.00"), {"third": "slower"}),
        (20_400, ("`third`", "102.0%", "level"), ("`third`", "6.80"), {}),
    ],
)
def test_the_findings_change_with_the_data(study, report, third, best, step, unhelpful):
    store(study, first=1000, second=3000, third=third, cublas=20_000)
    found = Report(study)
    assert passages(found.section("findings"), *best)
    assert passages(found.section("findings"), *step, *unhelpful, *unhelpful.values())


def test_no_headline_hides_that_the_top_rung_uses_tensor_cores(study, report):
    with (study.kernels / "third.yaml").open("a") as description:
        description.write("tensor_products: 3\n")
    store(study, first=1000, second=18_000, third=60_000, cublas=20_000)
    hard = timing("third", 4096, gflops=12_000, rel_error=2e-7).model_dump()
    rows = [
        FamilyTiming(**hard | {"vs_baseline": ratio}, family=name, baseline_rel_error=error)
        for name, ratio, error in [("easy", 3, 1e-7), ("hard", 0.6, 3e-7)]
    ]
    publish(study.results / "rtx3090", [StagedRows(rows=rows)])
    report(figures=True)
    found = Report(study)
    findings, section = found.section("findings"), found.page("tensor")
    assert passages(findings, "`third`", "3.00", "Tensor cores")
    assert passages(findings, "`second`", "90.0%")
    assert passages(section, "`hard`", "0.60", "2.0e-07 (3.0e-07)")
    assert passages(findings, "`easy`", "2.00") and passages(findings, "`hard`", "0.60")
    assert "<!-- 60.0 (300% *) -->" in (study.root / "report/figures/ladder.svg").read_text()
    assert passages(found.page("tensor"), "RTX 3090", 71, 35.6, 0.66)


def test_an_inexact_kernel_is_never_shown_without_its_error(study, report):
    (study.kernels / "rough.yaml").write_text(
        "title: x\nidea: x\ninexact: yes\nlauncher: cublas.py"
    )
    store(study, first=1000)
    row = timing("rough", 4096, gflops=90_000, rel_error=3e-4)
    publish(study.results / "rtx3090", [StagedRows(rows=[row])])
    text = report(figures=True)
    assert passages(text, "90.0", "450.0%", "inexact", "3.0e-04")
    assert Report(study)["lead_card"].headline.best.kernel == "first"
    drawn = {
        path.stem for path in study.root.glob("report/figures/*") if "rough" in path.read_text()
    }
    assert drawn == {"speed_and_error"}


def test_a_gain_across_an_untimed_rung_says_what_it_is_over(study, report):
    store(study, first=1000, third=3000)
    assert passages(report("kernels.md"), "`third`", "3.00", "`first`")


def test_a_baseline_that_ran_slower_beside_the_best_rung_is_not_hidden(study, report):
    store(study, third=60_000, cublas=20_000)
    assert "another speed" not in Report(study).section("findings")
    publish(
        study.results / "rtx3090", [StagedRows(rows=[timing("cublas", 4096, 1, gflops=21_000)])]
    )
    findings = Report(study).section("findings")
    assert passages(findings, "`third`", "3.00") and passages(findings, "`third`", "2.86")


def test_two_folders_of_one_model_are_told_apart(study, report):
    store(study, "mine", first=1000)
    store(study, "yours", first=2000)
    assert passages(Report(study).section("across"), "RTX 3090 (mine)", "RTX 3090 (yours)")


def test_a_labelled_card_has_its_models_datasheet(study, report):
    store(study, "rtx3090@lab", first=2000)
    hardware = report("hardware.md")
    assert "| SMs | 82 | 82 |" in hardware.partition("### RTX 3090 (lab)")[2]
    assert hardware.count("| Ampere | 8.6 | 82 ") == hardware.count("| 350 | yes |") == 1


@pytest.mark.parametrize(
    "fault", ["{{ absent }}", "{{ 1 / 0 }}", "{% if %}", "{{ 'a' | percent }}"]
)
def test_a_fault_in_a_template_is_named_with_its_line(study, report, fault):
    (study.templates / "sections" / "32_rungs.md.j2").write_text(f"fine\n{fault}")
    with pytest.raises(StudyError, match=r"^report/templates/sections/32_rungs.md.j2, line 2: "):
        report()


def test_published_figures_are_marked_and_their_ratios_computed(study, report):
    text = report(figures=True)
    found = Report(study)
    assert found["cards"] == [] and not re.search(r"\d%", found.section("findings"))
    assert passages(text, "`coalesced`", "*1.99 (8.5%)*", "*0.671 (11.4%)*")
    for page in (text, found.page("kernels")):
        heads = passages(page, "Published", "RTX 3090", "\u2020")
        assert len(heads) == len(passages(page, "\u2020", "RTX A6000")) > 0


def test_a_row_is_stale_once_its_kernel_changes_and_from_elsewhere_once_it_goes(study, report):
    store(study, first=1000, second=3000, third=6000)
    assert not passages(Report(study).section("across"), "stale")
    add_kernel(study, "second", 2, extra="#define CHANGED\n")
    for path in study.kernels.glob("third.*"):
        path.unlink()
    report(figures=True)
    ladder = Report(study).section("across")
    assert passages(ladder, "first.cu", "1.00") and not passages(ladder, "`first`", "stale")
    assert passages(ladder, "second.cu", "3.00", "stale")
    for page in (report(), report("timings.md")):
        assert passages(page, "`third`", "6.00", "from elsewhere") and "third.cu" not in page
        assert not passages(page, "`third`", "stale")


def test_cards_with_other_sizes_or_only_failures_are_shown_as_they_are(study, report):
    store(study, "h100", first=1000)
    store(study, "t4", size=1000, first=500)
    failed = timing("first", status="crashed", detail="why")
    publish(study.results / "l4", [StagedRows(runs=[RUN], rows=[failed])])
    report(figures=True)
    found = Report(study)
    headlines = {card.card.gpu: card.headline for card in found["cards"]}
    assert {gpu: c.shape.m for gpu, c in headlines.items()} == {"h100": 4096, "l4": 128, "t4": 1000}
    assert found["lead_card"].card.gpu == "h100" and headlines["l4"].best is None
    assert passages(found.section("findings"), "H100 SXM", 4096)
    assert passages(found.section("across"), "H100 SXM at 4096", "T4 at 1000", "L4 at 128")
    assert passages(found.section("across"), "`first`", "5.0%", "2.5%", "crashed")
    assert passages(found.page("timings"), "L4", "`first`", 128, "crashed", "why")


def test_users_text_stays_text(study, report):
    card = RUN.card.model_copy(update={"name": "<b>My|card</b> $\\x$ [a](b)"})
    store(study, "mine", run=RUN.model_copy(update={"card": card}), first=1000)
    escaped = r"\<b\>My\|card\</b\> \$\\x\$ \[a\](b)"
    for page in ("ANALYSIS.md", "hardware.md", "timings.md"):
        text = report(page, figures=page == "ANALYSIS.md")
        assert escaped in text
        assert "<b>" not in text


def test_the_hardware_page_sets_datasheet_driver_and_ceiling_side_by_side(study, report):
    stamp = timing().model_dump(include={"status", "run_id", "code_hash", "measured_at"})
    ceiling = Ceiling(ceiling="dram", value=842.5, unit="GB/s", **stamp)
    publish(study.results / "rtx3090", [StagedRows(runs=[RUN], rows=[ceiling])])
    assert passages(report("hardware.md"), "DRAM", "936 | 936 | 842", "stale", "90.0%")


def test_sections_stand_by_their_numbers_and_an_empty_one_leaves_no_trace(study, report):
    store(study, first=1000)
    page, sections = study.root / "report" / "ANALYSIS.md", study.templates / "sections"
    report()
    before = page.read_text()
    (sections / "absent.md.j2").write_text("\n{% if table('absent') %}## Absent{% endif %}\n\n")
    report()
    assert page.read_text() == before
    for name in ("mine", "9_early", "100_late"):
        (sections / f"{name}.md.j2").write_text(f"## {name}", "utf-8-sig")
    report()
    titles = re.findall(r"\n\n## (.+)", page.read_text())
    ours = re.findall(r"\n\n## (.+)", before)
    last = len(re.findall(r"^## ", Report(study).section("coverage"), re.MULTILINE))
    assert titles == ["9_early", *ours[:-last], "mine", *ours[-last:], "100_late"]


def test_a_section_reads_any_table_of_every_card(study, report):
    store(study, "t4", first=1000)
    store(study, "l4", first=2000)
    (study.results / "t4" / "fans.csv").write_text("\nnote;rpm\n<b>;1200\n")
    (study.results / "l4" / "fans.csv").write_text("note,rpm\nquiet,\n")
    (study.templates / "sections" / "fans.md.j2").write_text(
        "{% for row in table('fans') %}{{ row.card }} {{ row.note }} {{ row.rpm | figure }}; "
        "{% endfor %}{{ table('timings') | sum('gflops') }}"
    )
    assert "L4 quiet \u2013; T4 \\<b\\> 1,200; 3000.0" in report()
    (study.results / "l4" / "fans.csv").write_text("note,rpm\na,b,c\n")
    with pytest.raises(StudyError, match=r"^results/l4/fans.csv, line 2"):
        report()


def test_the_analysis_needs_no_library_that_draws():
    analyses = [
        f"gemm_ladder.study.report.analysis.{path.stem}"
        for path in (contents.HERE / "analysis").glob("*.py")
    ]
    program = (
        "import pkgutil, sys, gemm_ladder.study.report.analysis.charts\n"
        f"list(map(pkgutil.resolve_name, {analyses}))\n"
        "sys.exit('matplotlib' in sys.modules)"
    )
    assert analyses and subprocess.run([sys.executable, "-c", program]).returncode == 0
