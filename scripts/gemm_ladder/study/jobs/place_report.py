"""Copies finished drafts into report/."""

from pathlib import Path

from gemm_ladder.core.files import write_atomically


def main(drafts: str, *files: str) -> None:
    """Each of `files` has its draft at the same path under `drafts`."""
    for path in map(Path, files):
        write_atomically(path, (drafts / path).read_bytes())
