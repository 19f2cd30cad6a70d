"""The report's words follow the data."""

import re

import pytest
from rows import RUN, timing
from studies import add_kernel

import gemm_ladder.report
from gemm_ladder.describe.kernels import load_kernels
from gemm_ladder.errors import StudyError
from gemm_ladder.jobs import aggregate_results, plot_figures, render_pages
from gemm_ladder.report import contents
from gemm_ladder.results.publish import Parcel, publish
from gemm_ladder.results.rows import Ceiling, FamilyTiming


@pytest.fixture
def report(study):
    for rung, name in enumerate(["first", "second", "third"], start=1):
        add_kernel(study, name, rung)

    def render(page="ANALYSIS.md", figures=False):
        tables, folder = study.root / "tables", study.root / "report"
        tables.mkdir(exist_ok=True)
        aggregate_results.main(tables)
        render_pages.main(tables, folder, tables / "seal")
        if figures:
            plot_figures.main(tables, folder / "figures", tables / "seal")
        return " ".join((folder / page).read_text().split())

    return render


def store(study, gpu="rtx3090", size=4096, run=RUN, **gflops):
    kernels = load_kernels(study)
    rows = [
        timing(name, size, gflops=rate, code_hash=kernels[name].code_hash, run_id=run.run_id)
        for name, rate in gflops.items()
    ]
    publish(study.results / gpu, [Parcel(runs=[run], timings=rows)])


@pytest.mark.parametrize(
    ("third", "says"),
    [
        (15_000, "fastest rung is `third`, with 15,000 GFLOP/s: 75.0% of cuBLAS."),
        (
            15_000,
            "step is from `second` to `third`, 5.00 \u00d7. Every rung that was compared is",
        ),
        (
            3_100,
            "step is from `first` to `second`, 3.00 \u00d7. `third` is level with `second`.",
        ),
        (2_000, "`third` is slower than `second`."),
        (2_000, "fastest rung is `second`"),
        (20_400, "102.0% of cuBLAS, which is level with it."),
    ],
)
def test_the_findings_change_with_the_data(study, report, third, says):
    store(study, first=1000, second=3000, third=third, cublas=20_000)
    assert says in report()


def test_no_headline_hides_that_the_top_rung_uses_tensor_cores(study, report):
    with (study.kernels / "third.yaml").open("a") as description:
        description.write("tensor_products: 3\n")
    store(study, first=1000, second=18_000, third=60_000, cublas=20_000)
    hard = timing("third", 4096, gflops=12_000, rel_error=2e-7).model_dump()
    rows = [
        FamilyTiming(**hard | {"vs_baseline": ratio}, family=name, baseline_rel_error=error)
        for name, ratio, error in [("easy", 3, 1e-7), ("hard", 0.6, 3e-7)]
    ]
    publish(study.results / "rtx3090", [Parcel(input_families=rows)])
    text = report(figures=True)
    assert "It uses tensor cores, which the FP32 baseline does not, and" in text
    assert "in plain FP32, the fastest is `second`, at 90.0% of cuBLAS." in text
    assert "nothing to gain, on the RTX 4090, RTX 3090 and RTX 4050 Laptop." in text
    assert "`hard` takes 1.50 \u00d7 the time of `second` on normal input." in text
    assert "Of 2 families of input, 1 can make it slower than cuBLAS." in text
    assert "On `easy` its error is up to 2.00 \u00d7" in text and "On `hard`" not in text
    assert "<!-- 300% * -->" in (study.root / "report/figures/ladder.svg").read_text()
    assert (
        "| RTX 3090 | 71 | 35.6 | 0.66 \u00d7 | none |"
        in (study.root / "report/tensor.md").read_text()
    )


def test_an_inexact_kernel_is_never_shown_without_its_error(study, report):
    (study.kernels / "rough.yaml").write_text(
        "title: x\nidea: x\ninexact: yes\nlauncher: cublas.py"
    )
    store(study, first=1000)
    row = timing("rough", 4096, gflops=90_000, rel_error=3e-4)
    publish(study.results / "rtx3090", [Parcel(timings=[row])])
    text = report(figures=True)
    assert "90,000 (450.0%), **inexact: error 3.0e-04**" in text
    assert "fastest rung is `first`" in text
    drawn = {
        path.stem for path in study.root.glob("report/figures/*") if "rough" in path.read_text()
    }
    assert drawn == {"speed_and_error"}


def test_a_gain_across_an_untimed_rung_says_what_it_is_over(study, report):
    store(study, first=1000, third=3000)
    assert "| `third` | 3.00 \u00d7 over `first` |" in report("experiments.md")


