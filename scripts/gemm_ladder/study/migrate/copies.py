"""Takes the copies of our files out of a study. CHANGELOG.md has the rules as a table.

They are known by their digests: 0.2.0 listed them in the study, and 0.1.0.sha256 has 0.1.0's.
"""

import hashlib
from codecs import BOM_UTF8
from pathlib import Path

from gemm_ladder.core.describe.sources import tokens
from gemm_ladder.core.folders import bundled_study
from gemm_ladder.study.layout import SHARED_HEADERS, Files, frame, kernel_files, read_files

MANIFEST = ".gemm-ladder.sha256"
FIRST_RULES = "workflow/rules/common.smk"
HASH_TABLE = "kernels/released_hashes.csv"


def drop_copies(files: Files, notes: list[str]) -> list[str]:
    """Returns the edited kernels and templates, which stay."""
    ours = read_files(bundled_study().root, ["kernels", "report/templates", "config/gpus"])
    first = _digests(Path(__file__).with_name("0.1.0.sha256").read_bytes())
    given = _digests(files.pop(MANIFEST)) if MANIFEST in files else first
    known = {*given.items(), *first.items(), *((name, _digest(ours[name])) for name in ours)}
    files.pop(HASH_TABLE, None)
    copies = {name for name in files if (name, _digest(files[name])) in known}
    edited = sorted(files.keys() & given.keys() - copies)

    for name in ours.keys() & given.keys() - files.keys():
        if name.startswith("report/templates/sections/"):
            files[name] = b""  # the owner had taken it out
    for name in copies - _needed(files, copies, ours, notes):
        del files[name]
    for name in (name for name in edited if name.endswith(("Snakefile", ".smk"))):
        added = _added_lines(files.pop(name), given[name])
        if added:
            files[name] = frame().get(name, b"") + added
        kept = "Only the lines that you added stay" if added else "Yours is in the backup"
        notes.append(f"{name} is edited, but our rules now come from the package. {kept}.")
    for name, content in frame().items():
        files.setdefault(name, content)
    return [name for name in edited if name.startswith(("kernels/", "report/"))]


def _needed(files: Files, copies: set[str], ours: Files, notes: list[str]) -> set[str]:
    """The copies that the owner's kernels are built from, and all of a kernel that was edited."""

    def code(content: bytes) -> tuple[str, ...]:
        return tokens(content.decode("utf-8-sig", errors="replace").replace("\r\n", "\n"))

    shared = (name for name in files.keys() & ours.keys() if name.startswith(SHARED_HEADERS))
    unchanged = {name for name in shared if code(files[name]) == code(ours[name])}
    needed = set()
    for name in (name for name in files if name.startswith("kernels/") and name.endswith(".yaml")):
        reached = kernel_files(files, name)
        # Code as written names its folders of headers, so it would not find the package's.
        reached -= set() if b"\ninclude:" in files[name] else unchanged
        if reached - copies:
            needed |= reached
            if name in copies:
                notes.append(f"{name} stays in place of ours, as it is built from an edited file.")
    return needed


def _added_lines(content: bytes, given: str) -> bytes:
    """What follows our copy, if that is the only edit."""
    lines = content.splitlines(keepends=True)
    ends = (n for n in range(len(lines)) if _digest(b"".join(lines[:n])) == given)
    return b"".join(lines[next(ends, len(lines)) :])


def _digest(content: bytes) -> str:
    """The same for a copy that git or an editor has saved in Windows' way."""
    return hashlib.sha256(content.removeprefix(BOM_UTF8).replace(b"\r\n", b"\n")).hexdigest()


def _digests(listing: bytes) -> dict[str, str]:
    """From the format of sha256sum."""
    lines = (line.partition("  ") for line in listing.decode("utf-8-sig", "replace").splitlines())
    return {name: digest for digest, _, name in lines if name}
