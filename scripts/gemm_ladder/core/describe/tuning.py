"""A setting: one way to build a kernel, as a change from what its description says."""

import re
from typing import NamedTuple

from gemm_ladder.core.errors import StudyError


class Setting(NamedTuple):
    """With nothing given, it is the kernel as described."""

    configuration: str = ""
    changes: tuple[tuple[str, int], ...] = ()  # parameters, by name

    def __str__(self) -> str:
        changes = (f"{name}={value}" for name, value in self.changes)
        return " ".join([self.configuration, *changes]).strip()


def parse_setting(text: str) -> Setting:
    """As in "128x256 stages=3 twins=2"."""
    words = re.sub(r"\s*=\s*", "=", text).split()
    configuration = words.pop(0).lower() if words and "=" not in words[0] else ""
    if not all(re.fullmatch(r"\w+=-?\d+", word) for word in words):
        raise StudyError(f"{text!r} is not a list of parameters, such as tile_k=16 stages=3.")
    pairs = (word.split("=") for word in words)
    return Setting(configuration, tuple(sorted((name, int(value)) for name, value in pairs)))
