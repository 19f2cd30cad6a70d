"""Keeps a user's own folders out of what is stored."""

import re
from pathlib import Path
from typing import Any

from gemm_ladder.core.folders import find_study


def without_paths(content: Any) -> Any:
    """A text, or lists and dicts of them, with no path that would give away the user's name."""
    home = Path.home()
    roots = [re.escape(f"{root}/") for root in (find_study().root, Path.cwd()) if root.name]
    homes = [re.escape(str(folder)) for folder in (home, home.resolve()) if folder.name]
    homes += [rf"(?:/[\w.+-]+)+?/{re.escape(home.name)}"] if home.name else []  # /scratch/alice
    start = r"(?:(?<![\w.~/-])|(?<=-[IL])|(?<=file://))"
    root, user = ("|".join(choices) or "(?!)" for choices in (roots, homes))
    pattern = re.compile(rf"{start}(?:({root})|(?:{user})(?![\w-]))")

    def cleaned(part: Any) -> Any:
        if isinstance(part, dict):
            return {key: cleaned(value) for key, value in part.items()}
        if isinstance(part, list):
            return list(map(cleaned, part))
        return pattern.sub(lambda m: "" if m[1] else "~", part) if isinstance(part, str) else part

    return cleaned(content)
