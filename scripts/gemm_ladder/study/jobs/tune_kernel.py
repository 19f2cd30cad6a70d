"""Tunes one kernel. A setting that fails, even by taking its process down, is one more trial.

The fastest of many quick trials is partly just the luckiest, so a trial never picks the winner:
it races the defaults afresh. What to do next follows from the rows alone, so a search resumes.
"""

import time
from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import Any

from gemm_ladder.core.describe.kernel import Setting
from gemm_ladder.core.describe.kernels import BASELINE, load_kernels
from gemm_ladder.core.describe.shapes import Shape
from gemm_ladder.study.describe.sizes import by_work
from gemm_ladder.study.jobs.card_job import CardJob
from gemm_ladder.study.measure.isolate import NoTimeError, outcome_of
from gemm_ladder.study.plan.plan import Plan
from gemm_ladder.study.results.publish import merge
from gemm_ladder.study.results.rows import PASSING_TROUBLES, Finalist, Trial, Tuning
from gemm_ladder.study.results.runs import card_folders
from gemm_ladder.study.results.staged import JOURNAL, StagedRows
from gemm_ladder.study.results.tables import read_table
from gemm_ladder.study.results.winners import applies, winners
from gemm_ladder.study.tune import SAME_CODE, Tuner, fastest, pick_winner


class TuneJob(CardJob):
    def __init__(self, plan: Plan, gpu: str, kernel: str) -> None:
        super().__init__(plan, gpu)
        described, settings = plan.kernels[kernel], plan.settings
        dtype = described.types_on(plan.targets[gpu].sm)[0].precision.dtype
        self.names = {"kernel": kernel, "dtype": dtype, "code_hash": described.code_hash}
        self.seconds = settings.tune_seconds / len(plan.tunable)
        # A tile configuration is chosen by the shape, so such a kernel is tuned at each.
        shapes = settings.sizes if described.configurations else [settings.tune_size]
        # Small ones first, so that each rate can foretell how long the next call will take.
        self.shapes = sorted({each.rounded_up(described.multiples) for each in shapes}, key=by_work)

    def measure(self, *words: str) -> None:
        """Its one word is the number of compilers."""
        kernels, self.compilers = load_kernels(self.study), int(*words)
        self.kernel = kernel = kernels[self.names["kernel"]].in_type(self.names["dtype"])
        self.deadline, self.is_late = time.monotonic() + self.seconds, False
        self.journal = self.output.with_suffix(JOURNAL)
        if self.journal.is_file():  # of a job that was stopped
            earlier = StagedRows.read(self.journal)
            self.staged.rows = [row for row in earlier.of(Tuning) if applies(row, kernel)]
            self.staged.runs = earlier.runs
            self.log("".join(earlier.logs.values()).rstrip())
        self.stored = cache(partial(read_table, self.study.results / self.gpu))
        finals = (read_table(folder, Finalist) for folder in card_folders(self.study.results))
        won = [row for final in finals for row in winners(kernel, final) if row.parameters]
        with self.worker() as card:
            self.tuner = Tuner(card, kernel, kernels[BASELINE], self.method)
            for shape in self.shapes:
                self.tuner.is_ready()
                rivals = [row.setting for row in won if row.shape == shape]
                outcome = outcome_of(self._tune, shape, rivals)
                self.save(self.journal)
                lead = "not tuned, " * isinstance(outcome, NoTimeError)
                self.tell(f"{kernel.name} at {shape}: {lead}{outcome}")

    def _tune(self, shape: Shape, rivals: list[Setting]) -> str:
        """`rivals` are the stored winners of any card. However late, a due final is held."""
        is_complete = self._search(shape, rivals)
        speeds, final = self._speeds(shape), self._rows(Finalist, shape)
        best = fastest(speeds)
        entrants = list(dict.fromkeys([Setting(), best or Setting(), *filter(speeds.get, rivals)]))
        raced = {row.setting for row in final if any(each.won for each in final)}  # or it lapsed
        if best is not None and not raced.issuperset(entrants):
            if not all(self._try(self.tuner.check, shape, each) for each in entrants[1:]):
                return self._tune(shape, rivals)
            found = dict(zip(entrants, self.tuner.race(shape, entrants), strict=True))
            winner = pick_winner(found)
            self._record(Finalist, shape, {s: found[s] | {"won": s == winner} for s in found})
        said = ", ".join(_gains(self._rows(Finalist, shape))) or "no winner"
        if same := [row for row in self._rows(Trial, shape) if SAME_CODE in row.detail]:
            said += f" ({same[0].parameters} was not timed, since {same[0].detail})"
        elif is_complete and sum(map(bool, speeds.values())) < 2:
            said += " (no other setting could run: see `tuning` in its description, and trials.csv)"
        return said if is_complete else f"{said} (out of time: run tune again to go on)"

    def _search(self, shape: Shape, rivals: list[Setting]) -> bool:
        """False if time has run out, which it does only after a trial."""
        while batch := self.tuner.next_batch(shape, rivals, self._speeds(shape)):
            for place, setting in enumerate(batch):
                if self.is_late:
                    return False
                if place % self.compilers == 0:
                    self.save(self.journal)
                    self.tuner.compile_all(batch[place : place + self.compilers])
                if columns := self._try(self.tuner.trial, shape, setting):
                    self._record(Trial, shape, {setting: columns})
                self.is_late = time.monotonic() > self.deadline
        return True

    def _try(self, step: Callable[..., Any], shape: Shape, setting: Setting) -> Any:
        """None if the setting has failed, and then it gets a row that says so."""
        self.tuner.is_ready()  # again after a crash, whose checks are not this setting's
        if not isinstance(found := outcome_of(step, shape, setting), NoTimeError):
            return found
        if found.status in PASSING_TROUBLES:
            raise found
        return self._record(Trial, shape, {setting: found})

    def _record(self, table: type[Tuning], shape: Shape, found: Any) -> None:
        rows, cells = self.staged.rows, self.names | shape._asdict()
        new = [self.add(table, found[x], parameters=str(x), **cells) for x in found]
        rows[:] = [x for x in rows if (x.table, x.key) != (table.table, new[0].key)] + new

    def _rows(self, table: type[Tuning], shape: Shape) -> list[Any]:
        rows = merge(self.stored(table), self.staged.of(table))
        return [row for row in rows if row.shape == shape and applies(row, self.kernel)]

    def _speeds(self, shape: Shape) -> dict[Setting, float | None]:
        return {row.setting: row.vs_baseline for row in self._rows(Trial, shape)}


def _gains(final: list[Finalist]) -> Iterator[str]:
    defaults = next((row for row in final if row.setting == Setting()), None)
    for row in filter(lambda row: row.won, final):
        if row is defaults:
            yield "the defaults stay"
        elif defaults and defaults.seconds and row.seconds:
            yield f"{row.parameters} is {defaults.seconds / row.seconds - 1:.1%} faster"
