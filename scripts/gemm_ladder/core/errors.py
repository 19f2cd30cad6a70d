"""Our errors. A StudyError is one that a user can mend."""

import difflib
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager


class StudyError(ValueError):
    """Something is wrong with a setting or a file, and the message says what in one sentence."""


class WrongTypeError(StudyError, TypeError):
    """A kernel was asked for a type of element that it does not have."""


class MissingToolError(StudyError):
    """This machine lacks a compiler, a package or a driver. That says nothing about a kernel."""


class CompileError(StudyError):
    """The message is the compiler's own, with file and line."""


class NoCardError(RuntimeError):
    """The message says why no card can be used."""


class UnsupportedError(RuntimeError):
    """The card or its driver lacks what an experiment needs, or a call cannot be timed."""


class WrongResultError(Exception):
    """The message says where and how."""


def unknown(what: str, name: str, known: Iterable[str]) -> StudyError:
    choices = sorted(known)
    nearest = difflib.get_close_matches(name.lower(), choices, n=1, cutoff=0.5)
    hint = f" (the nearest is {nearest[0]})" if nearest else ""
    return StudyError(f"Unknown {what} {name!r}{hint}: choose from {', '.join(choices)}.")


@contextmanager
def exit_without_traceback() -> Iterator[None]:
    try:
        yield
    except (StudyError, OSError) as error:
        sys.exit(f"Error: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
