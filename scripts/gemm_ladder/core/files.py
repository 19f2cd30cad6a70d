"""Reading text, and writing files so that no interruption leaves half of one."""

import os
import re
import threading
from pathlib import Path
from typing import Any

from gemm_ladder.core.errors import StudyError
from gemm_ladder.core.folders import find_study, shown


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise StudyError(f"{shown(path)} is not UTF-8 text: save it as UTF-8.") from None
    except OSError as error:
        raise StudyError(f"{shown(path)} cannot be read: {error.strerror}.") from None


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


def write_atomically(path: Path, content: str | bytes) -> None:
    """Replace the file whole or not at all. One that already has this content keeps its date."""
    data = content.encode() if isinstance(content, str) else content
    if path.is_file() and path.read_bytes() == data:
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{threading.get_native_id()}.partial")
    try:
        with partial.open("wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
