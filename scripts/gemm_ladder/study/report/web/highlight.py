"""Colours code. Few kinds of token get a tag, since the page holds every kernel's source."""

from itertools import groupby

from markupsafe import Markup, escape
from pygments.lexers import get_lexer_by_name
from pygments.token import Comment, Generic, Keyword
from pygments.util import ClassNotFound

LANGUAGES = {".cu": "cuda", ".cuh": "cuda", ".h": "cuda", ".py": "python", ".yaml": "yaml"}
TAGS = (
    *((Comment.Preproc, "b"), (Comment, "i"), (Keyword, "b")),
    *((Generic.Inserted, "ins"), (Generic.Deleted, "del"), (Generic.Subheading, "i")),
)


def highlighted(code: str, language: str) -> Markup:
    try:
        tokens = get_lexer_by_name(language).get_tokens(code)
    except ClassNotFound:
        return escape(code)
    runs = groupby(tokens, lambda token: next((t for kind, t in TAGS if token[0] in kind), ""))
    texts = ((tag, escape("".join(text for _, text in run))) for tag, run in runs)
    return Markup("".join(f"<{tag}>{text}</{tag}>" if tag else text for tag, text in texts))
