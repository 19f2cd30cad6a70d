"""Where compiled code is kept between processes."""

import os
import tempfile
from contextlib import suppress
from functools import cache
from pathlib import Path

from platformdirs import user_cache_path

_scratch = cache(tempfile.TemporaryDirectory)


def cache_folder() -> Path:
    with suppress(OSError):
        if os.access(folder := user_cache_path("gemm-ladder", ensure_exists=True), os.W_OK):
            return folder
    return Path(_scratch().name)  # a read-only home only costs time
