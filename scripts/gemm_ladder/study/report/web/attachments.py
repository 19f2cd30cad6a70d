"""The study's files that the pages link to, each as a page, so that report/ can be served alone."""

import difflib
import glob
import posixpath
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import parse_qs, quote, unquote, urlsplit

from jinja2 import Template

from gemm_ladder.core.describe.kernels import Kernel
from gemm_ladder.core.errors import StudyError
from gemm_ladder.core.files import read_text
from gemm_ladder.study.layout import name_in
from gemm_ladder.study.report.analysis.coverage import log_of
from gemm_ladder.study.report.results import Results, Summary
from gemm_ladder.study.report.web.article import highlighted, read_article
from gemm_ladder.study.results.own_tables import read_own_table

# The report depends on no other folder. The limits keep a class's results from swelling the page.
MOST_CHARACTERS = {"kernels": 1_500_000, "config": 100_000, "results": 6_000_000, "docs": 500_000}
MOST_ROWS = 40
LANGUAGES = {".cu": "cuda", ".cuh": "cuda", ".h": "cuda", ".py": "python", ".yaml": "yaml"}


class Attachments:
    def __init__(self, results: Results) -> None:
        self._results, self._study, self._room = results, results.study, dict(MOST_CHARACTERS)
        self._read_table, self._attach = cache(read_own_table), cache(self._find_room)
        self._attached: list[tuple[str, str, str]] = []  # each one's name, query and text
        kernels = reversed((results.on_ladders | results.basics).values())
        self._kernels = {path: k for k in kernels if (path := k.source_path or k.launcher_path)}

    def link(self, url: str) -> str | None:
        """For a URL from the study's root, where it is in the page, if it can be there.

        The query of a table picks rows, as in m=4096&kernel=naive&kernel=cublas.
        """
        name, query = posixpath.normpath(unquote(urlsplit(url).path)), urlsplit(url).query
        name += "/run.json" if (self._study.root / name / "run.json").is_file() else ""
        return self._attach(name, query if name.endswith(".csv") else "")

    def pages(self, template: Template, report: Sequence[str]) -> Iterator[str]:
        """Of all that has been linked, and of all that those link. `report` has its own pages."""
        for name, query, text in self._attached:  # which grows meanwhile
            if name.startswith("docs/"):
                found = {"manual": read_article(self._study.find(name), report, self.link, "docs")}
            else:
                found = self._rows(name, query) if query else self._file(name, text)
            names = {"anchor": _anchor(name, query), "name": name}
            yield template.render(found, **names, link=lambda name: self.link(quote(name)))

    def _find_room(self, name: str, query: str) -> str | None:
        folder = name.partition("/")[0]
        text = self._read(self._study.find(name)) if folder in self._room else None
        if text is None or (not query and len(text) > self._room[folder]):
            return None
        if query:
            self._attach(name, "")  # now, so that the first table linked is the first given room
        self._room[folder] -= 0 if query else len(text)
        self._attached.append((name, query, text))
        return "#" + quote(_anchor(name, query), safe="/?=&")

    def _read(self, path: Path) -> str | None:
        """A symbolic link must not publish a file from outside the study or the package."""
        folders = ((e.root / folder).resolve() for e in self._study.layers for folder in self._room)
        try:
            return read_text(path) if any(map(path.resolve().is_relative_to, folders)) else None
        except StudyError:
            return None

    def _file(self, name: str, text: str) -> dict[str, Any]:
        path = self._study.find(name)
        kernel = self._kernels.get(path)
        below = kernel.below if kernel else None
        before = self._read(below.source_path) if below and below.source_path else None
        others = set(self._files_of(kernel)) - {path} if kernel else ()
        names = (name_in(self._study, other) for other in others)
        lines = difflib.unified_diff((before or "").splitlines(), text.splitlines())
        return {
            "code": highlighted(text, LANGUAGES.get(path.suffix, "")),
            "others": sorted(name for name in names if not name.startswith("..")),
            "below": below.name if below and before else None,
            "diff": before and highlighted("\n".join(x.rstrip() for x in [*lines][2:]), "diff"),
        }

    def _files_of(self, kernel: Kernel) -> Iterator[Path]:
        yield from filter(None, (kernel.description_path, kernel.launcher_path, *kernel.files))
        for name, text in kernel.sources.items():
            namesakes = self._study.files(f"kernels/**/{glob.escape(Path(name).name)}")
            yield from (path for path in namesakes if self._read(path) == text)

    def _rows(self, name: str, query: str) -> dict[str, Any]:
        path, wanted, gpu = Path(name), parse_qs(query), name.split("/")[1]
        stored = self._read_table(self._study.root / path.parent, path.stem)
        rows = [row for row in stored if all(row.get(key) in wanted[key] for key in wanted)]
        runs = self._results.cards[gpu].runs if gpu in self._results.cards else {}
        listed = (Summary(**row | {"gpu": gpu}) for row in rows[:MOST_ROWS])
        return {
            "rows": rows[:MOST_ROWS],
            "count": len(rows),
            "wanted": wanted,
            "runs": {key: runs[key] for row in rows if (key := row.get("run_id")) in runs},
            "logs": sorted({log_of(self._results, row, path.stem) for row in listed} - {""}),
        }


def _anchor(name: str, query: str) -> str:
    return f"file/{name}?{unquote(query)}" if query else f"file/{name}"
