"""What the results show. Templates and figures only word and draw it."""

from types import SimpleNamespace


class Summary(SimpleNamespace):
    """What was found about one thing, under the names that its template uses."""
