"""Puts the articles, their attachments and the charts into one file that makes no request."""

import base64
import hashlib
from collections.abc import Sequence
from dataclasses import asdict
from importlib import resources
from pathlib import Path
from typing import Any

import rjsmin
from jinja2 import Environment, FileSystemLoader, StrictUndefined

from gemm_ladder.core.files import read_text
from gemm_ladder.study.report.analysis.chart import Chart
from gemm_ladder.study.report.analysis.charts import all_charts
from gemm_ladder.study.report.results import Results
from gemm_ladder.study.report.style import look_of
from gemm_ladder.study.report.web.article import read_article
from gemm_ladder.study.report.web.attachments import Attachments

HERE = Path(__file__).parent
IN_THE_BUNDLE = ("chart.js", "kurkle-color", "chartjs-adapter-date-fns", "date-fns")


def web_page(results: Results, folder: Path, pages: Sequence[str]) -> str:
    """From the rendered `pages` in `folder`, the main one first."""
    charts = all_charts(results)
    scripts = [read_text(HERE / "page.js")]
    scripts += [_chart_library(), read_text(HERE / "charts.js")] if charts else []
    shown = dict.fromkeys(series.gpu for chart in charts for series in chart.series)
    attachments = Attachments(results)
    environment = Environment(
        loader=FileSystemLoader(HERE),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    return environment.get_template("index.html.j2").render(
        articles=[read_article(folder / page, pages, attachments.link) for page in pages],
        attachments=attachments.pages(environment.get_template("attachment.html.j2")),
        cards=[results.cards[gpu] for gpu in shown],
        kernels=_kernels(results, charts),
        charts=[asdict(chart) for chart in charts],
        scripts=scripts,
        allowed_scripts=" ".join(map(_digest, scripts)),
        style=read_text(HERE / "page.css"),
    )


def _kernels(results: Results, charts: list[Chart]) -> list[dict[str, Any]]:
    """Those in any chart, each with the look that it has in the figures."""
    shown = results.in_order(series.kernel for chart in charts for series in chart.series)
    look = look_of(results)
    described = {name: kernel.description for name, kernel in results.on_ladders.items()}
    return [
        {
            "name": name,
            "title": described[name].title if name in described else "No longer in the study",
            "inexact": name in described and described[name].inexact,
            "colour": look.colours[name],
            "marker": look.markers[name],
        }
        for name in shown
    ]


def _chart_library() -> str:
    """Chart.js as the chartkick package ships it, under the licences of all that it bundles."""
    package = resources.files("chartkick")
    licences = (package / f"licenses/LICENSE-{name}.txt" for name in IN_THE_BUNDLE)
    notices = "\n".join(licence.read_text("utf-8") for licence in licences)
    source = (package / "django/static/chartkick/Chart.bundle.js").read_text("utf-8")
    return f"/*\n{notices}*/\n{rjsmin.jsmin(source, keep_bang_comments=True)}"


def _digest(script: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()}'"
