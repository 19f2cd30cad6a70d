"""A job on the card: its turn there, the run that it belongs to, its log and its rows."""

import fcntl
import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import IO, Any

from gemm_ladder.core.describe.cards import (
    DriverFacts,
    card_id,
    load_datasheets,
    short_name,
    split_label,
)
from gemm_ladder.core.errors import NoCardError, StudyError
from gemm_ladder.core.files import write_atomically
from gemm_ladder.core.folders import find_study
from gemm_ladder.study import gpu
from gemm_ladder.study.gpu.interface import Device
from gemm_ladder.study.gpu.switches import drop_switches
from gemm_ladder.study.jobs import Job
from gemm_ladder.study.measure.benchmark import Columns
from gemm_ladder.study.measure.isolate import NoTimeError, Send, Worker
from gemm_ladder.study.plan.cards import DeviceSlot
from gemm_ladder.study.plan.plan import Plan
from gemm_ladder.study.results.rows import MACHINE_FAULTS, Status, now
from gemm_ladder.study.results.runs import Run
from gemm_ladder.study.results.staged import StagedRows
from gemm_ladder.study.results.tables import AnyRow

IN_USE = (
    "Warning: another process was using {gpu}, so its times may be too long. They replace no other "
    "time of the same code, and the next call measures them again."
)

# Jobs take turns on the card by a lock, so that the next can start up while one measures.
LOCK = Path("build/card.lock")
QUEUE_LENGTH = 4  # jobs that are started at once: one has the card, and the others get ready


class CardJob(Job):
    def __init__(self, plan: Plan, gpu: str) -> None:
        if gpu not in (*plan.slots, *plan.stored):  # a job's own plan has no slots
            raise StudyError(f"{gpu} is not a card that this call measures.")
        self.gpu, self.method = gpu, plan.settings.method
        self.slot = plan.slots.get(gpu, DeviceSlot())

    def main(self, started: str, output: str, log: str, *inputs: str) -> None:
        self.begin(started, Path(output), Path(log))
        try:
            self.measure(*inputs)
        except NoTimeError as failure:
            self.tell(f"Not all of {self.output.stem} was measured ({failure}).")
        self.save(self.output)

    def measure(self, *inputs: str) -> None:
        """Adds the rows."""

    def begin(self, started: str, output: Path, log: Path) -> None:
        self.study, self.output, self.staged = find_study(), output, StagedRows()
        self._origin: dict[str, Any] = {"started": started, "commit": _commit(self.study.root)}
        self._run = self.slot.card and Run(**self._origin, card=self.slot.card)
        write_atomically(log, "")
        self._log = log
        self.slot.take()

    def save(self, path: Path) -> None:
        self.staged.logs = {self._log.name: self._log.read_text(encoding="utf-8")}
        self.staged.write(path)

    def turn(self) -> AbstractContextManager[None]:
        """To be held whenever the card is looked at or open. A cluster gives each job its own."""
        if self.slot.card is None:
            return nullcontext()
        return turn_on_the_card(self.study.root, self._origin["started"])

    @contextmanager
    def worker(self) -> Iterator[Worker]:
        """Waits for the job's turn."""
        with suppress(Exception):  # the process that needs them will say so
            gpu.load_libraries()
        patience = self.method.hang_seconds + self.method.max_call_seconds
        with self.turn(), closing(Worker(patience, self.open_card, self.log)) as worker:
            yield worker

    def look(self) -> Run:
        """Starts CUDA in this process, which can then have no worker."""
        drop_switches()
        return Run(**self._origin, card=_find_card(self.gpu), card_in_use=gpu.card_in_use())

    def open_card(self, log: Send) -> Device:
        log(run := self.look())  # a card that will not open still has a name
        device = gpu.open_device()
        log(run.model_copy(update={"card": device.facts, "setup": device.setup}))
        return device

    def log(self, message: Run | NoTimeError | str) -> None:
        """Takes note of the card that was found, of a worker's failure, or of a line of text."""
        if isinstance(message, Run):
            self.confirm_card(message.card.name)
            self._run = message
        elif isinstance(message, NoTimeError):
            if self._run is None:
                raise StudyError(message.detail.removeprefix("StudyError: "))
            self.staged.is_spoiled |= message.status in MACHINE_FAULTS
        elif message:
            with self._log.open("a", encoding="utf-8") as file:
                print(message, file=file)

    def confirm_card(self, found: str) -> None:
        if self.slot.card and found == self.slot.card.name:
            return
        if (model := card_id(found, load_datasheets(self.study))) != split_label(self.gpu)[0]:
            raise StudyError(f"This job is for {self.gpu}, but found the {found} (gpu={model}).")

    def tell(self, notice: str) -> None:
        """At once, and again in the summary."""
        print(notice, file=sys.stderr, flush=True)
        self.staged.notices.append(notice)

    def add(self, table: type[AnyRow], found: Columns | NoTimeError, **cells: Any) -> AnyRow:
        """Stages a row, with what was found or with the reason that nothing was."""
        found = vars(found) if isinstance(found, NoTimeError) else {"status": Status.OK} | found
        self.staged.rows.append(row := table(**cells | found | self.stamp()))
        return row

    def stamp(self) -> Columns:
        assert self._run, "a row comes after its card"
        if self._run not in self.staged.runs:
            self.staged.runs.append(self._run)
            self.staged.notices += [IN_USE.format(gpu=self.gpu)] * self._run.card_in_use
            self.staged.is_spoiled |= self._run.card_in_use
        return {"run_id": self._run.run_id, "measured_at": now()}


def identify_card(name: str, output: str) -> None:
    """Asks a node's driver about a card that has no file in config/gpus."""
    if split_label(name)[0] not in short_name((card := _find_card(name)).name):
        raise StudyError(f"This job is for {name}, but found the {card.name}.")
    write_atomically(Path(output), card.model_dump_json())


def _find_card(name: str) -> DriverFacts:
    try:
        return gpu.find_card()
    except NoCardError as error:
        raise StudyError(f"This job is for {name}, but found no card ({error}).") from None


def _commit(root: Path) -> str | None:
    def git(*words: str) -> str:
        command = ["git", *words]
        return subprocess.check_output(command, cwd=root, text=True, stderr=subprocess.DEVNULL)

    with suppress(OSError, subprocess.CalledProcessError):
        edited = git("status", "--porcelain", "--", "kernels", "scripts")
        return git("rev-parse", "HEAD").strip() + ("-edited" if edited else "")
    return None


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
