"""The article: its excerpts and headline, whose card leads, and a class's worth of cards."""

import csv
import re
import shutil
from urllib.parse import parse_qs, unquote

import pytest
from reports import Report, passages
from rows import RUN, timing
from studies import REPOSITORY, add_kernel, copy_study

from gemm_ladder.core.describe.kernels import load_kernels
from gemm_ladder.study.experiments.inputs import FamilyTiming, OperandsTiming
from gemm_ladder.study.experiments.limits import SustainedTiming
from gemm_ladder.study.experiments.programs import ProgramTiming
from gemm_ladder.study.experiments.sizes import ThinTiming
from gemm_ladder.study.experiments.training import MODES, ProgramStep
from gemm_ladder.study.report import contents
from gemm_ladder.study.report.analysis.explanations import excerpt_of
from gemm_ladder.study.report.figures import speed
from gemm_ladder.study.report.pages.templates import prose, tflops
from gemm_ladder.study.report.results import read_results
from gemm_ladder.study.report.style import house_style, look_of
from gemm_ladder.study.results.publish import publish
from gemm_ladder.study.results.rows import Timing
from gemm_ladder.study.results.staged import StagedRows

OUR_RUNGS = [kernel for kernel in load_kernels(REPOSITORY).values() if kernel.description.rung]


@pytest.fixture
def ladder(study):
    add_kernel(study, "low", 1)
    add_kernel(study, "high", 2)
    return study


def add_own(study, name, more=""):
    add_kernel(study, name)
    path = study.kernels / f"{name}.yaml"
    path.write_text(path.read_text().replace("rung: 1\n", more))


def store(study, gpu, model=Timing, size=4096, minute=0, run=RUN, more=None, **gflops):
    hashes = {name: kernel.code_hash for name, kernel in load_kernels(study).items()}
    rows = []
    for name, rate in gflops.items():
        known = {"code_hash": hashes.get(name, "theirs"), "run_id": run.run_id}
        row = timing(name, size, minute, "ok" if rate else "wrong", rate or 1, **known)
        rows.append(model(**row.model_dump() | (more or {})))
    publish(study.results / gpu, [StagedRows(runs=[run], rows=rows)])


@pytest.mark.parametrize("kernel", OUR_RUNGS, ids=lambda kernel: kernel.name)
def test_each_of_our_rungs_has_a_story_and_a_few_lines_of_its_source(kernel):
    lines = excerpt_of(kernel).splitlines()
    assert kernel.description.story and 0 < len(lines) <= 12, "mend `excerpt` in its .yaml"
    source = "".join(kernel.sources.values())
    assert all(line.strip() in source for line in lines if not line.startswith("// "))


def test_an_excerpt_follows_the_source_and_is_left_out_once_it_cannot(ladder):
    def edited(old, new):
        add_kernel(ladder, "high", 2, edit=lambda source: source.replace(old, new))
        return Report(ladder).section("rungs").split("### ")[2]

    assert "\nfloat acc = -0.0f;\n" in edited("acc = 0.0f", "acc = -0.0f")
    assert "```cuda" not in edited("acc +=", "acc = acc +")


def test_a_story_is_text_but_for_its_code():
    assert prose("<b> `a<b>*`\n [x](y) `") == r"\<b\> `a<b>*` \[x\](y) \`"
    assert "<" not in prose("``<b>`` `` <i>` ```").replace(r"\<", "")


@pytest.mark.parametrize(
    ("gflops", "text"),
    [(0.05, "0.0000500"), (504, "0.504"), (9996, "10.0"), (209_385, "209"), (1_234_567, "1,230")],
)
def test_a_rate_has_three_digits(gflops, text):
    assert tflops(gflops) == text


def store_programs(study, gpu, tf32=3, **gains):
    stamp = timing().model_dump(include={"status", "run_id", "code_hash", "measured_at"})
    rows = [
        ProgramStep(program=name, mode=mode, seconds=1, vs_baseline=gain, peak_bytes=1, **stamp)
        for name, ours in gains.items()
        for mode, gain in zip(MODES, (1, ours, tf32), strict=True)
    ]
    publish(study.results / gpu, [StagedRows(rows=rows)])


def store_shapes(study, dtype, **gains):
    for name, gain in gains.items():
        shape = {"name": name, "batch": 1, "layout": "nt", "dtype": dtype, "baseline_seconds": 1}
        store(study, "l4", ProgramTiming, more=shape, auto=20_000 * gain)


