"""Findings about the kernels that do FP32's job on tensor cores."""

from typing import Any

from gemm_ladder.core.describe.kernels import WORTHWHILE_TENSOR_CEILING, Kernel
from gemm_ladder.study.experiments.inputs import FamilyTiming
from gemm_ladder.study.experiments.limits import SustainedTiming
from gemm_ladder.study.experiments.sizes import VariantTiming
from gemm_ladder.study.grouping import grouped
from gemm_ladder.study.report.analysis import Summary
from gemm_ladder.study.report.analysis.speed import NOISE, any_stale, measured, timed_rows, verdict
from gemm_ladder.study.report.analysis.sweeps import sweeps_of
from gemm_ladder.study.report.results import CardInfo, Results
from gemm_ladder.study.results.rows import Status, Timing


def findings(results: Results) -> dict[str, Any]:
    """The top rung comes first."""
    ours = (kernel for kernel in reversed(results.kernels.values()) if not kernel.description.rival)
    return {"tensor_kernels": [_of(results, k) for k in ours if k.description.tensor_products]}


def _of(results: Results, kernel: Kernel) -> Summary:
    def rows(model: type[Timing]) -> list[Any]:
        every = (row for card in measured(results, model) for row in card.rows)
        return [row for row in every if row.kernel == kernel.name]

    found = Summary(kernel=kernel, standard_sweeps=sweeps_of(results, Timing, [kernel.name]))
    ceilings = (_ceiling(kernel, card) for card in results.models)
    found.ceilings = sorted(ceilings, key=lambda ceiling: -(ceiling.factor or 0))
    found.cards_with = lambda kind: [c.card.title for c in found.ceilings if c.prospect == kind]
    bursts = {(row.gpu, row.shape): row for row in rows(Timing) if row.status == Status.OK}
    found.loads = [(r.card, bursts.get((r.gpu, r.shape)), r) for r in rows(SustainedTiming)]

    found.paths, found.families = {}, {}  # tables of rows, whose inner key is a column's title
    for row in rows(Timing) + rows(VariantTiming):
        forced = f", {row.variant} forced" if hasattr(row, "variant") else ""
        found.paths.setdefault(row.shape, {})[row.card.title + forced] = row
    # What `auto` gave to this kernel counts too, where the kernel has no fresh row of its own.
    through_auto = (r for r in timed_rows(results, FamilyTiming) if kernel.name in r.choice.split())
    for row in (*rows(FamilyTiming), *through_auto):
        cells, title = found.families.setdefault(row.family, {}), f"{row.card.title} at {row.shape}"
        cells[title] = min(cells.get(title, row), row, key=lambda each: each.stale)

    every = (row for cells in found.families.values() for row in cells.values())
    timed = [row for row in every if row.status == Status.OK]
    columns = {speeds.card.gpu: speeds.columns for speeds in measured(results)}
    found.worst_inputs = []  # each beside our fastest plain kernel, on normal input of that shape
    for (gpu, shape), some in grouped(timed, lambda row: (row.gpu, row.shape)).items():
        if (column := columns.get(gpu, {}).get(shape)) and (plain := column.best_plain):
            row = min(some, key=lambda row: row.vs_baseline)
            worst = Summary(card=row.card, row=row, plain=plain, stale=any_stale((row, plain)))
            worst.cost = plain.vs_baseline / row.vs_baseline
            found.worst_inputs.append(worst)

    inputs = [row for row in timed if not row.stale] or timed
    found.has_only_stale_inputs = all(row.stale for row in inputs)
    found.timed_families = len({row.family for row in inputs})
    found.slower_families = sorted({r.family for r in inputs if verdict(r.vs_baseline) == "slower"})
    worse = (row for row in inputs if row.rel_error > (1 + NOISE) * row.baseline_rel_error > 0)
    found.less_accurate_families = {
        family: max(row.rel_error / row.baseline_rel_error for row in some)
        for family, some in grouped(worse, lambda row: row.family).items()
    }
    return found


def _ceiling(kernel: Kernel, card: CardInfo) -> Summary:
    """Computed from a datasheet: the kernel's highest possible rate, over the FP32 peak."""
    factor, prospect = card.datasheet and kernel.tensor_ceiling(card.datasheet), "unsupported"
    if factor:
        is_large = factor >= WORTHWHILE_TENSOR_CEILING
        prospect = "large" if is_large else "small" if factor > 1 else "none"
    return Summary(card=card, factor=factor, prospect=prospect)
