"""A job's hold on the card: the process that opens it, the run that it belongs to, its log."""

import subprocess
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext, suppress
from pathlib import Path
from typing import Any

from gemm_ladder.core.describe.cards import short_name, split_label
from gemm_ladder.core.errors import StudyError
from gemm_ladder.core.files import write_atomically
from gemm_ladder.core.folders import Study, find_study
from gemm_ladder.core.gpu.interface import NoCardError
from gemm_ladder.study import gpu
from gemm_ladder.study.gpu.interface import Device
from gemm_ladder.study.gpu.switches import drop_switches
from gemm_ladder.study.measure.isolate import OPENING_SECONDS, NoTimeError, Send, isolated
from gemm_ladder.study.measure.turns import turn_on_the_card
from gemm_ladder.study.plan.params import CardParams
from gemm_ladder.study.results.rows import MACHINE_FAULTS, Status, now
from gemm_ladder.study.results.runs import Run, Setup
from gemm_ladder.study.results.staged import StagedRows

IN_USE = (
    "Warning: another process was using {gpu}, so its times may be too long. They replace no other "
    "time of the same code, and the next call measures them again."
)


class DeviceContext:
    def __init__(self, params: CardParams, started: str, log: str) -> None:
        self.study, self.params, self.log_path = find_study(), params, Path(log)
        self._origin: dict[str, Any] = {"started": started, "commit": _commit(self.study)}
        card = params.slot.card
        self._run = card and Run(**self._origin, card=card)
        self._cited: dict[str, Run] = {}
        self._met_a_fault = False
        write_atomically(self.log_path, "")
        params.slot.take()

    def turn(self) -> AbstractContextManager[None]:
        """To be held whenever the card is looked at or open. A cluster gives each job its own."""
        if self.params.slot.card is None:
            return nullcontext()
        return turn_on_the_card(self.study.root, self._origin["started"])

    def isolated(self, work: Callable[[Device, Send], None]) -> Iterator[Any]:
        """Run `work` on the card, and yield what it sends. Text goes to the log instead."""

        def on_the_card(send: Send) -> None:
            work(_open(self._look(), send), send)

        is_open = False
        patience = self.params.method.hang_seconds + self.params.method.max_call_seconds
        with suppress(Exception):  # the process that needs them will say so
            gpu.load_libraries()
        try:
            with self.turn():
                for message in isolated(on_the_card, OPENING_SECONDS, patience):
                    if isinstance(message, Run):
                        is_open = message.setup != Setup()
                        self.note(message)
                    elif isinstance(message, str):
                        self.log(message)
                    else:
                        yield message
        except NoTimeError as failure:
            detail = failure.detail.removeprefix(f"{NoCardError.__name__}: ")
            if self._run is None:
                raise _no_card(self.params.gpu, detail) from None
            # Until the card is open, nothing that goes wrong is a kernel's doing.
            status = failure.status if is_open else Status.CARD_BUSY
            self._met_a_fault |= status in MACHINE_FAULTS
            raise NoTimeError(status, detail) from None

    def look_here(self) -> Run:
        """Starts CUDA in this process, after which `isolated` cannot be used."""
        try:
            self.note(run := self._look())
        except NoCardError as error:
            raise _no_card(self.params.gpu, error) from None
        return run

    def open_here(self) -> Device:
        return _open(self.look_here(), self.note)

    def note(self, run: Run) -> None:
        self.params.confirm_card(run.card.name)
        self._run = run

    def log(self, line: str) -> None:
        if line:
            with self.log_path.open("a", encoding="utf-8") as file:
                print(line, file=file)

    def stamp(self, outcome: NoTimeError | None = None) -> dict[str, Any]:
        """The columns that tie a row to its code and its run."""
        assert self._run, "a row comes after its card"
        self._cited[self._run.run_id] = self._run
        return {
            "status": outcome.status if outcome else Status.OK,
            "detail": outcome.detail if outcome else "",
            "run_id": self._run.run_id,
            "code_hash": self.params.code_hash,
            "measured_at": now(),
        }

    def staged(self, **contents: Any) -> StagedRows:
        runs = list(self._cited.values())
        logs = {self.log_path.name: self.log_path.read_text(encoding="utf-8")}
        staged = StagedRows(runs=runs, logs=logs, met_a_fault=self._met_a_fault, **contents)
        if any(run.card_in_use for run in runs):
            staged.notices.append(IN_USE.format(gpu=self.params.gpu))
        return staged

    def _look(self) -> Run:
        drop_switches()  # looking starts CUDA
        return Run(**self._origin, card=gpu.find_card(), card_in_use=gpu.card_in_use())


def identify_card(name: str, output: str) -> None:
    """Asks a node's driver about a card that has no file in config/gpus."""
    try:
        card = gpu.find_card()
    except NoCardError as error:
        raise _no_card(name, error) from None
    if split_label(name)[0] not in short_name(card.name):
        raise StudyError(f"This job is for {name}, but found the {card.name}.")
    write_atomically(Path(output), card.model_dump_json())


def _open(run: Run, note: Callable[[Run], None]) -> Device:
    try:
        device = gpu.open_device()
        run = run.model_copy(update={"card": device.facts, "setup": device.setup})
    finally:
        note(run)  # a card that will not open still has a name
    return device


def _no_card(name: str, reason: object) -> StudyError:
    return StudyError(f"This job is for {name}, but found no card ({reason}).")


def _commit(study: Study) -> str | None:
    def git(*words: str) -> str:
        return subprocess.check_output(
            ["git", *words], cwd=study.root, text=True, stderr=subprocess.DEVNULL
        ).strip()

    try:
        edited = git("status", "--porcelain", "--", "kernels", "scripts")
        return git("rev-parse", "HEAD") + ("-edited" if edited else "")
    except (OSError, subprocess.CalledProcessError):
        return None
