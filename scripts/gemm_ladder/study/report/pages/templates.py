"""Hands the findings to the templates. Whatever they print is escaped unless a filter made it."""

import math
import re
import traceback
from collections.abc import Callable, Iterable
from operator import attrgetter
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlencode

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from gemm_ladder.core.describe.kernels import BASELINE
from gemm_ladder.core.errors import StudyError
from gemm_ladder.core.folders import Study, shown
from gemm_ladder.study.grouping import grouped
from gemm_ladder.study.layout import name_in
from gemm_ladder.study.report import contents
from gemm_ladder.study.report.results import Results, Summary

MISSING = "\N{EN DASH}"


class Markdown(str):
    """Text that is already safe to print."""


def escape(value: object) -> str:
    if isinstance(value, Markdown):
        return value
    return re.sub(r"([\\`*_\[\]<>|&#~$])", r"\\\1", re.sub(r"\s+", " ", str(value)))


def code(name: str) -> str:
    return Markdown(f"`{name}`") if re.fullmatch(r"[\w./-]+", name) else name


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


def row_link(row: Any) -> Markdown:
    """From the study's root to its table, with the key by which the web page finds the row."""
    key = urlencode({column: getattr(row, column) for column in row.source.key_columns})
    return Markdown(f"results/{quote(row.gpu)}/{row.source.table}.csv?{key}")


def pivot(rows: list[Any], down: str, *across: str) -> Summary:
    """A table of the rows. `heads` has each column's first row, and a line has None for a gap."""
    columns = grouped(rows, attrgetter(*across)).values()
    cells = [{attrgetter(down)(row): row for row in column} for column in columns]
    lines = {key: [each.get(key) for each in cells] for key in map(attrgetter(down), rows)}
    return Summary(heads=[column[0] for column in columns], lines=lines)


FILTERS: dict[str, Callable[..., Any]] = {
    "code": code,
    "fenced": fenced,
    "listed": listed,
    "paragraph": lambda text: Markdown(" ".join(text.split()) + "\n"),  # of a block, on one line
    "pivot": pivot,
    "prose": prose,
    "row_link": row_link,
    "tflops": _number(tflops),
    "link": lambda url: Markdown(quote(url, safe="/:?=&#%")),
    "figure": _number(_three_digits),
    "percent": _number(lambda share: f"{share:.1%}"),
    "times": _number(lambda factor: f"{factor:.2f} \N{MULTIPLICATION SIGN}"),
    "fine_times": _number(lambda factor: f"{factor:.3f} \N{MULTIPLICATION SIGN}"),
    "microseconds": _number(lambda seconds: _three_digits(seconds * 1e6)),
    "scientific": _number(lambda value: f"{value:.1e}" if value else "0"),
}


def gather_findings(results: Results) -> dict[str, Any]:
    """All the names that a template can use."""
    names: dict[str, Any] = {
        "baseline": BASELINE,
        "kernels": results.kernels,
        "source_files": {
            name: name_in(results.study, path)
            for name, kernel in (results.on_ladders | results.basics).items()
            if (path := kernel.source_path or kernel.launcher_path)
        },
        "rungs": results.rungs,
        "plain_rungs": results.plain_rungs,
        "is_from_elsewhere": results.is_from_elsewhere,
        "table": lambda name: results.table(name).to_dict("records"),
    }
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


def templates_in(folders: list[Path], **escaping: Any) -> Environment:
    loader = FileSystemLoader(folders, encoding="utf-8-sig")
    layout: Any = dict.fromkeys(("trim_blocks", "lstrip_blocks", "keep_trailing_newline"), True)
    return Environment(loader=loader, undefined=StrictUndefined, **layout | escaping)


def render(study: Study, page: str, context: dict[str, Any]) -> str:
    environment = templates_in([each.templates for each in study.layers], finalize=escape)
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
