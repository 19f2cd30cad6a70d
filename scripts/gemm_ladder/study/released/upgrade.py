"""Brings a study's copies of our files up to this version.

All is worked out from the backup, which is made first, so an interrupted call can be repeated.
"""

import subprocess
import sys
import tempfile
from contextlib import suppress
from datetime import datetime
from pathlib import Path

from gemm_ladder.core.files import read_text, write_atomically
from gemm_ladder.core.folders import Study, bundled_study
from gemm_ladder.study.released.changes import HASH_TABLE, Changes
from gemm_ladder.study.released.copies import (
    MANIFEST,
    PARTS,
    UNFINISHED,
    Files,
    laid_out,
    manifest_of,
    read_files,
)
from gemm_ladder.study.released.hashes import carry_over, hashes_before


def upgrade(study: Study) -> tuple[Path | None, dict[str, str]]:
    """Returns the backup, unless nothing had to change, and a note on each file of the user's."""
    root, unfinished = study.root, study.root / UNFINISHED
    backup = root / read_text(unfinished).strip() if unfinished.exists() else None
    before = backup if backup and backup.is_dir() else root
    old = read_files(before)
    changes = Changes(old, laid_out(before), read_files(bundled_study().root))
    changes.decide(lambda files: _errors(files | read_files(root, ("config", "results"))))
    if not backup and changes.files == old:
        write_atomically(root / MANIFEST, manifest_of(changes.ours))
        return None, changes.notes

    hashes = hashes_before(Study(before))
    if before == root:
        before = _back_up(root)
        write_atomically(unfinished, f"{before.relative_to(root)}\n")
    now = read_files(root)
    for name in sorted(old.keys() | changes.files.keys()):
        wanted = changes.files.get(name)
        if now.get(name) not in (old.get(name), wanted) and name != HASH_TABLE:
            changes.notes[name] = "has changed since the upgrade began, and stays"
        elif wanted is not None:
            write_atomically(root / name, wanted)
        else:
            (root / name).unlink(missing_ok=True)
            with suppress(OSError):  # it holds other files
                (root / name).parent.rmdir()
    carry_over(study, hashes)
    write_atomically(root / MANIFEST, manifest_of(changes.ours))
    unfinished.unlink()
    return before, changes.notes


def _back_up(root: Path) -> Path:
    partial = root / "backups" / f"{datetime.now():%Y-%m-%d-%H%M%S}.partial"
    _write(partial, read_files(root, (*PARTS, MANIFEST)))
    return partial.rename(partial.with_suffix(""))


def _errors(files: Files) -> str:
    words = ("report/ANALYSIS.md", "--cores", "1", "--config", "measure=never")
    with tempfile.TemporaryDirectory() as folder:
        _write(Path(folder), files)
        command = [sys.executable, "-m", "snakemake", *words]
        done = subprocess.run(command, cwd=folder, capture_output=True, errors="replace")
    return f"Failed: {done.stderr}" if done.returncode else ""


def _write(root: Path, files: Files) -> None:
    for name, content in files.items():
        write_atomically(root / name, content)
