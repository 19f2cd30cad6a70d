"""Jobs take turns on the card by a lock, so that the next can start up while one measures."""

import fcntl
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

LOCK = Path("build/card.lock")
QUEUE_LENGTH = 4  # jobs that are started at once: one has the card, and the others get ready


def queue_length(root: Path) -> int:
    """On a file system that has no locks, a job starts only once the one before has ended."""
    try:
        with _opened(root) as file:
            _try_lock(file)
    except OSError:
        return 1
    return QUEUE_LENGTH


@contextmanager
def turn_on_the_card(root: Path, call: str) -> Iterator[None]:
    """Waits for it. A job that has outlived a killed Snakemake keeps its turn to the end."""
    if queue_length(root) == 1:
        yield
        return
    with _opened(root) as file:
        if not _try_lock(file):
            file.seek(0)
            its_call, _, process = file.read().partition(" ")
            if process and its_call != call:
                print(f"Waiting for process {process}, of an earlier call.", file=sys.stderr)
            fcntl.lockf(file, fcntl.LOCK_EX)
        print(call, os.getpid(), end="", file=file, flush=True)
        try:
            yield
        finally:
            file.truncate(0)


@contextmanager
def closed_gate(path: Path) -> Iterator[Callable[[], None]]:
    """Holds another process at `wait_at_gate`, and yields the function that lets it through."""
    os.mkfifo(path)
    with path.open("r+b", buffering=0) as pipe:  # also as a reader, so that nothing blocks here

        def open_gate() -> None:
            pipe.write(b"1")

        yield open_gate


def wait_at_gate(path: Path) -> None:
    """Ends this process if the one that has closed the gate ends first."""
    pipe = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
    os.set_blocking(pipe, True)
    if not os.read(pipe, 1):
        sys.exit(1)


def _opened(root: Path) -> IO[str]:
    (root / LOCK).parent.mkdir(exist_ok=True)
    return (root / LOCK).open("a+", encoding="utf-8")


def _try_lock(file: IO[str]) -> bool:
    try:
        fcntl.lockf(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except (BlockingIOError, PermissionError):
        return False
    file.truncate(0)
    return True
