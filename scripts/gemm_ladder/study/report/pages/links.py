"""Keeps a page's links to our kernels and manual alive in a study, which holds neither."""

import posixpath
import re
from urllib.parse import unquote

from gemm_ladder.core.files import read_text
from gemm_ladder.core.folders import Study

LINKED = "gemm-ladder"  # the folder of report/ that gets the files which are linked to
LINK = re.compile(r"(?<=[^\\]\]\()\.\./([^)#?\s]+)")  # from a folder at the top of the study
OURS = ("config/gpus", "docs", "kernels")


def with_linked_files(study: Study, pages: dict[str, str]) -> dict[str, str]:
    """The pages with those links redirected, and the linked files, by their names in report/."""
    files: dict[str, str] = {}

    def redirected(text: str, to_ours: str, to_root: str) -> str:
        def target(link: re.Match[str]) -> str:
            name = posixpath.normpath(unquote(link[1]))
            if not name.startswith(OURS) or study.find(name) == study.root / name:
                return to_root + link[1]
            # The manual's pages link to each other, so it comes whole.
            add("docs" if name.startswith("docs/") else name)
            return to_ours + link[1]

        return LINK.sub(target, text)

    def add(name: str) -> None:
        path = study.layers[-1].root / name
        if path.is_dir():
            for child in sorted(path.glob("[!._]*")):
                add(f"{name}/{child.name}")
        elif (copy := f"{LINKED}/{name}") not in files and path.is_file():
            files[copy] = read_text(path)
            if path.suffix == ".md":
                files[copy] = redirected(files[copy], "../", "../../../")

    return {name: redirected(text, f"{LINKED}/", "../") for name, text in pages.items()} | files
