"""Jobs take turns on the card by a lock, so that the next can start up while one measures."""

import fcntl
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

LOCK = Path("build/card.lock")
QUEUE_LENGTH = 4  # jobs that are started at once: one has the card, and the others get ready


def queue_length(root: Path) -> int:
    """On a file system that has no locks, a job starts only once the one before has ended."""
    try:
        with _opened(root) as file, suppress(BlockingIOError, PermissionError):
            fcntl.lockf(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError:
        return 1
    return QUEUE_LENGTH


@contextmanager
def turn_on_the_card(root: Path, call: str) -> Iterator[None]:
    """Waits for it. A job that has outlived a killed Snakemake keeps its turn to the end."""
    with _opened(root) as file:
        try:
            fcntl.lockf(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except (BlockingIOError, PermissionError):
            its_call, _, process = (root / LOCK).read_text(encoding="utf-8").partition(" ")
            if process and its_call != call:
                print(f"Waiting for process {process}, of an earlier call.", file=sys.stderr)
            fcntl.lockf(file, fcntl.LOCK_EX)
        except OSError:
            pass  # there are no locks, and so no other job has been started
        file.truncate(0)
        print(call, os.getpid(), end="", file=file, flush=True)
        yield


def _opened(root: Path) -> IO[str]:
    (root / LOCK).parent.mkdir(exist_ok=True)
    return (root / LOCK).open("a", encoding="utf-8")
