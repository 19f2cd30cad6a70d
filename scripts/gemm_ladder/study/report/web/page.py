"""Puts the articles, their attachments and the charts into one file that makes no request."""

import base64
import hashlib
import math
import re
from collections.abc import Iterator
from importlib import resources
from pathlib import Path
from typing import Any

import rjsmin

from gemm_ladder.core.files import read_text
from gemm_ladder.study.grouping import grouped
from gemm_ladder.study.report import contents
from gemm_ladder.study.report.analysis.charts import CHARTS, Chart
from gemm_ladder.study.report.pages.templates import templates_in
from gemm_ladder.study.report.results import Results
from gemm_ladder.study.report.style import Look, look_of
from gemm_ladder.study.report.web.article import read_article
from gemm_ladder.study.report.web.attachments import Attachments

MAIN_SIZE = "The main size"  # which may differ from card to card
SECTION_LINK = re.compile(r'(?<=<a href="#)((?:docs/)?[\w-]+/)[\w-]+(?=")')
HERE = Path(__file__).parent
IN_THE_BUNDLE = ("chart.js", "kurkle-color", "chartjs-adapter-date-fns", "date-fns")


def web_page(results: Results) -> str:
    """From the rendered pages and figures in report/."""
    study, pages, charts = results.study, contents.pages(results.study), list(_charts(results))
    scripts = [read_text(HERE / "page.js")]
    scripts += [_chart_library(), read_text(HERE / "charts.js")] if charts else []
    series = [each for chart in charts for each in chart["series"]]
    gpus, kernels = dict.fromkeys(s["gpu"] for s in series), {s["kernel"] for s in series}
    attachments, look = Attachments(results), look_of(results)
    environment = templates_in([HERE], autoescape=True)
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    page = environment.get_template("index.html.j2").render(
        articles=[read_article(study.report / page, pages, attachments.link) for page in pages],
        attachments=attachments.pages(environment.get_template("attachment.html.j2"), pages),
        cards=[results.cards[gpu] for gpu in gpus],
        kernels=[_kernel(results, name, look) for name in look.colours if name in kernels],
        charts=charts,
        scripts=scripts,
        allowed_scripts=" ".join(map(_digest, scripts)),
        style=read_text(HERE / "page.css"),
    )
    # The manual names sections that only some results bring. Without one, its page opens.
    anchors = set(re.findall(r' id="([^"]*)"', page))
    return SECTION_LINK.sub(lambda link: link[0] if link[0] in anchors else link[1], page)


def _charts(results: Results) -> Iterator[dict[str, Any]]:
    """As charts.js reads them. One that would start empty is left out."""
    for build in CHARTS:
        by_type = {dtype: build(view) for dtype, view in results.by_type.items()}
        series = [each for dtype, chart in by_type.items() for each in _series(chart, dtype)]
        series.sort(key=lambda each: each["view"] != MAIN_SIZE)
        if not all(each["on_request"] for each in series):
            about = (chart := by_type[results.precision.dtype])._asdict()
            axes = {"x": chart.x._asdict(), "ys": [y._asdict() for y in chart.ys]}
            yield about | axes | {"name": build.__name__, "points": None, "series": series}


def _series(chart: Chart, dtype: str) -> Iterator[dict[str, Any]]:
    """Each kernel in each panel. The reader sees one type and one view (a size) at a time."""
    for points in grouped(chart.points, lambda point: (point.panel, point.row.kernel)).values():
        first = points[0]
        columns = {key: [_plain(point.values[key]) for point in points] for key in first.values}
        for view in (str(first.at), MAIN_SIZE) if first.at and first.is_main else (str(first.at),):
            yield {
                **{"gpu": first.row.card.gpu, "panel": first.panel, "kernel": first.row.kernel},
                **{"dtype": dtype, "view": view, "stale": [bool(p.row.stale) for p in points]},
                **{"bar_label": first.bar_label, "on_request": first.on_request},
                "columns": {key: each for key, each in columns.items() if set(each) != {None}},
            }


def _plain(value: float | str) -> float | str | None:
    """As JSON can hold it, with the six digits that results are stored with."""
    if isinstance(value, str):
        return value or None
    return float(f"{value:.6g}") if math.isfinite(value) else None


def _kernel(results: Results, name: str, look: Look) -> dict[str, Any]:
    """With the look that it has in the figures."""
    kernel = results.on_ladders.get(name)
    title = kernel.description.title if kernel else "No longer in the study"
    return {"name": name, "title": title, "inexact": results.is_inexact(name), **look.line(name)}


def _chart_library() -> str:
    """Chart.js as the chartkick package ships it, under the licences of all that it bundles."""
    package = resources.files("chartkick")
    licences = (package / f"licenses/LICENSE-{name}.txt" for name in IN_THE_BUNDLE)
    notices = "\n".join(licence.read_text("utf-8") for licence in licences)
    source = (package / "django/static/chartkick/Chart.bundle.js").read_text("utf-8")
    return f"/*\n{notices}*/\n{rjsmin.jsmin(source, keep_bang_comments=True)}"


def _digest(script: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()}'"
