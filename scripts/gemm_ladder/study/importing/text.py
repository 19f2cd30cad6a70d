"""A user's file as text, in whichever encoding their tools saved it."""

import re
from pathlib import Path

from charset_normalizer import from_bytes

from gemm_ladder.core.errors import StudyError

ENCODINGS = ["utf_8", "utf_16", "cp1252"]  # the first that fits: numbers have no language to go by
# Colours in a log, marks of byte order where files were joined, and what would steer a terminal.
UNPRINTABLE = re.compile(r"\x1b\[[0-9;]{0,20}m|[\x00-\x08\x0b-\x1f\x7f-\x9f\ufeff]")


def read_any_text(path: Path, largest_mib: int, if_too_large: str, if_not_text: str) -> str:
    """The last two are the remedies that an error offers."""
    limit = largest_mib * 2**20
    try:
        with path.open("rb") as file:
            data = file.read(limit + 1)  # a pipe has no size to ask for
    except OSError as error:
        raise StudyError(f"{path} cannot be read: {error.strerror}.") from None
    if len(data) > limit:
        raise StudyError(f"{path} is over the limit of {largest_mib} MiB: {if_too_large}.")
    readable = from_bytes(data, cp_isolation=ENCODINGS, threshold=1)
    text = min(readable, key=lambda match: ENCODINGS.index(match.encoding), default=None)
    if text is None:
        raise StudyError(f"{path} is not text. {if_not_text}")
    return UNPRINTABLE.sub("", re.sub(r"\r+\n?", "\n", str(text))).replace("\xa0", " ")