def test_a_baseline_that_ran_slower_beside_the_best_rung_is_not_hidden(study, report):
    store(study, third=60_000, cublas=20_000)
    assert "timed alone" not in report()
    publish(study.results / "rtx3090", [Parcel(timings=[timing("cublas", 4096, 1, gflops=21_000)])])
    assert "against cuBLAS timed alone it is 285.7%" in report()


def test_two_folders_of_one_model_are_told_apart(study, report):
    store(study, "mine", first=1000)
    store(study, "yours", first=2000)
    assert "RTX 3090 (mine) at 4096 | NVIDIA GeForce RTX 3090 (yours) at 4096" in report()


def test_a_labelled_card_stands_apart_and_has_its_models_datasheet(study, report):
    store(study, "rtx3090@lab", first=2000)
    hardware = report("hardware.md")
    assert "| SMs | 82 | 82 |" in hardware.partition("### RTX 3090 (lab)")[2]
    assert hardware.count("| Ampere | 8.6 | 82 ") == hardware.count("| 350 | yes |") == 1
    store(study, "rtx3090", first=1000)
    assert "| RTX 3090 at 4096 | RTX 3090 (lab) at 4096 |" in report()


@pytest.mark.parametrize(
    "fault", ["{{ absent }}", "{{ 1 / 0 }}", "{% if %}", "{{ 'a' | percent }}"]
)
def test_a_fault_in_a_template_is_named_with_its_line(study, report, fault):
    (study.templates / "sections" / "30_gains.md.j2").write_text(f"fine\n{fault}")
    with pytest.raises(StudyError, match=r"^report/templates/sections/30_gains.md.j2, line 2: "):
        report()


def test_published_figures_are_marked_and_their_ratios_computed(study, report):
    text = report(figures=True)
    assert "No card has been timed yet" in text
    assert "| `coalesced` | *1,986 (8.5%)* | *671 (11.4%)* |" in text
    for page in (text, (study.root / "report/experiments.md").read_text()):
        tables = page.count('*Published, not ours:* "RTX 3090" \u2020')
        assert tables == page.count("gives its card as an RTX A6000") > 0


def test_a_row_is_stale_once_its_kernel_changes_or_goes(study, report):
    store(study, first=1000, second=3000, third=6000)
    assert "stale |" not in report()
    add_kernel(study, "second", 2, extra="// changed")
    for path in study.kernels.glob("third.*"):
        path.unlink()
    text = report(figures=True)
    assert "first.cu) | 1,000 (5.0%) |" in text
    assert "second.cu) | 3,000 (15.0%) stale |" in text
    assert "| `third` | 6,000 (30.0%) stale |" in text


def test_cards_with_other_sizes_or_only_failures_are_shown_as_they_are(study, report):
    store(study, "h100", first=1000)
    store(study, "t4", size=1000, first=500)
    failed = timing("first", status="crashed", detail="why")
    publish(study.results / "l4", [Parcel(runs=[RUN], timings=[failed])])
    text = report(figures=True)
    assert "| H100 SXM at 4096 | L4 at 128 | T4 at 1000 |" in text
    assert "On the H100 SXM at 4096 the fastest rung" in text
    assert (
        "|---| | L4 at 128 | \u2013 | \u2013 | No rung has a time at 128. | | T4 at 1000 |" in text
    )
    assert "| L4 | `first` | 128 | crashed | why |" in text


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
    publish(study.results / "rtx3090", [Parcel(runs=[RUN], ceilings=[ceiling])])
    assert "| DRAM bandwidth, GB/s | 936 | 936 | 842 stale | 90.0% |" in report("hardware.md")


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
    assert titles[:2] + titles[-4:] == [
        *("9_early", "Findings", "mine", "What is on record", "Method and limits", "100_late")
    ]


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


def test_a_new_module_brings_its_findings_and_figures(study, report, tmp_path, monkeypatch):
    (tmp_path / "newcomer.py").write_text(
        "from gemm_ladder.report.style import panels\n"
        "def findings(record): return {'rung_count': len(record.rungs)}\n"
        "def plot_blank(record, look): return panels([], 1)[0]\n"
    )
    monkeypatch.setattr(contents, "__file__", str(tmp_path / "contents.py"))
    monkeypatch.setattr(gemm_ladder.report, "__path__", [str(tmp_path)])
    for path in study.templates.rglob("*.j2"):
        path.write_text("{{ rung_count }} rungs")
    assert report(figures=True) == "3 rungs"
    assert [path.name for path in study.root.glob("report/figures/*")] == ["blank.svg"]
