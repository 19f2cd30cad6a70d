"""Tables, numbers and units as other programs write them."""

from collections.abc import Iterator
from contextlib import contextmanager

from gemm_ladder.core.errors import StudyError


class LineError(StudyError):
    def __init__(self, line: int, fault: str) -> None:
        super().__init__(f"line {line}: {fault}")


@contextmanager
def in_file(name: object) -> Iterator[None]:
    """Adds the file's name to the fault of a line, so that no reader needs to know it."""
    try:
        yield
    except LineError as error:
        raise StudyError(f"{name}, {error}") from None
