"""Where compiled code is kept between processes."""

import hashlib
import json
import os
import tempfile
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

from platformdirs import user_cache_path

from gemm_ladder.core.files import write_atomically

SEAL_BYTES = hashlib.sha256().digest_size

_scratch = cache(tempfile.TemporaryDirectory)
_locks: dict[Path, threading.Lock] = {}


class Cached(NamedTuple):
    content: bytes
    path: Path  # has the content and then its digest, which a loader of libraries ignores


def cache_folder() -> Path:
    with suppress(OSError):
        if os.access(folder := user_cache_path("gemm-ladder", ensure_exists=True), os.W_OK):
            return folder
    return Path(_scratch().name)  # a read-only home only costs time


def cached(inputs: object, build: Callable[[], bytes]) -> Cached:
    """What `build` makes of `inputs`, which JSON can hold. A damaged file is built again."""
    path = cache_folder() / hashlib.sha256(json.dumps(inputs).encode()).hexdigest()

    def sealed(content: bytes) -> bytes:
        return content + hashlib.sha256(path.name.encode() + content).digest()

    with _locks.setdefault(path, threading.Lock()):  # another thread may be building it
        with suppress(OSError):  # it is not there, or out of reach
            stored = path.read_bytes()
            if stored == sealed(content := stored[:-SEAL_BYTES]):
                return Cached(content, path)
        content = build()
        with suppress(OSError):  # a full disk only costs time
            write_atomically(path, sealed(content))
    return Cached(content, path)
