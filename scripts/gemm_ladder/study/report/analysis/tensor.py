"""Findings about the kernels that do FP32's job on tensor cores."""

from typing import Any

from gemm_ladder.core.describe.kernels import WORTHWHILE_TENSOR_CEILING, Kernel
from gemm_ladder.study.experiments.inputs import FamilyTiming
from gemm_ladder.study.experiments.limits import SustainedTiming
from gemm_ladder.study.experiments.sizes import VariantTiming
from gemm_ladder.study.grouping import grouped
from gemm_ladder.study.report.analysis import Summary
from gemm_ladder.study.report.analysis.dispatchers import sweeps_of
from gemm_ladder.study.report.analysis.speed import NOISE, any_stale, measured, verdict
from gemm_ladder.study.report.results import CardInfo, Results
from gemm_ladder.study.results.rows import Status, Timing


def findings(results: Results) -> dict[str, Any]:
    """The top rung comes first."""
    ours = (kernel for kernel in reversed(results.kernels.values()) if not kernel.description.rival)
    return {"tensor_kernels": [_of(results, k) for k in ours if k.description.tensor_products]}


def _of(results: Results, kernel: Kernel) -> Summary:
    def rows(model: type[Timing]) -> list[Any]:
        return [
            r for card in measured(results, model) for r in card.rows if r.kernel == kernel.name
        ]

    # Tables of rows, whose inner key is the title of a column.
    paths: dict[Any, dict[str, Any]] = {}
    families: dict[str, dict[str, Any]] = {}
    for row in rows(Timing) + rows(VariantTiming):
        forced = f", {row.variant} forced" if hasattr(row, "variant") else ""
        paths.setdefault(row.shape, {})[row.card.title + forced] = row
    for row in rows(FamilyTiming):
        families.setdefault(row.family, {})[f"{row.card.title} at {row.shape}"] = row

    timed = [row for row in rows(FamilyTiming) if row.status == Status.OK]
    columns = {
        (c.card.gpu, s): column for c in measured(results) for s, column in c.columns.items()
    }
    worst_inputs = []  # each beside our fastest plain kernel, on normal input of the same shape
    for key, some in grouped(timed, lambda row: (row.gpu, row.shape)).items():
        if key in columns and (plain := columns[key].best_plain):
            row = min(some, key=lambda row: row.vs_baseline)
            cost, stale = plain.vs_baseline / row.vs_baseline, any_stale((row, plain))
            worst_inputs.append(
                Summary(card=row.card, row=row, plain=plain, cost=cost, stale=stale)
            )

    inputs = grouped([row for row in timed if not row.stale] or timed, lambda row: row.family)
    errors = {
        family: max(
            (r.rel_error / r.baseline_rel_error for r in some if r.baseline_rel_error > 0),
            default=0,
        )
        for family, some in inputs.items()
    }
    slowest = {family: min(row.vs_baseline for row in some) for family, some in inputs.items()}
    bursts = {(row.gpu, row.shape): row for row in rows(Timing) if row.status == Status.OK}
    ceilings = [_ceiling(kernel, card) for card in results.models]
    ceilings.sort(key=lambda ceiling: -(ceiling.factor or 0))
    return Summary(
        kernel=kernel,
        ceilings=ceilings,
        cards_with=lambda prospect: [c.card.title for c in ceilings if c.prospect == prospect],
        paths=paths,
        standard_sweeps=sweeps_of(results, Timing, [kernel.name]),
        loads=[(row.card, bursts.get((row.gpu, row.shape)), row) for row in rows(SustainedTiming)],
        families=families,
        worst_inputs=worst_inputs,
        timed_families=len(inputs),
        has_only_stale_inputs=all(row.stale for row in timed),
        slower_families=[family for family, x in slowest.items() if verdict(x) == "slower"],
        less_accurate_families={family: x for family, x in errors.items() if x > 1 + NOISE},
    )


def _ceiling(kernel: Kernel, card: CardInfo) -> Summary:
    """Computed from a datasheet: the kernel's highest possible rate, over the FP32 peak."""
    factor, prospect = card.datasheet and kernel.tensor_ceiling(card.datasheet), "unsupported"
    if factor:
        is_large = factor >= WORTHWHILE_TENSOR_CEILING
        prospect = "large" if is_large else "small" if factor > 1 else "none"
    return Summary(card=card, factor=factor, prospect=prospect)
