"""The rows of one kernel's tuning on one card, and how far they say that it has come."""

from pathlib import Path
from typing import Any

from gemm_ladder.core.describe.kernels import Kernel
from gemm_ladder.core.describe.shapes import Shape
from gemm_ladder.study.results.publish import merge
from gemm_ladder.study.results.rows import Finalist, Trial
from gemm_ladder.study.results.runs import card_folders
from gemm_ladder.study.results.staged import StagedRows
from gemm_ladder.study.results.tables import read_table
from gemm_ladder.study.results.winners import applies, winners
from gemm_ladder.study.tune.tuner import Progress, Timed


class Ledger:
    def __init__(self, kernel: Kernel, card_folder: Path, unpublished: StagedRows) -> None:
        """`unpublished` is what an earlier job found, which may have been stopped."""
        self.kernel = kernel
        models: list[type[Any]] = [Trial, Finalist]
        self.new = {m: [row for row in unpublished.of(m) if applies(row, kernel)] for m in models}
        self._stored = {model: read_table(card_folder, model) for model in models}
        finals = (read_table(folder, Finalist) for folder in card_folders(card_folder.parent))
        self._rivals = [row for final in finals for row in winners(kernel, final)]

    def progress(self, shape: Shape) -> Progress:
        final = self.rows(Finalist, shape)  # one whose winner has lapsed must be held again
        return Progress(
            rivals=list(dict.fromkeys(row.setting for row in self._rivals if row.shape == shape)),
            speeds={row.setting: row.vs_baseline for row in self.rows(Trial, shape)},
            raced={row.setting for row in final if any(each.won for each in final)},
        )

    def rows(self, model: type[Trial | Finalist], shape: Shape) -> list[Any]:
        rows = merge(self._stored[model], self.new[model])
        return [row for row in rows if row.shape == shape and applies(row, self.kernel)]

    def add(self, timed: Timed, stamp: dict[str, Any]) -> None:
        names = {"kernel": self.kernel.name, "dtype": self.kernel.precision.dtype}
        cells = names | timed.shape._asdict() | stamp
        rows = [timed.model(parameters=str(s), **own, **cells) for s, own in timed.columns.items()]
        self.new[timed.model] = merge(self.new[timed.model], rows)
