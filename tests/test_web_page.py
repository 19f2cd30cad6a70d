"""report/index.html in a real browser: the committed one, and one of an invented study."""

import json
import re
import shutil
from html import escape
from urllib.parse import unquote

import pytest
from browser import Reader, chromium
from fake_pictures import WEB_PAGE
from reports import render_report
from rows import RUN, timing
from selenium.webdriver import Keys
from selenium.webdriver.support.ui import Select
from studies import REPOSITORY, add_kernel, copy_study

from gemm_ladder import load_results
from gemm_ladder.core.describe.kernels import load_kernels
from gemm_ladder.core.describe.shapes import Shape
from gemm_ladder.study.experiments.limits import PowerTiming
from gemm_ladder.study.experiments.sizes import RandomTiming
from gemm_ladder.study.results.publish import publish
from gemm_ladder.study.results.staged import StagedRows

pytestmark = pytest.mark.xdist_group("browser")

COMMITTED = REPOSITORY.root / "report" / "index.html"
HOSTILE = "\"'></script><!--<img src=x class=planted onerror=alert(1)>&amp; [a](b) {{ 1 }} 5% #"
CARD, TITLE, NOTE, GONE = (f"{kind} {HOSTILE}" for kind in ("Card", "Title", "Note", "gone"))
OWN_PAGE = """# A page

[the rate](../results/mine/timings.csv?kernel=first&m=4096), [the second](../kernels/second.cu),
[the bound](../docs/method.md#the-accuracy-contract), [gone](../kernels/gone.cu)

| Kernel | {{ card }} at 4096 | T4 at 4096 | T40 |
|---|--:|--:|--:|
| first | a | b | c |

| Card | Kernel |
|---|---|
| {{ card }} | d |
| | e |
| T4 | f |
| | g |

| Card | Kernel |
|---|---|
| {{ card }} | h |

## On the {{ card }}

| Kernel |
|---|
| i |

## Long

| Kernel | Words | Error |
|---|---|---|
{% for _ in range(99) %}
| long | {{ "wide" * 30 }} | 2.0e-07 |
{% endfor %}
"""


def render(study):
    """With a drawing of one line in place of each figure."""
    drawing = f'<svg xmlns="http://www.w3.org/2000/svg"><text>{escape(CARD)} \'</text></svg>'
    render_report(study, draws=[WEB_PAGE], otherwise=drawing)
    return study.report / "index.html"


def invented_parcel(study):
    hashes = {name: kernel.code_hash for name, kernel in load_kernels(study).items()}
    run = RUN.model_copy(update={"card": RUN.card.model_copy(update={"name": CARD})})

    def row(kernel, size, gflops, **more):
        stamp = {"run_id": run.run_id, "code_hash": hashes.get(kernel, "old"), "rel_error": 2e-7}
        return timing(kernel, size, gflops=gflops, **stamp | more)

    def window(second, watts):
        sensors = {"elapsed_seconds": second, "watts": watts, "joules": 340 * second}
        sensors |= {"burst_gflops": 700}
        return PowerTiming(**row("first", 4096, 680).model_dump() | sensors)

    timings = [
        *(row("first", 4096, 1234.56, choice=NOTE), row("first", 1024, 321), row("first", 99, 77)),
        *(row("second", 4096, 6000, code_hash="old"), row("second", 1024, 1, status="crashed")),
        *(row("auto", 4096, 19_000), row("rough", 1024, 50_000)),
        *(row("rough", 4096, 90_000, rel_error=3e-4), row("cublas", 4096, 20_000)),
        row(GONE, 4096, 9000),
        row("cublas", 4096, 70_000, dtype="bfloat16"),
    ]
    rows = [
        *timings,
        RandomTiming(**row("first", 777, 432.1).model_dump()),
        *(window(1, 301.5), window(2, 349.25), window(3, 369.25)),
    ]
    return StagedRows(runs=[run], rows=rows)


@pytest.fixture(scope="module")
def browser():
    with chromium() as started:
        yield started