def headline_rows(study):
    """By the figure that each row of the headline gives: the row, and what its link opens."""
    table = Report(study).section("findings").partition("## Findings")[0]
    found = {}
    for line in re.findall(r"^\|.*\]\(.*", table, re.MULTILINE):
        figure, path, query = re.search(r"\[([\d.]+) .\]\(([^?)]+)\??(.*?)\)", line).groups()
        if query:
            stored = csv.DictReader(
                (study.root / "report" / unquote(path)).read_text().splitlines()
            )
            (row,) = (r for r in stored if all(r[k] in v for k, v in parse_qs(query).items()))
            found[figure] = line, f"{float(row['vs_baseline']):.2f}"
        else:
            found[figure] = line, Report(study).page(path.removesuffix(".md"))
    return found


def test_the_headline_has_a_few_rows_and_each_link_opens_its_figure(ladder):
    with (ladder.kernels / "high.yaml").open("a") as description:
        description.write("tensor_products: 3\nauto: true\n")
    store(ladder, "l4", low=21_000, high=60_000, auto=60_000)
    assert passages(Report(ladder).section("findings"), "Not measured", "whole programs")
    store_programs(ladder, "l4", tf32=2.5, vit=4.5, knn=0.5)
    store_shapes(ladder, "float32", wide=4, thin=1)
    rows = headline_rows(ladder)
    assert list(rows) == ["1.50", "0.60", "2.00", "3.00", "1.05", "0.50"]
    for figure, (line, opened) in rows.items():
        assert passages(opened, figure) and ("loss" in line) == (float(figure) < 1)
    assert passages(rows["0.60"][0], "1.50 / 2.50", "TF32")
    text = Report(ladder).section("findings")
    assert "figures/programs.svg" in text and "Not measured" not in text


def test_the_headline_says_where_tf32_wins_and_what_is_left_without_the_best_program(ladder):
    store(ladder, "l4", low=1000, high=60_000)
    store_programs(ladder, "l4", tf32=2, vit=16, knn=1, bert=2, lora=8)
    report = Report(ladder)
    said = "faster on `knn`. Without our best case, `vit`, we have [1.26"
    assert said in report.section("findings")
    assert passages(report.page("programs"), "Without `vit`", "1.26")


@pytest.mark.parametrize(
    ("model", "more"),
    [
        (Timing, {}),
        (ThinTiming, {}),
        (SustainedTiming, {}),
        (OperandsTiming, {"operands": "heat"}),
        (FamilyTiming, {"family": "wide"}),
    ],
)
def test_the_worst_loss_is_found_in_any_experiment(ladder, model, more):
    store(ladder, "l4", low=1000, high=60_000)
    store(ladder, "l4", OperandsTiming, more={"operands": "normal"}, high=1000)  # only a control
    store(ladder, "l4", model, size=64, more=more, high=10_000)
    line, opened = headline_rows(ladder)["0.50"]
    assert opened == "0.50" and passages(line, "worst of 2", 64, "a loss", *more.values())


def test_the_programs_shapes_in_half_types_show_with_their_median_and_worst(ladder):
    store(ladder, "l4", low=1000, high=60_000)
    store_shapes(ladder, "bfloat16", a=0.8, b=1.1, c=4)
    store_shapes(ladder, "float16", a=1.3, b=0.7, c=1.2)
    report = Report(ladder)
    assert passages(report.section("findings"), "1.10", "bfloat16", "1.20", "0.70", "name=b")
    for text in (report.page("program_shapes"), report.page("bf16")):
        assert passages(text, "bfloat16", "1.10", "0.80", "name=a")
        assert passages(text, "float16", "1.20", "0.70", "name=b")


def test_a_card_yields_only_to_a_sibling_that_ran_the_programs_on_the_same_day(ladder):
    def lead_after(gpu, minute):
        store(ladder, gpu, minute=minute, run=facts(gpu), low=1000, high=9000)
        lead = Report(ladder)["headline"].card.gpu
        shutil.rmtree(ladder.results / gpu)
        return lead

    def facts(gpu):
        hopper = RUN.card.model_copy(update={"compute_capability": "9.0"})
        return RUN if gpu == "rtx3090" else RUN.model_copy(update={"card": hopper})

    store(ladder, "h100", run=facts("h100"), low=1000, high=9000)
    store_programs(ladder, "h100", vit=2)
    assert lead_after("h200", 30) == "h100"
    for gpu, minute in (("rtx3090", 30), ("h200@lab", 30), ("h200", 2 * 24 * 60)):
        assert lead_after(gpu, minute) == gpu
    store_programs(ladder, "h200", vit=3)
    assert lead_after("h200", 30) == "h100"


