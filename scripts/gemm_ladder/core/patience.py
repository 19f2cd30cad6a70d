"""Time limits that stand still while this process is stopped, as it is by Ctrl-Z."""

import os
import signal
import subprocess
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress

SLICE_SECONDS = 0.1


def slices(seconds: float) -> Iterator[float]:
    """Short waits that add up to `seconds`. A pause of any length uses up only one."""
    while seconds > 0:
        yield min(seconds, SLICE_SECONDS)
        seconds -= SLICE_SECONDS


def run_tool(
    command: Sequence[str],
    seconds: float,
    meanwhile: Callable[[], object] = lambda: None,
    cwd: str = ".",
) -> tuple[int, str]:
    """Its exit status and all that it prints. Raises TimeoutExpired `seconds` after `meanwhile`."""
    with subprocess.Popen(
        command,
        cwd=cwd,
        env=os.environ | {"LC_ALL": "C"},  # we read its messages and numbers
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
        start_new_session=True,  # so that it and the programs under it end together
    ) as process:
        try:
            meanwhile()
            print(file=process.stdin)  # a tool that must not go on before this can wait for a line
            for wait in slices(seconds):
                with suppress(subprocess.TimeoutExpired):
                    said = process.communicate(timeout=wait)[0]
                    return process.returncode, said
            raise subprocess.TimeoutExpired(command, seconds)
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
