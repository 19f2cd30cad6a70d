"""Time limits that stand still while this process is stopped, as it is by Ctrl-Z."""

import subprocess
from collections.abc import Iterator
from contextlib import suppress

SLICE_SECONDS = 0.1


def slices(seconds: float) -> Iterator[float]:
    """Short waits that add up to `seconds`. A pause of any length uses up only one."""
    while seconds > 0:
        yield min(seconds, SLICE_SECONDS)
        seconds -= SLICE_SECONDS


def output_of(process: subprocess.Popen[str], seconds: float) -> str:
    """All that it prints. If it has not ended in time, kills it and raises TimeoutExpired."""
    for wait in slices(seconds):
        with suppress(subprocess.TimeoutExpired):
            return process.communicate(timeout=wait)[0]
    process.kill()
    raise subprocess.TimeoutExpired(process.args, seconds)
