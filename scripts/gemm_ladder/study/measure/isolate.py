"""Runs work in a process of its own, since a bad access ruins a CUDA context for good."""

import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable, Collection
from contextlib import closing, suppress
from functools import partial
from typing import Any, TypeVar

from gemm_ladder.core.errors import CompileError
from gemm_ladder.core.patience import slices
from gemm_ladder.study.check.comparison import Attempt, WrongResultError
from gemm_ladder.study.gpu.interface import Device
from gemm_ladder.study.gpu.resources import FAILURES, first_error
from gemm_ladder.study.results.rows import PASSING_TROUBLES, Status

Send = Callable[..., None]  # text is a line of the log, and no argument just a sign of life
Answer = TypeVar("Answer")

# Loading the libraries and opening the card can be slow, and that is no kernel's fault.
OPENING_SECONDS = 300.0
HARMLESS = PASSING_TROUBLES | {Status.UNSUPPORTED}  # any other failure may damage its process

OUR_ERRORS = FAILURES | {WrongResultError: Status.WRONG}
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

    def __str__(self) -> str:
        return f"{self.status}: {self.detail}"


def explain(error: Exception) -> NoTimeError:
    if isinstance(error, NoTimeError):
        return error
    if isinstance(error, CompileError):
        return NoTimeError(Status.COMPILE_ERROR, first_error(str(error)))
    if isinstance(error, MemoryError):
        return NoTimeError(Status.OUT_OF_MEMORY, "the card has too little free memory")
    if type(error) in OUR_ERRORS:
        return NoTimeError(OUR_ERRORS[type(error)], str(error))
    lines = str(error).strip().splitlines() or [""]
    # Triton gives the place first, then the source, and the reason last.
    last = f" {lines[-1].strip()}" if lines[1:] and lines[0].endswith(":") else ""
    text = f"{type(error).__name__}: {lines[0]}{last}".removesuffix(": ")
    text = " ".join([text, *getattr(error, "__notes__", ())])
    statuses = (s for s, tokens in TROUBLE_TOKENS.items() if any(t in text for t in tokens))
    return NoTimeError(next(statuses, Status.CRASHED), text)


class Worker:
    """Runs functions in a fork, which is safe because the caller never opens the card itself.

    The first call starts that process, and so does a call after one that may have damaged it.
    """

    device: Device  # what `open_card` has returned there

    def __init__(
        self,
        patience: float,
        open_card: Callable[[Send], Any] = lambda log: None,
        hear: Callable[[Any], None] = lambda message: None,
    ) -> None:
        """A function may be silent for `patience` seconds. `hear` gets its log and its failure."""
        self._patience, self._open_card, self._hear = patience, open_card, hear
        self._functions: list[Callable[..., Any]] = []
        self._process: Any = None

    def remote(
        self, function: Callable[..., Answer], harmless: Collection[Status] = HARMLESS
    ) -> Callable[..., Answer]:
        """The function, as run in that process. If it fails, dies or hangs: NoTimeError."""
        self.close()  # a fork knows only the functions that came before it
        self._functions.append(function)
        return partial(self._call, len(self._functions) - 1, harmless)

    def log(self, message: object = "") -> None:
        """For those functions to call."""
        sys.stdout.flush()
        self._pipe.send(message)
        # Ctrl-Z takes effect only here. Within a batch, the timer's gate would give up waiting.
        signal.pthread_sigmask(signal.SIG_UNBLOCK, {signal.SIGTSTP})
        signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGTSTP})

    def close(self) -> None:
        if self._process:
            self._process.kill()
            self._process.join()
            self._pipe.close()
        self._process = None

    def _call(self, number: int, harmless: Collection[Status], *arguments: Any) -> Any:
        is_open = bool(self._process)
        try:
            if not is_open:
                self._start()
                is_open = True
            with suppress(ConnectionError):  # it has died, as its answer will show
                self._pipe.send((number, arguments))
            return self._answer(self._patience)
        except NoTimeError as failure:
            if not is_open:  # so far, nothing that goes wrong is a kernel's doing
                failure.status = Status.CARD_BUSY
            if not is_open or failure.status not in harmless:
                self.close()
            self._hear(failure)
            raise

    def _start(self) -> None:
        context = multiprocessing.get_context("fork")
        self._pipe, its_end = context.Pipe()
        (process := context.Process(target=self._serve, args=[its_end])).start()
        self._process = process
        its_end.close()
        self._answer(OPENING_SECONDS)

    def _answer(self, patience: float) -> Any:
        """A crash or a hang is blamed on the last Attempt that was logged."""
        attempt, failure = "", NoTimeError(Status.HUNG, f"no sign of life for {patience:g} s")
        while any(map(self._pipe.poll, slices(patience))):
            try:
                message = self._pipe.recv()
            except (EOFError, ConnectionError):
                self._process.join(patience)
                message = NoTimeError(Status.CRASHED, _death(self._process.exitcode))
            match message:
                case [answer]:
                    return answer
                case NoTimeError():
                    failure = message
                    break
                case Attempt():
                    attempt = message
                case _:
                    self._hear(message)
        if attempt and failure.status in (Status.CRASHED, Status.HUNG):
            failure.detail = f"{attempt}: {failure.detail}"
        raise failure

    def _serve(self, pipe: Any) -> None:
        signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGTSTP})  # before any thread starts
        end_with_parent(on_ctrl_c=signal.SIG_IGN)  # the parent ends us
        self._pipe = pipe

        def call() -> Any:
            self.device = self._open_card(self.log)

        while True:
            try:
                self.log([call()])
            except Exception as error:
                self.log(explain(error))
                # Wait here. As the error goes, each of its objects would complain of the context.
                pipe.poll(None)
            number, arguments = pipe.recv()
            call = partial(self._functions[number], *arguments)


def outcome_of(call: Callable[..., Answer], *arguments: Any) -> Answer | NoTimeError:
    try:
        return call(*arguments)
    except NoTimeError as failure:
        return failure


def answer_of(probe: Callable[[], Answer]) -> Answer:
    """Asked in another process, since one that has started CUDA cannot fork."""
    with closing(Worker(OPENING_SECONDS)) as worker:
        return worker.remote(probe)()


def end_with_parent(on_ctrl_c: signal.Handlers = signal.SIG_DFL) -> None:
    """Or kill -9 would leave this fork behind, perhaps with a hung kernel on the card."""

    def watch() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    signal.signal(signal.SIGINT, on_ctrl_c)
    threading.Thread(target=watch, daemon=True).start()


def _death(exit_code: int | None) -> str:
    if exit_code is not None and exit_code < 0:
        return f"its process died: {signal.strsignal(-exit_code)}"
    return f"its process ended with code {exit_code}"
