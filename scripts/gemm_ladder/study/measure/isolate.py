"""Runs work in processes of its own, since a bad access ruins a CUDA context for good."""

import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from multiprocessing.connection import Connection
from typing import Any, NamedTuple, TypeVar

from gemm_ladder.core.compile.nvrtc import CompileError
from gemm_ladder.core.errors import MissingToolError
from gemm_ladder.core.gpu.interface import UnsupportedError
from gemm_ladder.core.patience import slices
from gemm_ladder.study.check.comparison import Attempt, WrongResultError
from gemm_ladder.study.gpu.interface import Device
from gemm_ladder.study.gpu.resources import first_error
from gemm_ladder.study.results.rows import Status

Send = Callable[..., None]  # text is a line of the log, and no argument just a sign of life
# Runs work on the card in a new process, and yields what that sends.
OnTheCard = Callable[[Callable[[Device, Send], None]], Iterator[Any]]
Item = TypeVar("Item")

# Loading the libraries and opening the card can be slow, and that is no kernel's fault.
OPENING_SECONDS = 300.0

# As the runtime, the driver, cuBLAS and PyTorch spell them.
TROUBLE_TOKENS = {
    Status.OUT_OF_MEMORY: ("MemoryAllocation", "OUT_OF_MEMORY", "ALLOC_FAILED", "OutOfMemory"),
    Status.CARD_BUSY: ("DevicesUnavailable", "DEVICE_UNAVAILABLE"),
    # A launcher's import, Triton's own build, and the compiler's cache.
    Status.MISSING_TOOL: ("ModuleNotFoundError", "find C compiler", "No space left on device"),
}


class NoTimeError(Exception):
    """Why there is no measurement, as a row will say it."""

    def __init__(self, status: Status, detail: str) -> None:
        super().__init__(status, detail)
        self.status, self.detail = status, detail


def explain(error: Exception) -> NoTimeError:
    if isinstance(error, NoTimeError):
        return error
    if isinstance(error, WrongResultError):
        return NoTimeError(Status.WRONG, str(error))
    if isinstance(error, MissingToolError):
        return NoTimeError(Status.MISSING_TOOL, str(error))
    if isinstance(error, CompileError):
        return NoTimeError(Status.COMPILE_ERROR, first_error(str(error)))
    if isinstance(error, UnsupportedError):
        return NoTimeError(Status.UNSUPPORTED, str(error))
    if isinstance(error, MemoryError):
        return NoTimeError(Status.OUT_OF_MEMORY, "the card has too little free memory")
    lines = str(error).strip().splitlines() or [""]
    # Triton gives the place first, then the source, and the reason last.
    last = f" {lines[-1].strip()}" if lines[1:] and lines[0].endswith(":") else ""
    text = f"{type(error).__name__}: {lines[0]}{last}".removesuffix(": ")
    text = " ".join([text, *getattr(error, "__notes__", ())])
    statuses = (s for s, tokens in TROUBLE_TOKENS.items() if any(t in text for t in tokens))
    return NoTimeError(next(statuses, Status.CRASHED), text)


def isolated(
    work: Callable[[Send], None], first_seconds: float, hang_seconds: float
) -> Iterator[object]:
    """Yield what `work` sends. Raise NoTimeError if it fails, dies, or is silent for too long.

    It has `first_seconds` for its first message, and `hang_seconds` for each later one.
    A crash or a hang is blamed on the last Attempt that it sent.
    Forking is safe because the caller never opens the card itself.
    """
    context = multiprocessing.get_context("fork")
    inbox, outbox = context.Pipe(duplex=False)
    process = context.Process(target=_child, args=(work, outbox))
    process.start()
    outbox.close()
    attempt = Attempt()
    try:
        patience = first_seconds
        while any(map(inbox.poll, slices(patience))):
            patience = hang_seconds
            try:
                message = inbox.recv()
            except EOFError:
                process.join(hang_seconds)
                raise NoTimeError(Status.CRASHED, _death(process.exitcode)) from None
            if message is StopIteration:
                return
            if isinstance(message, NoTimeError):
                raise message
            if isinstance(message, Attempt):
                attempt = message
            else:
                yield message
        raise NoTimeError(Status.HUNG, f"no sign of life for {patience:g} s")
    except NoTimeError as failure:
        if attempt and failure.status in (Status.CRASHED, Status.HUNG):
            raise NoTimeError(failure.status, f"{attempt}: {failure.detail}") from None
        raise
    finally:
        process.kill()
        process.join()
        inbox.close()


def answer_of(probe: Callable[[], Any]) -> Any:
    """Asked in another process, since one that has started CUDA cannot fork."""
    (answer,) = isolated(lambda send: send(probe()), OPENING_SECONDS, OPENING_SECONDS)
    return answer


class _Step(NamedTuple):
    has_ended: bool
    result: Any = None


def one_by_one(
    items: list[Item],
    on_the_card: OnTheCard,
    prepare: Callable[[Device, Send, Item], Callable[[], Any]],
) -> Iterator[tuple[Item, Any]]:
    """Takes each item off the list, and yields it with the result of its call or a NoTimeError.

    If an item ruins its process, the rest go on in a new one.
    What goes wrong in `prepare` is no fault of the item, so that is raised.
    """

    def work(device: Device, send: Send) -> None:
        for item in tuple(items):
            call = prepare(device, send, item)
            send(_Step(has_ended=False))
            send(_Step(has_ended=True, result=call()))

    while items:
        has_begun = False
        try:
            for step in (each for each in on_the_card(work) if isinstance(each, _Step)):
                has_begun = not step.has_ended
                if step.has_ended:
                    yield items.pop(0), step.result
        except NoTimeError as failure:
            if not has_begun:
                raise
            yield items.pop(0), failure


def _child(work: Callable[[Send], None], outbox: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # on Ctrl-C the parent ends us
    signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGTSTP})  # before any thread starts
    threading.Thread(target=_exit_with_parent, daemon=True).start()

    def send(message: object = "") -> None:
        outbox.send(message)
        # Ctrl-Z takes effect only here. Within a batch, the timer's gate would give up waiting.
        signal.pthread_sigmask(signal.SIG_UNBLOCK, {signal.SIGTSTP})
        signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGTSTP})

    try:
        work(send)
        sys.stdout.flush()
        outbox.send(StopIteration)  # an exit code of 0 may come from a user's own call of exit
    except Exception as error:
        sys.stdout.flush()
        outbox.send(explain(error))
        os._exit(1)  # or each object on the card would complain, as it goes, of the ruined context


def _exit_with_parent() -> None:
    """Or kill -9 would leave a hung kernel on the card."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _death(exit_code: int | None) -> str:
    if exit_code is not None and exit_code < 0:
        return f"its process died: {signal.strsignal(-exit_code)}"
    return f"its process ended with code {exit_code}"