@pytest.fixture(scope="module")
def invented_page(browser, tmp_path_factory):
    study = copy_study(tmp_path_factory.mktemp("web"), "docs")
    add_kernel(study, "first", 1)
    add_kernel(study, "second", 2, extra="// <script>new in the second</script>\n")
    own_page = "{% set card = " + json.dumps(CARD) + " %}\n" + OWN_PAGE
    (study.templates / "own.md.j2").write_text(own_page)
    path = study.kernels / "first.yaml"
    title = f"auto: true\ntitle: {json.dumps(TITLE)}"
    path.write_text(re.sub(r"title:.*", lambda _: title, path.read_text(), count=1))
    rough = "title: x\nidea: x\ninexact: yes\nlauncher: cublas.py"
    (study.kernels / "rough.yaml").write_text(rough)
    publish(study.results / "mine", [invented_parcel(study)])
    publish(
        study.results / "t4", [StagedRows(runs=[RUN], rows=[timing("first", 4096, gflops=500)])]
    )
    return shutil.copy(render(study), tmp_path_factory.mktemp("alone") / "index.html")


@pytest.fixture
def visit(browser):
    """Whatever a test then does, the page must log nothing and ask for nothing."""
    visited = []

    def open_page(path, **screen):
        visited.append((Reader(browser, path, **screen), path))
        return visited[0][0]

    yield open_page
    ((reader, path),) = visited
    asked_for = {url.partition("?")[0] for url in reader.requests()}
    assert (reader.console(), asked_for) == ([], {path.as_uri()})


def test_hovering_gives_the_stored_value_in_every_chart(visit, invented_page):
    reader = visit(invented_page)
    for chart, kernel, index, line in [
        ("ladder", "first", 0, "TFLOP/s: 1.23"),
        ("speed_by_size", "first", 0, "TFLOP/s: 0.321"),
        ("random_shapes", "first", 0, "M x N x K: 777"),
        ("speed_and_error", "rough", 0, "Relative error: 3e-4"),
        ("power", "first", 1, "Power, W: 349"),
    ]:
        assert line in reader.hover(chart, kernel, index=index), chart


def test_the_controls_change_the_charts(visit, invented_page):
    reader = visit(invented_page)
    assert list(reader.panels("ladder")) == [f"{CARD} at 4096", "T4 at 4096"]
    reader.pick("card", "t4")
    assert list(reader.panels("ladder")) == ["T4 at 4096"]
    assert "TFLOP/s: 0.5" in reader.hover("ladder", "first")
    assert reader.panels("power") == {}

    reader.find("#clear").click()
    reader.pick("kernel", "second")
    for chart in ("ladder", "speed_by_size"):
        assert [list(kernels) for kernels in reader.panels(chart).values()] == [["second"]]

    reader.find("#clear").click()
    reader.choose("ladder", "Size", "1024")
    assert "TFLOP/s: 0.321" in reader.hover("ladder", "first")
    reader.choose("power", "Quantity", "Power, W")
    drawn = (
        "return Chart.getChart(document.querySelector('#chart-power canvas')).data.datasets[0].data"
    )
    assert reader.run(drawn) == [{"x": 1, "y": 301.5}, {"x": 2, "y": 349.25}, {"x": 3, "y": 369.25}]


def test_stale_rows_are_marked_and_inexact_failed_and_published_ones_left_out(visit, invented_page):
    reader = visit(invented_page)
    assert reader.hover("ladder", "second")[-1].startswith("Stale")
    assert not reader.hover("ladder", "first")[-1].startswith("Stale")
    assert reader.hover("speed_and_error", "rough")[0].startswith("rough (inexact)")
    charts = [name.removeprefix("chart-") for name in reader.each("figure", "id")]
    with_rough = [c for c in charts if any("rough" in each for each in reader.panels(c).values())]
    assert with_rough == ["speed_and_error"]
    assert reader.each("[name=card]", "value") == ["mine", "t4"]
    reader.choose("ladder", "Size", "1024")
    assert [list(kernels) for kernels in reader.panels("ladder").values()] == [["first"]]


