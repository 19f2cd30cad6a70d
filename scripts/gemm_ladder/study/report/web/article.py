"""Turns the rendered Markdown pages into parts of one HTML document, with their figures inside."""

import base64
import html
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote, unquote

from markdown_it import MarkdownIt
from markdown_it.token import Token

from gemm_ladder.core.files import read_text
from gemm_ladder.study.report.pages.links import LINKED
from gemm_ladder.study.report.web.highlight import highlighted

# The only HTML of a page that stays HTML. A backslash marks text that a template escaped.
BARE_TAG = re.compile(r"(?<!\\)(</?(?:details|summary|sub|sup|br|kbd)(?: open| ?/)?>)")
COMMENT = re.compile(r"(?<!\\)<!--.*?-->", re.DOTALL)
EXPONENT = re.compile(r"\b\d[\d.]*e-\d+")  # which a browser would break at its hyphen
BITMAPS = {".png": "png", ".jpg": "jpeg", ".jpeg": "jpeg", ".gif": "gif", ".webp": "webp"}


class Heading(NamedTuple):
    level: int
    text: str
    anchor: str


class Article(NamedTuple):
    anchor: str
    title: str
    sections: list[Heading]
    html: str


def read_article(
    path: Path, pages: Collection[str], attach: Callable[[str], str | None]
) -> Article:
    """Links to any of `pages` stay in the document, and `attach` places the study's files in it."""
    options = {"xhtmlOut": False, "highlight": lambda code, kind, _: str(highlighted(code, kind))}
    markdown = MarkdownIt("commonmark", options).enable(["table", "strikethrough"])
    for name, rule in RULES.items():
        markdown.add_render_rule(name, rule)
    tokens = markdown.parse(read_text(path))
    headings = list(_anchor_headings(tokens, path.name))
    for token in tokens:
        for child in token.children or ():
            if child.type == "link_open":
                child.attrs |= _link(str(child.attrs.pop("href")), path.name, pages, attach)
    return Article(
        _anchor(path.name),
        next((heading.text for heading in headings if heading.level == 1), path.stem),
        [heading for heading in headings if heading.level == 2],
        markdown.renderer.render(tokens, markdown.options, {"folder": path.parent}),
    )


def _anchor(page: str, fragment: str = "") -> str:
    return f"{page.removesuffix('.md')}/{fragment}"


def _link(
    href: str, page: str, pages: Collection[str], attach: Callable[[str], str | None]
) -> dict[str, str]:
    """A file that is not in the document is only named, since report/ may be served alone."""
    file, _, fragment = href.partition("#")
    target = unquote(file).removeprefix("./") or page
    if target in pages:
        return {"href": f"#{_anchor(target, fragment)}"}
    folder, _, name = file.partition("/")
    if folder not in ("..", LINKED):
        return {"href": href}
    inside = attach(name)
    return {"href": inside} if inside else {"title": unquote(name)}


def _text(token: Token) -> str:
    worded = ("text", "text_special", "code_inline")
    return "".join(child.content for child in token.children or () if child.type in worded)


def _anchor_headings(tokens: list[Token], page: str) -> Iterator[Heading]:
    """Names them as GitHub does, since the pages' links are written for it."""
    seen: Counter[str] = Counter()
    for place, token in enumerate(tokens):
        if token.type == "heading_open":
            text = _text(tokens[place + 1])
            slug = re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-")
            anchor = _anchor(page, f"{slug}-{seen[slug]}" if seen[slug] else slug)
            token.attrs["id"] = anchor
            seen[slug] += 1
            yield Heading(int(token.tag[1]), text, anchor)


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
