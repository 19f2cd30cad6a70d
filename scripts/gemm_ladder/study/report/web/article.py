"""Turns the rendered Markdown pages into parts of one HTML document, with their figures inside."""

import base64
import html
import posixpath
import re
from collections import Counter
from collections.abc import Callable, Collection
from functools import cache
from itertools import groupby
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote, urlsplit

from markdown_it import MarkdownIt
from markdown_it.token import Token
from markupsafe import Markup, escape
from pygments.lexers import get_lexer_by_name
from pygments.token import Comment, Generic, Keyword
from pygments.util import ClassNotFound

from gemm_ladder.core.files import read_text
from gemm_ladder.study.report.contents import WEB_PAGE
from gemm_ladder.study.report.pages.links import LINKED
from gemm_ladder.study.report.results import Summary

# The only HTML of a page that stays HTML. A backslash marks text that a template escaped.
BARE_TAG = re.compile(r"(?<!\\)(</?(?:details|summary|sub|sup|br|kbd)(?: open| ?/)?>)")
COMMENT = re.compile(r"(?<!\\)<!--.*?-->", re.DOTALL)
EXPONENT = re.compile(r"\b\d[\d.]*e-\d+")  # which a browser would break at its hyphen
BITMAPS = {".png": "png", ".jpg": "jpeg", ".jpeg": "jpeg", ".gif": "gif", ".webp": "webp"}
# Few kinds of token get a tag, since the page holds every kernel's source.
TAGS = (
    *((Comment.Preproc, "b"), (Comment, "i"), (Keyword, "b")),
    *((Generic.Inserted, "ins"), (Generic.Deleted, "del"), (Generic.Subheading, "i")),
)


def read_article(
    path: Path, pages: Collection[str], attach: Callable[[str], str | None], folder: str = "report"
) -> Summary:
    """Of a page in `folder`. Links to the report's `pages` stay, and `attach` places files."""

    def link(href: str) -> dict[str, str]:
        file, _, fragment = href.partition("#")
        name = posixpath.normpath(f"{folder}/{file or path.name}").removeprefix(f"report/{LINKED}/")
        if name == f"report/{WEB_PAGE}":  # this very document, whatever it is called by now
            return {}
        if unquote(name).removeprefix("report/") in pages or not file:
            return {"href": f"#{_anchor(unquote(name), fragment)}"}
        if urlsplit(href).scheme or href.startswith("/") or name.startswith("report/"):
            return {"href": href}
        if not (inside := attach(name)):  # it is only named, since report/ may be served alone
            return {"title": unquote(name)}
        return {"href": f"#{_anchor(name, fragment)}" if name.startswith("docs/") else inside}

    options = {"xhtmlOut": False, "highlight": lambda code, kind, _: str(highlighted(code, kind))}
    markdown = MarkdownIt("commonmark", options).enable(["table", "strikethrough"])
    for name, rule in RULES.items():
        markdown.add_render_rule(name, rule)
    tokens, page = markdown.parse(read_text(path)), f"{folder}/{path.name}"
    headings, seen = [], Counter[str]()
    for place, token in enumerate(tokens):
        if token.type == "heading_open":  # named as on GitHub, which the links are written for
            text = _text(tokens[place + 1])
            slug = re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-")
            token.attrs["id"] = _anchor(page, f"{slug}-{seen[slug]}" if seen[slug] else slug)
            seen[slug] += 1
            headings.append(Summary(tag=token.tag, text=text, anchor=token.attrs["id"]))
        for child in (child for child in token.children or () if child.type == "link_open"):
            child.attrs |= link(str(child.attrs.pop("href")))
    return Summary(
        anchor=_anchor(page),
        title=next((heading.text for heading in headings if heading.tag == "h1"), path.stem),
        sections=[heading for heading in headings if heading.tag == "h2"],
        html=markdown.renderer.render(tokens, markdown.options, {"folder": path.parent}),
    )


def highlighted(code: str, language: str) -> Markup:
    try:
        tokens = get_lexer_by_name(language).get_tokens(code)
    except ClassNotFound:
        return escape(code)
    runs = groupby(tokens, lambda token: _tag(token[0]))
    texts = ((tag, escape("".join(text for _, text in run))) for tag, run in runs)
    return Markup("".join(f"<{tag}>{text}</{tag}>" if tag else text for tag, text in texts))


@cache
def _tag(kind: Any) -> str:
    return next((tag for wider, tag in TAGS if kind in wider), "")


def _anchor(page: str, fragment: str = "") -> str:
    return f"{page.removeprefix('report/').removesuffix('.md')}/{fragment}"


def _text(token: Token) -> str:
    worded = ("text", "text_special", "code_inline")
    return "".join(child.content for child in token.children or () if child.type in worded)


def _data_url(path: Path) -> str | None:
    if not path.is_file():
        return None
    if path.suffix == ".svg":
        # Not Base64, so that git stores only the figures that changed.
        svg = re.sub(r"\s*\n\s*", " ", read_text(path))
        return "data:image/svg+xml," + quote(svg, safe=' "<>=:/;,()!?*{}@+')
    if kind := BITMAPS.get(path.suffix.lower()):
        return f"data:image/{kind};base64,{base64.b64encode(path.read_bytes()).decode()}"
    return None


def _image(_: Any, tokens: list[Token], place: int, __: Any, env: dict[str, Path]) -> str:
    """In an <img>, an SVG can neither run a script nor clash with another's ids."""
    source, alt = str(tokens[place].attrs["src"]), html.escape(_text(tokens[place]))
    if url := _data_url(env["folder"] / unquote(source)):
        return f"""<img alt="{alt}" data-source="{html.escape(source)}" src='{url}'>"""
    return f'<a href="{html.escape(source)}">{alt}</a>'  # showing it would take a request


def _raw_html(_: Any, tokens: list[Token], place: int, *__: Any) -> str:
    parts = BARE_TAG.split(COMMENT.sub("", tokens[place].content))
    parts[::2] = (html.escape(re.sub(r"\\([^\w\s]|_)", r"\1", text)) for text in parts[::2])
    return "".join(parts)


def _words(_: Any, tokens: list[Token], place: int, *__: Any) -> str:
    text = html.escape(tokens[place].content, quote=False)
    return EXPONENT.sub(r'<span class="whole">\g<0></span>', text)


RULES: dict[str, Any] = {
    "text": _words,
    "image": _image,
    "html_block": _raw_html,
    "html_inline": _raw_html,
    "table_open": lambda *_: '<div class="scrolls" tabindex="0"><table>\n',
    "table_close": lambda *_: "</table></div>\n",
}