def test_users_text_stays_text(visit, invented_page):
    reader = visit(invented_page)
    assert CARD in reader.find("article").text
    assert reader.hover("ladder", GONE)[0].startswith(GONE)
    lines = reader.hover("ladder", "first")
    assert (lines[0], f"Chose: {NOTE}" in lines) == (f"first: {TITLE}", True)
    assert {CARD, GONE} <= {text.strip() for text in reader.each("#picker label", "textContent")}
    assert TITLE in reader.each("#picker label", "title")
    assert reader.each(".planted", "outerHTML") == []
    assert min(reader.each("img", "naturalWidth")) > 0


def test_a_chart_with_no_data_is_absent(visit, study):
    publish(study.results / "t4", [StagedRows(runs=[RUN], rows=[timing("cublas", 4096)])])
    reader = visit(render(study))
    assert reader.each("figure", "id") == ["chart-ladder", "chart-speed_by_size"]


def test_a_study_with_no_results_has_its_article_and_no_controls(visit, study):
    reader = visit(render(study))
    assert reader.find("article h1").text
    assert reader.each("figure, input", "outerHTML") == []


def test_the_committed_page_has_the_stored_values_in_the_figures_colours(visit):
    reader = visit(COMMITTED)
    gpu = reader.each("[name=card]", "value")[0]
    title, colours = next(iter(reader.panels("ladder").items()))
    rows = load_results(REPOSITORY.root).query("status == 'ok' and dtype == 'float32'").itertuples()
    stored = {(row.gpu, row.kernel, str(Shape(row.m, row.n, row.k))): row.gflops for row in rows}
    for kernel in list(colours)[-3:]:
        gflops = stored[gpu, kernel, title.split()[-1]]
        assert f"TFLOP/s: {gflops / 1e3:.3g}" in reader.hover("ladder", kernel)
    assert reader.each("#more-charts figure", "id") == [], "a chart has lost its figure"
    # The figure's first panel: a bar for each kernel, in the ladder's order.
    figure = (COMMITTED.parent / "figures" / "ladder.svg").read_text().partition("axes_2")[0]
    bars = re.findall(r'clip-path="[^"]+" style="fill: (#\w+)', figure)
    assert [colour.lower() for colour in colours.values()] == bars
    assert min(reader.each("img", "naturalWidth")) > 0


def test_on_a_narrow_dark_screen_each_page_fits_and_is_reached_by_its_link(visit):
    reader = visit(COMMITTED, width=360, theme="dark")
    paper, ink = (
        reader.find("body").value_of_css_property(p) for p in ("background-color", "color")
    )
    assert int(re.findall(r"\d+", paper)[0]) < 40 and int(re.findall(r"\d+", ink)[0]) > 200
    for anchor in reader.each("article:not(.attached)", "id"):
        reader.find("#contents summary").click()
        reader.find(f'nav [href="#{anchor}"]').click()
        heights = zip(
            reader.each("article", "id"), reader.each("article", "offsetHeight"), strict=True
        )
        assert [name for name, height in heights if height] == [anchor]
        assert reader.each("html", "scrollWidth") <= reader.each("html", "clientWidth")


def test_the_view_outlasts_a_link_back_and_a_reload(visit, invented_page):
    reader = visit(invented_page)

    def view():
        menu = reader.each("#chart-ladder [aria-label=Size]", "value")
        return reader.each("#picker :checked", "value"), menu, list(reader.panels("ladder"))

    reader.pick("card", "mine")
    reader.choose("ladder", "Size", "1024")
    chosen = ["mine"], ["1024"], [f"{CARD} at 1024"]
    reader.follow("A page")
    assert view() == chosen
    reader.find("#clear").click()
    reader.pick("card", "t4")
    reader.browser.back()
    assert view() == chosen
    reader.browser.refresh()
    assert view() == chosen
    reader.browser.forward()
    assert (view()[0], reader.shown("h1")) == (["t4"], ["A page"])


