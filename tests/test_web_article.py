"""How a rendered page becomes part of report/index.html."""

import re
from html import unescape
from urllib.parse import unquote

import pytest
from studies import REPOSITORY

from gemm_ladder.report.contents import pages
from gemm_ladder.report.pages.templates import escape
from gemm_ladder.report.web.article import read_article

REPORT = REPOSITORY.root / "report"


@pytest.fixture
def convert(tmp_path):
    def to_html(markdown):
        (tmp_path / "main.md").write_text(markdown)
        return read_article(tmp_path / "main.md", ["main.md", "other.md"]).html

    return to_html


@pytest.mark.parametrize(
    ("written", "becomes"),
    [
        ("#part", "#main/part"),
        ("other.md", "#other/"),
        ("./other.md#part", "#other/part"),
        ("../docs/other.md#part", "../docs/other.md#part"),
        ("https://example.org/other.md", "https://example.org/other.md"),
    ],
)
def test_only_links_among_the_pages_are_changed(convert, written, becomes):
    assert f'<a href="{becomes}">' in convert(f"[text]({written})")


def test_headings_have_the_anchors_that_github_gives_them(convert):
    found = re.findall(r'id="(.*?)"', convert("## 2. `a_b`: it's L2\\_hit\n## Same\n### Same"))
    assert found == ["main/2-a_b-its-l2_hit", "main/same", "main/same-1"]


def test_an_image_that_is_not_at_hand_becomes_a_link(convert):
    assert convert("![far](https://example.org/a.svg)") == (
        '<p><a href="https://example.org/a.svg">far</a></p>\n'
    )


def test_a_templates_plain_tags_are_kept_and_a_users_are_not(convert):
    name = escape("<br><img src=x> & <!-- a_b -->")
    assert convert(f"<!-- note --><details><summary>{name}</summary>\n").strip() == (
        "<details><summary>&lt;br&gt;&lt;img src=x&gt; &amp; &lt;!-- a_b --&gt;</summary>"
    )


def test_the_committed_page_has_every_page_figure_and_link_of_the_markdown():
    page = (REPORT / "index.html").read_text().partition("<script")[0]
    page = re.sub(r"src='.*?'", "", page)
    anchors = set(re.findall(r' id="(.*?)"', page))
    links = {unquote(unescape(href)) for href in re.findall(r'<a [^>]*href="(.*?)"', page)}
    inside = {link[1:] for link in links if link.startswith("#")}
    assert inside - anchors == set()
    for name in pages(REPOSITORY.templates):
        markdown = (REPORT / name).read_text()
        assert f"{name.removesuffix('.md')}/" in anchors
        assert {unquote(link) for link in re.findall(r"\]\((\.\./.*?)\)", markdown)} <= links
        shown = re.findall(r"!\[.*?\]\((.*?)\)", markdown)
        assert [source for source in shown if f'data-source="{source}"' not in page] == []


def test_the_committed_page_keeps_the_licence_of_its_chart_library():
    page = (REPORT / "index.html").read_text()
    assert re.search(r"Copyright .* Chart\.js Contributors\s+Permission is hereby granted", page)
