"""How a rendered page becomes part of report/index.html."""

import re
from html import unescape
from urllib.parse import unquote

import pytest
from studies import REPOSITORY

from gemm_ladder.study.report.contents import pages
from gemm_ladder.study.report.pages.templates import escape
from gemm_ladder.study.report.results import read_results
from gemm_ladder.study.report.web.article import read_article
from gemm_ladder.study.report.web.attachments import MOST_CHARACTERS, Attachments

REPORT = REPOSITORY.root / "report"


@pytest.fixture
def convert(tmp_path):
    attach = {"kernels/a.cu": "#file/kernels/a.cu"}.get

    def to_html(markdown):
        (tmp_path / "main.md").write_text(markdown)
        return read_article(tmp_path / "main.md", ["main.md", "other.md"], attach).html

    return to_html


@pytest.mark.parametrize(
    ("written", "becomes"),
    [
        ("#part", "#main/part"),
        ("other.md", "#other/"),
        ("./other.md#part", "#other/part"),
        ("../kernels/a.cu#L3", "#file/kernels/a.cu"),
        ("https://example.org/other.md", "https://example.org/other.md"),
    ],
)
def test_links_to_the_pages_and_the_studys_files_stay_in_the_document(convert, written, becomes):
    assert f'<a href="{becomes}">' in convert(f"[text]({written})")


def test_the_page_has_no_link_to_itself_which_a_new_name_would_break(convert):
    assert convert("[page](index.html)") == "<p><a>page</a></p>\n"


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
    anchors = set(map(unescape, re.findall(r' id="(.*?)"', page)))
    links = {unquote(unescape(href)) for href in re.findall(r'<a [^>]*href="(.*?)"', page)}
    inside = {link[1:] for link in links if link.startswith("#")}
    assert inside - anchors == set()
    assert [link for link in links if link.startswith("../")] == []
    for name in pages(REPOSITORY):
        markdown = (REPORT / name).read_text()
        assert f"{name.removesuffix('.md')}/" in anchors
        sources = re.findall(r"\]\(\.\./(kernels/[^)#]*\.\w+)[)#]", markdown)
        assert {f"#file/{unquote(source)}" for source in sources} <= links
        shown = re.findall(r"!\[.*?\]\((.*?)\)", markdown)
        assert [source for source in shown if f'data-source="{source}"' not in page] == []


def test_the_committed_page_holds_every_file_that_it_names():
    assert re.findall(r'<a title="(.*?)"', (REPORT / "index.html").read_text()) == []


def test_each_number_of_the_committed_page_that_links_to_rows_finds_some():
    page = (REPORT / "index.html").read_text()
    found = re.findall(r'<article id="file/results/[^"]*\?(.*?)</article>', page, re.DOTALL)
    assert found and [rows for rows in found if "<td>" not in rows or "run.json" not in rows] == []


def test_the_committed_page_keeps_the_licence_of_its_chart_library():
    page = (REPORT / "index.html").read_text()
    assert re.search(r"Copyright .* Chart\.js Contributors\s+Permission is hereby granted", page)


@pytest.fixture
def attachments(study):
    return Attachments(read_results(study))


def test_nothing_from_outside_the_studys_folders_is_put_into_the_page(study, attachments):
    (study.root / "private.txt").write_text("not for readers")
    (study.kernels / "linked.h").symlink_to(study.root / "private.txt")
    (study.kernels / "binary.h").write_bytes(b"\xff\x00")
    outside = ["private.txt", "kernels/../private.txt", "kernels/linked.h"]
    for name in (*outside, "kernels/binary.h", "kernels/gone.cu", "config/gpus"):
        assert attachments.link(name) is None, name
    assert attachments.link("kernels/cublas.py")


def test_many_results_do_not_swell_the_page_nor_crowd_out_a_source(study, attachments):
    names = [f"results/published/{number}.log" for number in range(30)]
    for name in names:
        (study.root / name).write_text("x" * (MOST_CHARACTERS["results"] // 10))
    assert [name for name in names if attachments.link(name)] == names[:10]
    assert attachments.link("kernels/cublas.py")