def test_columns_rows_and_sections_follow_the_picked_card(visit, invented_page):
    reader = visit(invented_page)
    reader.follow("A page")

    def letters():
        return "".join(cell for cell in reader.shown("td") if len(cell) == 1)

    reader.pick("card", "t4")
    assert (letters(), reader.shown("h2")) == ("bcfg", ["Long"])
    assert [CARD in note for note in reader.shown(".left-out")] == [True]
    reader.pick("card", "mine")
    assert letters() == "abcdefghi"
    reader.pick("card", "t4")
    assert (letters(), reader.shown(".left-out")) == ("acdehi", [])


def test_a_number_leads_to_its_row_its_run_and_the_csv(visit, invented_page, tmp_path):
    reader = visit(invented_page)
    reader.follow("A page")
    reader.follow("the rate")
    row = dict(zip(reader.shown("th"), reader.shown("td"), strict=True))
    assert (row["gflops"], row["choice"]) == ("1234.56", NOTE)
    reader.follow(row["run_id"])
    assert json.loads(reader.shown("pre")[0])["card"]["name"] == CARD
    reader.browser.back()
    reader.follow("CSV")
    downloads = {"behavior": "allow", "downloadPath": str(tmp_path)}
    reader.browser.execute_cdp_cmd("Browser.setDownloadBehavior", downloads)
    reader.find(":target button").click()
    reader.wait_for((tmp_path / "timings.csv").exists)
    header, *lines = (tmp_path / "timings.csv").read_text().splitlines()
    assert header.startswith("kernel,") and sum(",1234.56," in line for line in lines) == 1


def test_alone_the_page_has_the_sources_and_their_diff_and_no_dead_link(visit, invented_page):
    reader = visit(invented_page)
    reader.follow("A page")
    reader.follow("the second")
    assert "+// <script>new in the second</script>" in "".join(reader.shown("ins"))
    assert "first" in "".join(reader.shown("del"))
    reader.follow("gemm.cuh")
    source = (REPOSITORY.kernels / "include/gemm.cuh").read_text()
    assert reader.each(":target .file", "textContent") == [source]
    here, anchors = invented_page.as_uri(), reader.each("[id]", "id")
    local = {unquote(url) for url in reader.each("a", "href") if url.startswith("file:")}
    assert local - {f"{here}#{anchor}" for anchor in anchors} == set()
    assert "kernels/gone.cu" in reader.each("a:not([href])", "title")


@pytest.mark.parametrize(("kernel", "rate"), [("auto", 19), ("rough", 90)])
def test_a_kernel_that_the_charts_leave_out_has_its_rows_once_picked(
    visit, invented_page, kernel, rate
):
    reader = visit(invented_page)
    assert kernel not in reader.panels("ladder")[f"{CARD} at 4096"]
    reader.pick("kernel", kernel)
    assert f"TFLOP/s: {rate}" in reader.hover("ladder", kernel)
    assert f"TFLOP/s: {rate}" in reader.hover("speed_by_size", kernel, index=-1)


def test_the_keyboard_alone_skips_to_the_text_and_reads_a_charts_values(visit, invented_page):
    reader = visit(invented_page)
    reader.press(Keys.TAB, Keys.ENTER)
    assert reader.each(":focus", "id") == ["ANALYSIS/"]
    for _ in reader.shown("article :is(a, select, summary, [tabindex])"):
        reader.press(Keys.TAB)
        if reader.each("#chart-ladder .values > :focus", "tagName"):
            break
    reader.press(Keys.ENTER)
    rows = reader.wait_for(lambda: reader.shown("#chart-ladder tbody tr"))
    assert ["first", f"{CARD} at 4096", "4096", "1.23"] in [row.split("\t")[:4] for row in rows]


def test_in_print_there_are_no_controls_and_nothing_is_cut_off(visit, invented_page):
    reader = visit(invented_page, width=720, theme="dark", media="print")
    assert reader.shown("header, button") == []
    assert reader.find("body").value_of_css_property("background-color") == "rgba(255, 255, 255, 1)"
    assert 0 < max(reader.each("canvas", "offsetWidth")) < 720
    reader.go_to("own/")
    heights = (reader.each(":target .scrolls", name) for name in ("scrollHeight", "clientHeight"))
    assert next(heights) == next(heights)


