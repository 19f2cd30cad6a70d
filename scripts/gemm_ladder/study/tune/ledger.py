"""The rows of one kernel's tuning on one card, and how far they say that it has come."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from gemm_ladder.core.describe.kernels import Kernel
from gemm_ladder.core.describe.shapes import Shape
from gemm_ladder.core.describe.tuning import Setting
from gemm_ladder.study.results.publish import merge
from gemm_ladder.study.results.rows import Finalist, Trial
from gemm_ladder.study.results.runs import card_folders
from gemm_ladder.study.results.staged import StagedRows
from gemm_ladder.study.results.tables import read_table
from gemm_ladder.study.results.winners import applies, winners
from gemm_ladder.study.tune.tuner import Final, Progress, Tried


class Ledger:
    def __init__(self, kernel: Kernel, card_folder: Path, unpublished: StagedRows) -> None:
        """`unpublished` is what an earlier job found, which may have been stopped."""
        self.kernel = kernel
        self.trials = [row for row in unpublished.of(Trial) if applies(row, kernel)]
        self.finalists = [row for row in unpublished.of(Finalist) if applies(row, kernel)]
        self._stored_trials = read_table(card_folder, Trial)
        self._stored_finalists = read_table(card_folder, Finalist)
        folders = card_folders(card_folder.parent)
        self._rivals = [
            row for folder in folders for row in winners(kernel, read_table(folder, Finalist))
        ]

    def progress(self, shape: Shape) -> Progress:
        final = self.final_at(shape)  # one whose winner has lapsed must be held again
        return Progress(
            rivals=list(dict.fromkeys(row.setting for row in self._at(shape, self._rivals))),
            speeds={row.setting: row.vs_baseline for row in self.trials_at(shape)},
            raced={row.setting for row in final if any(each.won for each in final)},
        )

    def trials_at(self, shape: Shape) -> list[Trial]:
        return self._at(shape, merge(self._stored_trials, self.trials))

    def final_at(self, shape: Shape) -> list[Finalist]:
        return self._at(shape, merge(self._stored_finalists, self.finalists))

    def add(self, event: Tried | Final, stamp: dict[str, Any]) -> None:
        def cells(setting: Setting) -> dict[str, Any]:
            names = {"kernel": self.kernel.name, "dtype": self.kernel.precision.dtype}
            return {**names, "parameters": str(setting), **event.shape._asdict()}

        if isinstance(event, Tried):
            trial = Trial(**cells(event.setting), **event.columns, **stamp)
            self.trials = merge(self.trials, [trial])
        else:
            final = [
                Finalist(**cells(setting), **columns, **stamp, won=setting == event.winner)
                for setting, columns in event.entrants.items()
            ]
            self.finalists = merge(self.finalists, final)

    def _at(self, shape: Shape, rows: Iterable[Any]) -> list[Any]:
        return [row for row in rows if row.shape == shape and applies(row, self.kernel)]