def test_of_our_results_every_table_is_linked_and_the_article_is_short(ladder):
    report = Report(ladder, read_results(REPOSITORY))
    linked = set(re.findall(r"\]\(\.\./(.*?\.csv)\)", report.page("timings")))
    stored = REPOSITORY.results.glob("h[12]00/**/*.csv")
    assert linked == {str(path.relative_to(REPOSITORY.root)) for path in stored}
    assert report.page().count("\n") < 490


@pytest.mark.parametrize("rows", ["none", "few", "ours"])
def test_every_link_between_the_pages_finds_its_heading_whatever_was_measured(ladder, rows):
    if rows == "few":
        store(ladder, "l4", low=1000, high=None)
    report = Report(ladder, read_results(REPOSITORY) if rows == "ours" else None)
    pages = {name: report.page(name[:-3]) for name in contents.pages(ladder)}
    anchors = {
        (name, re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-"))
        for name, text in pages.items()
        for heading in ("", *re.findall(r"^#+ (.+)", text, re.MULTILINE))
    }
    links = {
        (target or name, anchor)
        for name, text in pages.items()
        for target, anchor in re.findall(r"\]\((\w+\.md|(?=#))#?([\w-]*)\)", text)
    }
    assert links - anchors == set()
    assert {target for target, _ in links} == set(pages)


def test_the_card_measured_last_leads_if_a_rung_has_a_time_on_it(ladder):
    add_own(ladder, "mine")
    store(ladder, "h100", low=1000, high=9000)
    store(ladder, "t4", minute=1, low=100, high=None)
    store(ladder, "l4", minute=2, mine=500)
    report = Report(ladder)
    assert report["headline"].card.gpu == "t4"
    assert [each.lead.card.gpu for each in report["explanations"]] == ["t4", "h100", "l4"]
    assert passages(report.section("rungs"), "H100 SXM", "`high`", "9.00")
    store(ladder, "h100", minute=3, low=1000)
    assert Report(ladder)["headline"].card.gpu == "h100"


def test_cards_of_one_model_are_pooled_without_their_unsound_rows(ladder):
    for minute, rate in enumerate((1000, 4000, 2000, 2500)):
        store(ladder, f"t4@{minute}", minute=minute, low=rate)
    store(ladder, "t4@busy", run=RUN.model_copy(update={"card_in_use": True}), low=10)
    store(ladder, "t4@old", more={"code_hash": "older"}, low=20)
    store(ladder, "t4@0", high=9000)
    store(ladder, "t4@3", high=None)
    report = Report(ladder)
    assert [card.card.gpu for card in report["cards"]] == ["t4@3"]
    table = report.section("across")
    assert passages(table, "T4 (3)", "4 cards") and "T4 (2)" not in table
    assert passages(table, "`low`", "2.50", "2.25", "1.00 to 4.00")
    assert passages(table, "`high`", "9.00 to 9.00 on 1")
    assert len(report["table"]("timings")) == 8  # a user's section still gets every card


def test_peoples_kernels_are_ranked_in_one_table_and_none_of_theirs_is_stale(ladder):
    add_own(ladder, "mine")
    store(ladder, "t4@me", minute=9, low=1000, high=5000, mine=3000)
    store(ladder, "t4@ann", fast=8000)
    store(ladder, "t4@bob", more={"code_hash": "bobs"}, mine=500)
    store(ladder, "t4@cy", fast=None)
    store(ladder, "t4@di", size=512, fast=9000)
    report = Report(ladder)
    assert [(e.place, e.card.label, e.beats, e.is_from_elsewhere) for e in report["ranking"]] == [
        (1, "ann", "high", True),
        (2, "me", "low", False),
        (3, "bob", "", True),
        (None, "cy", "", True),
        (None, "di", "", True),
    ]
    assert passages(report.section("own_kernels"), "T4 (cy)", "wrong")
    assert "stale" not in report.page() and report.page().count("mine.cu") == 1


def test_neither_a_figure_nor_the_article_grows_with_the_number_of_cards(ladder):
    def sizes(gpus):
        for gpu in gpus:
            store(ladder, gpu, low=1000, high=3000)
        report = Report(ladder)
        plots = (speed.plot_ladder, speed.plot_speed_by_size)
        with house_style():
            figures = [plot(report.results, look_of(report.results)) for plot in plots]
        lines = [report.page(name).count("\n") for name in ("ANALYSIS", "timings", "hardware")]
        return [tuple(figure.get_size_inches()) for figure in figures], lines

    two = sizes(["t4@a", "t4@b"])
    assert sizes(f"t4@{number}" for number in range(6)) == two
    assert sizes(["l4", "a100", "h100"])[0] == two[0]


def test_a_run_of_a_few_kernels_does_not_take_the_lead(ladder):
    store(ladder, "h100", low=1000, high=9000)
    store(ladder, "t4", minute=1, low=100)
    assert passages(Report(ladder).section("findings"), "These are for", "H100 SXM")
    add_kernel(ladder, "hopper", 3)
    with (ladder.kernels / "hopper.yaml").open("a") as description:
        description.write('min_compute_capability: "9.0"\n')
    store(ladder, "h100", hopper=20_000)
    store(ladder, "t4", minute=2, high=None)  # it has now tried all that it can run
    assert passages(Report(ladder).section("findings"), "These are for", "T4")


def test_of_two_rungs_on_tensor_cores_the_faster_is_the_finding_and_owns_up_to_its_error(ladder):
    for rung, name in ((3, "older"), (4, "newer")):
        add_kernel(ladder, name, rung)
        with (ladder.kernels / f"{name}.yaml").open("a") as description:
            description.write("tensor_products: 3\n")
    store(ladder, "h100", low=1000, high=9000, older=60_000, newer=80_000)
    errors = {"family": "sparse", "rel_error": 3e-7, "baseline_rel_error": 1e-7}
    store(ladder, "h100", FamilyTiming, more=errors, newer=60_000)
    report = Report(ladder)
    findings, page = report.section("findings"), report.page("tensor")
    (finding,) = passages(findings, "Tensor cores can")
    assert passages(finding, "`newer`", "4.00") and "not pay" not in finding
    assert passages(findings, "`newer`", "error bound", "`sparse`", "3.00", "3.0e-07 / 1.0e-07")
    assert passages(page, "`newer`, 3 GEMMs", "`older`, 3 GEMMs")


def test_throttled_rows_are_counted_in_every_table_and_marked_in_the_headline(ladder):
    held = {"throttled_share": 1, "throttle_reasons": "power_cap"}
    store(ladder, "l4", low=1000)
    store(ladder, "l4", more=held, high=60_000)
    store(ladder, "l4", SustainedTiming, more=held, high=50_000)
    report = Report(ladder)
    assert "| L4 | 3 | 3 | 2 |" in report.page("timings")
    assert passages(report.section("findings"), "in bursts", "3.00", "throttled")


def test_hard_input_that_auto_gave_to_a_rung_shows_on_its_page_and_in_the_headline(ladder):
    with (ladder.kernels / "high.yaml").open("a") as description:
        description.write("tensor_products: 3\nauto: true\n")
    store(ladder, "h100", low=1000, high=60_000, auto=60_000)
    store(ladder, "h100", FamilyTiming, more={"family": "wide", "choice": "high big"}, auto=14_000)
    report = Report(ladder)
    assert passages(report.section("findings"), "`wide`", "0.70", "a loss")
    assert passages(report.page("tensor"), "`wide`", "0.70", "high big")


@pytest.mark.parametrize("stage", ["timings", "quick", None])
def test_a_row_links_to_its_log_whichever_target_wrote_it_or_to_none(ladder, stage):
    store(ladder, "l4", low=1000)
    log = f"results/l4/runs/{RUN.run_id}/low.{stage}.log"
    (ladder.root / log).write_text("passed")
    links = re.findall(r"\[log\]\(\.\./(.*?)\)", Report(ladder).page("timings"))
    assert links == ([log] if stage else [])


def test_each_kernel_has_a_colour_of_its_own_and_keeps_it_when_others_join(tmp_path):
    study = copy_study(tmp_path, "kernels")

    def colours():
        return look_of(read_results(study)).colours

    ours = colours()
    add_own(study, "mine")
    add_kernel(study, "a_rung_of_mine", 1)
    with_mine = colours()
    store(study, "t4@ann", **{f"theirs{number}": 1000 for number in range(40)})
    with_a_class = colours()
    assert ours.items() < with_mine.items() < with_a_class.items()
    assert len(set(with_a_class.values())) == len(with_a_class)
