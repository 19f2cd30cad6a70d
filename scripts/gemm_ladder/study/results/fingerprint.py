"""Lets Snakemake follow what files hold, where their dates would mislead it."""

import hashlib
from collections.abc import Iterable
from pathlib import Path

from gemm_ladder.core.files import write_atomically
from gemm_ladder.core.folders import Study

FINGERPRINT = Path("build/record.sha256")
RENDERED = Path("build/rendered.sha256")  # of what the last call left; the report's stamp


def refresh_fingerprint(study: Study) -> None:
    """Keep one file that changes whenever the report's sources do.

    Stored results cannot be a rule's outputs, or Snakemake would delete them. As plain inputs they
    would hide a removed file, and one that is published later in the same call.
    """
    layered = (f for each in study.layers for f in (each.cards, each.kernels, each.templates))
    scripts = sorted(study.scripts.glob("[!.]*.py"))
    write_atomically(study.root / FINGERPRINT, _digest([study.results, *layered, *scripts]))


def note_rendered(study: Study) -> None:
    """Without the stamp the report is still to be made, and a call that skips it leaves it so."""
    if (stamp := study.root / RENDERED).is_file():
        write_atomically(stamp, _digest([study.report]))


def drop_stamp_if_edited(study: Study) -> None:
    """A page that git, an editor or a full disk has changed looks new, but must be made again."""
    if (stamp := study.root / RENDERED).is_file() and stamp.read_bytes() != _digest([study.report]):
        stamp.unlink()


def _digest(places: Iterable[Path]) -> bytes:
    """Of files and whole folders, wherever the study lies."""
    digest = hashlib.sha256()
    for place in places:
        for path in (place, *sorted(place.rglob("[!.]*"))):
            if path.is_file() and path.suffix not in (".pyc", ".log"):
                digest.update(bytes(path.relative_to(place.parent)) + b"\0" + path.read_bytes())
    return f"{digest.hexdigest()}\n".encode()
