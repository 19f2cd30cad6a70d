"""The study's files that the pages link to, each as a page, so that report/ can be served alone."""

import difflib
import glob
import posixpath
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import parse_qs, quote, unquote, urlsplit

from jinja2 import Template

from gemm_ladder.core.describe.kernels import Kernel
from gemm_ladder.core.errors import StudyError
from gemm_ladder.core.files import read_text
from gemm_ladder.study.report.results import Results
from gemm_ladder.study.report.web.highlight import LANGUAGES, highlighted
from gemm_ladder.study.results.own_tables import read_own_table

# The report depends on no other folder. The limits keep a class's results from swelling the page.
MOST_CHARACTERS = {"kernels": 1_500_000, "config": 100_000, "results": 1_500_000}
MOST_ROWS = 40


@dataclass(frozen=True)
class Attachment:
    name: str  # its path in the study
    text: str
    query: str  # picks rows of a table, as in m=4096&kernel=naive&kernel=cublas


class Attachments:
    def __init__(self, results: Results) -> None:
        self._results, self._study, self._root = results, results.study, results.study.root
        self._read_table = cache(read_own_table)
        self._room = dict(MOST_CHARACTERS)
        self._unwritten: list[Attachment] = []
        self._links: dict[tuple[str, str], str | None] = {}
        kernels = reversed((results.on_ladders | results.basics).values())
        self._kernels = {path: k for k in kernels if (path := k.source_path or k.launcher_path)}

    def link(self, url: str) -> str | None:
        """For a URL from the study's root, where it is in the page, if it can be there."""
        parts = urlsplit(url)
        name = posixpath.normpath(unquote(parts.path))
        if (self._root / name / "run.json").is_file():
            name += "/run.json"
        key = name, parts.query if name.endswith(".csv") else ""
        if key not in self._links:
            self._links[key] = self._attach(*key)
        return self._links[key]

    def pages(self, template: Template) -> Iterator[str]:
        """Of all that has been linked, and of all that those link."""
        while self._unwritten:
            each = self._unwritten.pop(0)
            yield template.render(
                anchor=_anchor(each.name, each.query),
                name=each.name,
                link=lambda name: self.link(quote(name)),
                **(self._rows(each) if each.query else self._file(each)),
            )

    def _attach(self, name: str, query: str) -> str | None:
        folder = name.partition("/")[0]
        text = self._read(self._study.find(name)) if folder in self._room else None
        if text is None:
            return None
        if query:
            self.link(quote(name))  # now, so that the first table linked is the first given room
        elif len(text) <= self._room[folder]:
            self._room[folder] -= len(text)
        else:
            return None
        self._unwritten.append(Attachment(name, text, query))
        return "#" + quote(_anchor(name, query), safe="/?=&")

    def _read(self, path: Path) -> str | None:
        """A symbolic link must not publish a file from outside the study or the package."""
        folders = ((e.root / folder).resolve() for e in self._study.layers for folder in self._room)
        try:
            return read_text(path) if any(map(path.resolve().is_relative_to, folders)) else None
        except StudyError:
            return None

    def _file(self, file: Attachment) -> dict[str, Any]:
        path = self._study.find(file.name)
        kernel = self._kernels.get(path)
        below = kernel.below if kernel else None
        before = self._read(below.source_path) if below and below.source_path else None
        others = set(self._files_of(kernel)) - {path} if kernel else ()
        lines = difflib.unified_diff((before or "").splitlines(), file.text.splitlines())
        return {
            "rows": None,
            "code": highlighted(file.text, LANGUAGES.get(path.suffix, "")),
            "others": sorted(name for name in map(self._study.name_of, others) if name[0] != "."),
            "below": below.name if below and before else None,
            "diff": before and highlighted("\n".join(x.rstrip() for x in [*lines][2:]), "diff"),
        }

    def _files_of(self, kernel: Kernel) -> Iterator[Path]:
        yield from filter(None, (kernel.description_path, kernel.launcher_path, *kernel.files))
        for name, text in kernel.sources.items():
            namesakes = self._study.files(f"kernels/**/{glob.escape(Path(name).name)}")
            yield from (path for path in namesakes if self._read(path) == text)

    def _rows(self, table: Attachment) -> dict[str, Any]:
        path, wanted = Path(table.name), parse_qs(table.query)
        stored = self._read_table(self._root / path.parent, path.stem)
        rows = [row for row in stored if all(row.get(key) in wanted[key] for key in wanted)]
        card = self._results.cards.get(path.parent.name)
        runs = card.runs if card else {}
        logs = {
            f"{path.parent}/runs/{row.get('run_id')}/{row.get('kernel')}.{path.stem}.log"
            for row in rows[:MOST_ROWS]
        }
        return {
            "rows": rows[:MOST_ROWS],
            "columns": dict.fromkeys(column for row in rows for column in row),
            "count": len(rows),
            "wanted": wanted,
            "sides": _sides(rows, wanted.get("kernel", [])),
            "runs": {key: runs[key] for row in rows if (key := row.get("run_id")) in runs},
            "logs": sorted(log for log in logs if (self._root / log).is_file()),
        }


def _sides(rows: list[dict[str, str]], kernels: list[str]) -> list[tuple[str, float]]:
    """The rates to divide, if the link names two kernels and finds one of each."""
    rates = {row.get("kernel"): row.get("gflops", "") for row in rows}
    if len(rows) == len(kernels) == 2 and all(map(rates.get, kernels)):
        return [(name, float(rates[name])) for name in kernels]
    return []


def _anchor(name: str, query: str) -> str:
    return f"file/{name}?{unquote(query)}" if query else f"file/{name}"
