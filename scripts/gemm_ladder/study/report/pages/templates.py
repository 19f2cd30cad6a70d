"""Hands the findings to the templates. Whatever they print is escaped unless a filter made it."""

import math
import re
import traceback
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any
from urllib.parse import quote

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from gemm_ladder.core.describe.kernels import BASELINE
from gemm_ladder.core.errors import StudyError
from gemm_ladder.core.folders import Study, shown
from gemm_ladder.study.layout import name_in
from gemm_ladder.study.report import contents
from gemm_ladder.study.report.results import Results

MISSING = "\N{EN DASH}"


class Markdown(str):
    """Text that is already safe to print."""


def escape(value: object) -> str:
    if isinstance(value, Markdown):
        return value
    return re.sub(r"([\\`*_\[\]<>|&#~$])", r"\\\1", re.sub(r"\s+", " ", str(value)))


def code(name: str) -> str:
    return Markdown(f"`{name}`") if re.fullmatch(r"[\w.-]+", name) else name


def listed(items: Iterable[object]) -> Markdown:
    """As in a sentence: a, b and c."""
    words = [escape(item) for item in items]
    return Markdown(" and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]])))


def prose(text: str) -> Markdown:
    """Escaped, but for what stands between backticks, which is set as code."""
    parts = re.split(r"(?<!`)(`[^`]+`)(?!`)", " ".join(text.split()))
    parts[::2] = map(escape, parts[::2])
    return Markdown("".join(parts))


def fenced(text: str, language: str = "text") -> Markdown:
    """As a block of code, behind a fence that nothing in it can close."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return Markdown("\n".join([f"{fence}{language}", text.strip("\n"), fence]))


def _number(formatter: Callable[[float], str]) -> Callable[[float | None], str]:
    return lambda value: MISSING if value is None or math.isnan(value) else formatter(value)


def _three_digits(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def tflops(gflops: float) -> str:
    """Three digits, with any zeros that end them."""
    rounded = float(f"{gflops / 1000:.3g}")
    return f"{rounded:,.{max(0, 2 - math.floor(math.log10(rounded or 1)))}f}"


FILTERS: dict[str, Callable[..., str]] = {
    "code": code,
    "fenced": fenced,
    "listed": listed,
    "paragraph": lambda text: Markdown(" ".join(text.split()) + "\n"),  # of a block, on one line
    "prose": prose,
    "tflops": _number(tflops),
    "link": lambda url: Markdown(quote(url, safe="/:?=&#%")),
    "figure": _number(_three_digits),
    "percent": _number(lambda share: f"{share:.1%}"),
    "times": _number(lambda factor: f"{factor:.2f} \N{MULTIPLICATION SIGN}"),
    "fine_times": _number(lambda factor: f"{factor:.3f} \N{MULTIPLICATION SIGN}"),
    "microseconds": _number(lambda seconds: _three_digits(seconds * 1e6)),
    "scientific": _number(lambda value: f"{value:.1e}" if value else "0"),
}


def common_names(results: Results) -> dict[str, Any]:
    return {
        "baseline": BASELINE,
        "kernels": results.kernels,
        "source_files": {
            name: name_in(results.study, path)
            for name, kernel in (results.on_ladders | results.basics).items()
            if (path := kernel.source_path or kernel.launcher_path)
        },
        "rungs": results.rungs,
        "inexact_kernels": [n for n, k in results.on_ladders.items() if k.description.inexact],
        "is_from_elsewhere": results.is_from_elsewhere,
        "table": lambda name: results.table(name).to_dict("records"),
    }


def gather_findings(results: Results) -> dict[str, Any]:
    """All the names that a template can use."""
    names = common_names(results)
    for analysis in contents.analyses(results.study):
        if not isinstance(found := analysis(results), dict):
            raise StudyError(f"{analysis} must return a dict.")
        if taken := sorted(found.keys() & names.keys()):
            raise StudyError(f"{analysis} needs another name for its {taken[0]!r}.")
        names |= found
    return names


def render_pages(results: Results) -> dict[str, str]:
    context = gather_findings(results)
    return {page: render(results.study, page, context) for page in contents.pages(results.study)}


def render(study: Study, page: str, context: dict[str, Any]) -> str:
    environment = Environment(
        loader=FileSystemLoader([each.templates for each in study.layers], encoding="utf-8-sig"),
        undefined=StrictUndefined,
        finalize=escape,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters.update(FILTERS)

    def sections() -> list[Markdown]:
        found = map(environment.get_template, contents.sections(study))
        return [Markdown(text) for each in found if (text := each.render(context).strip())]

    try:
        return environment.get_template(f"{page}.j2").render(context, sections=sections)
    except StudyError:
        raise  # a table's fault, which names its own file
    except Exception as error:
        # Jinja puts each template's own line into the traceback.
        stack = traceback.extract_tb(error.__traceback__)
        frames = [frame for frame in stack if frame.filename.endswith(".j2")]
        where = f"{shown(Path(frames[-1].filename))}, line {frames[-1].lineno}" if frames else page
        raise StudyError(f"{where}: {type(error).__name__}: {error}") from None
