"""Findings about the kernels that do FP32's job on tensor cores."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

from gemm_ladder.core.describe.kernels import WORTHWHILE_TENSOR_CEILING, Kernel
from gemm_ladder.core.describe.shapes import Shape
from gemm_ladder.study.experiments.inputs import FamilyTiming
from gemm_ladder.study.experiments.limits import SustainedTiming
from gemm_ladder.study.experiments.sizes import VariantTiming
from gemm_ladder.study.report.analysis.dispatchers import Sweep, sweeps_of
from gemm_ladder.study.report.analysis.speed import NOISE, measured, verdict
from gemm_ladder.study.report.results import CardInfo, Results
from gemm_ladder.study.results.rows import Status, Timing


@dataclass(frozen=True)
class TensorCeiling:
    """Computed from a datasheet: the kernel's highest possible rate, over the FP32 peak."""

    card: CardInfo
    factor: float | None  # None where the kernel does not run

    @property
    def prospect(self) -> Literal["large", "small", "none", "unsupported"]:
        if self.factor is None:
            return "unsupported"
        if self.factor >= WORTHWHILE_TENSOR_CEILING:
            return "large"
        return "small" if self.factor > 1 else "none"


@dataclass(frozen=True)
class WorstInput:
    card: CardInfo
    row: Any
    plain: Any  # our fastest plain kernel, on normal input of the same shape

    @property
    def stale(self) -> bool:
        return bool(self.row.stale or self.plain.stale)

    @property
    def cost(self) -> float:
        """Its time over the plain kernel's."""
        return float(self.plain.vs_baseline / self.row.vs_baseline)


@dataclass(frozen=True)
class TensorFindings:
    kernel: Kernel
    ceilings: list[TensorCeiling]
    # Rows by shape, then under a column's title: each card, and each forced path on it.
    paths: dict[Shape, dict[str, Any]]
    # Rows by family, then under a column's title: each card and shape.
    families: dict[str, dict[str, Any]]
    worst_inputs: list[WorstInput]
    loads: list[tuple[CardInfo, Any, Any]]  # the same call in bursts, and without a pause
    standard_sweeps: list[Sweep]

    def cards_with(self, prospect: str) -> list[str]:
        return [ceiling.card.title for ceiling in self.ceilings if ceiling.prospect == prospect]

    @property
    def slower_families(self) -> list[str]:
        """Than the baseline, on any card at any size."""
        slower = (row for row in self._timed_inputs if verdict(row.vs_baseline) == "slower")
        return list(dict.fromkeys(row.family for row in slower))

    @property
    def less_accurate_families(self) -> dict[str, float]:
        """Where its error is above the baseline's, and by how much at most."""
        found: dict[str, float] = {}
        for row in self._timed_inputs:
            if row.rel_error > (1 + NOISE) * row.baseline_rel_error > 0:
                factor = row.rel_error / row.baseline_rel_error
                found[row.family] = max(factor, found.get(row.family, 0))
        return found

    @property
    def _timed_inputs(self) -> list[Any]:
        rows = (row for by_title in self.families.values() for row in by_title.values())
        timed = [row for row in rows if row.status == Status.OK]
        return [row for row in timed if not row.stale] or timed

    @property
    def has_only_stale_inputs(self) -> bool:
        return all(row.stale for row in self._timed_inputs)

    @property
    def timed_families(self) -> int:
        return len({row.family for row in self._timed_inputs})


def findings(results: Results) -> dict[str, Any]:
    ours = (kernel for kernel in results.kernels.values() if not kernel.description.rival)
    kernels = (kernel for kernel in ours if kernel.description.tensor_products)
    return {"tensor_kernels": [_findings(results, kernel) for kernel in kernels][::-1]}


def _findings(results: Results, kernel: Kernel) -> TensorFindings:
    bursts = {speeds.card.gpu: speeds for speeds in measured(results, Timing)}

    def rows(model: type[Timing]) -> Iterator[tuple[CardInfo, Any]]:
        for speeds in measured(results, model):
            yield from ((speeds.card, row) for row in speeds.rows if row.kernel == kernel.name)

    def burst_column(card: CardInfo, shape: Shape) -> Any:
        return bursts[card.gpu].columns.get(shape) if card.gpu in bursts else None

    paths: dict[Shape, dict[str, Any]] = {}
    for card, row in rows(Timing):
        paths.setdefault(row.shape, {})[card.title] = row
    for card, row in rows(VariantTiming):
        paths.setdefault(row.shape, {})[f"{card.title}, {row.variant} forced"] = row

    families: dict[str, dict[str, Any]] = {}
    worst: dict[str, WorstInput] = {}
    for card, row in rows(FamilyTiming):
        title, column = f"{card.title} at {row.shape}", burst_column(card, row.shape)
        families.setdefault(row.family, {})[title] = row
        if row.status == Status.OK and column and column.best_plain:
            found = WorstInput(card, row, column.best_plain)
            worst[title] = max(worst.get(title, found), found, key=lambda each: each.cost)

    loads = []
    for card, row in rows(SustainedTiming):
        column = burst_column(card, row.shape)
        loads.append((card, column and column.speeds.get(kernel.name), row))

    ceilings = [
        TensorCeiling(card, kernel.tensor_ceiling(card.datasheet))
        for card in results.cards.values()
        if card.datasheet and not card.label
    ]
    ceilings.sort(key=lambda ceiling: -(ceiling.factor or 0))
    sweeps = sweeps_of(results, Timing, [kernel.name])
    return TensorFindings(kernel, ceilings, paths, families, list(worst.values()), loads, sweeps)
