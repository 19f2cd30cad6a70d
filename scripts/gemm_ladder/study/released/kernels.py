"""kernels.zip holds kernels/ as release 0.1.0 had it."""

import zipfile
from functools import cache
from pathlib import Path

ARCHIVE = Path(__file__).with_name("kernels.zip")


@cache
def released_header(name: str) -> str:
    """A user's kernel may include one that has since been renamed. Empty if there was none."""
    with zipfile.ZipFile(ARCHIVE) as archive:
        found = {name, f"include/{name}"}.intersection(archive.namelist())
        return archive.read(found.pop()).decode() if found else ""
