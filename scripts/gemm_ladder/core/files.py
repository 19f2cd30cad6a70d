"""Reading text, and writing files so that no interruption leaves half of one."""

import os
import threading
from pathlib import Path

from gemm_ladder.core.errors import StudyError
from gemm_ladder.core.folders import shown


def read_text(path: Path, errors: str = "strict") -> str:
    try:
        return path.read_text(encoding="utf-8-sig", errors=errors)
    except UnicodeDecodeError:
        raise StudyError(f"{shown(path)} is not UTF-8 text: save it as UTF-8.") from None
    except OSError as error:
        raise StudyError(f"{shown(path)} cannot be read: {error.strerror}.") from None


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