def test_on_a_phone_a_long_table_keeps_its_heads_and_its_numbers_whole(visit, invented_page):
    reader = visit(invented_page, width=360)
    reader.go_to("own/")
    box = reader.find(":target .scrolls:last-child")
    reader.run("arguments[0].scrollTo(200, 1500)", box)
    corner = reader.find(":target .scrolls:last-child th").rect
    assert (corner["x"], corner["y"]) == pytest.approx((box.rect["x"], box.rect["y"]), abs=2)
    assert reader.run("return arguments[0].scrollTop", box) == 1500
    lines = """
        const range = new Range(), texts = document.createNodeIterator(arguments[0], 4);
        for (let t; (t = texts.nextNode()); ) if (/e-07/.test(t.data)) range.selectNode(t);
        return range.getClientRects().length;
    """
    assert reader.run(lines, box) == 1


def test_a_reference_to_the_manual_opens_that_heading(visit, invented_page):
    reader = visit(invented_page)
    reader.follow("A page")
    reader.follow("the bound")
    assert reader.shown(":target") == ["The accuracy contract"]


def test_back_from_a_source_returns_to_where_its_link_was(visit, invented_page):
    reader = visit(invented_page)
    reader.find('nav [href$="the-first-ladder-fp32"]').click()
    link = reader.find('[id^="ANALYSIS/rung-2"] ~ p a[href$="second.cu"]')
    reader.run("arguments[0].scrollIntoView()", link)
    top = reader.run("return scrollY")
    link.click()
    reader.browser.back()
    reader.wait_for(lambda: reader.run("return scrollY") == top)


def test_the_address_of_a_chart_that_was_set_opens_at_that_chart(visit, invented_page):
    reader = visit(invented_page)
    reader.follow("Cards and experiments")
    Select(reader.find("#chart-power [aria-label=Quantity]")).select_by_visible_text("Power, W")
    address = reader.browser.current_url
    reader.browser.get("about:blank")
    reader.browser.get(address)
    assert reader.each("#chart-power [aria-label=Quantity]", "value") == ["Power, W"]
    assert 0 <= reader.find("#chart-power").rect["y"] - reader.run("return scrollY") < 450
    assert reader.each(":is(figcaption, h2[id]):not(:has(.permalink))", "outerHTML") == []


def test_a_chart_names_its_type_and_offers_the_others(visit, invented_page):
    reader = visit(invented_page)
    assert reader.shown("#chart-ladder [aria-label=Type]") == ["float32\nbfloat16"]
    reader.choose("ladder", "Type", "bfloat16")
    assert [list(kernels) for kernels in reader.panels("ladder").values()] == [["cublas"]]
    assert "TFLOP/s: 70" in reader.hover("ladder", "cublas")


def test_a_static_figure_says_that_it_does_not_follow_the_picked_card(visit, invented_page):
    reader = visit(invented_page)
    note = "return getComputedStyle(document.querySelector('p:has(> img)'), '::before').content"
    assert reader.run(note) == "none"
    reader.pick("card", "t4")
    assert "does not follow" in reader.run(note)


def test_on_a_phone_all_of_the_headline_is_in_view(visit):
    reader = visit(COMMITTED, width=390)
    box = '[id="ANALYSIS/the-headline"] + p + .scrolls'
    for side in ("Width", "Height"):
        assert reader.each(box, f"scroll{side}") == reader.each(box, f"client{side}") != []


def test_the_contents_come_first_and_list_the_sections_of_the_page_that_is_shown(visit):
    reader = visit(COMMITTED)
    assert reader.find("#contents").rect["y"] < 50 and reader.find("#picker").rect["y"] < 700
    assert "Findings" in reader.shown("nav a")
    reader.follow("The hardware")
    assert "Datasheets" in reader.shown("nav a") and "Findings" not in reader.shown("nav a")
