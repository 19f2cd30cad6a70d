"""The README and docs/ lead somewhere, and so does all that points to them."""

import re
from pathlib import Path

import pytest
from studies import REPOSITORY

from gemm_ladder.study.report.web.article import read_article

ROOT = REPOSITORY.root
PAGES = sorted((ROOT / "docs").glob("*.md"))
POINT_TO_THE_MANUAL = ("config", "kernels", "report/templates", "scripts", "workflow")


def exists(folder, link):
    file, anchor = re.fullmatch(r"([^?#]*)[^#]*#?(.*)", link).groups()
    path = folder / file
    if not (anchor and path.suffix == ".md" and path.exists()):
        return path.exists()
    return f' id="{path.stem}/{anchor}"' in read_article(path, [], lambda _: None).html


@pytest.mark.parametrize("page", [ROOT / "README.md", *PAGES], ids=lambda page: page.name)
def test_every_link_of_a_page_leads_to_a_file_and_its_heading(page):
    prose = re.sub(r"(?s)```.*?```", "", page.read_text())
    links = re.findall(r"\]\((?!https:)(\S+?)\)", prose)
    whole = (page.name + link if link.startswith("#") else link for link in links)
    assert [link for link in whole if not exists(page.parent, link)] == []


def test_code_messages_and_templates_name_only_pages_that_exist():
    files = [path for folder in POINT_TO_THE_MANUAL for path in (ROOT / folder).rglob("*.*")]
    named = {
        (path.name, link)
        for path in (ROOT / "run", ROOT / "Snakefile", *filter(Path.is_file, files))
        if path.suffix not in (".pyc", ".sha256")
        for link in re.findall(r"docs/\w+\.md(?:#[\w-]+)?", path.read_text())
    }
    assert named and {(name, link) for name, link in named if not exists(ROOT, link)} == set()


def test_the_readme_leads_to_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [page.name for page in PAGES if f"](docs/{page.name}" not in readme] == []
