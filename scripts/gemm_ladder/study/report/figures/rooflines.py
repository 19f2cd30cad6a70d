"""Each kernel's rate against its arithmetic per byte, under the card's ceilings."""

from matplotlib.figure import Figure

from gemm_ladder.study.report.analysis.counter_tables import ROOFS, counter_tables
from gemm_ladder.study.report.analysis.halves import in_halves
from gemm_ladder.study.report.results import Results, Summary
from gemm_ladder.study.report.style import INK, Look, key, legend, log_scale, marked, panels


def plot_roofline(results: Results, look: Look) -> Figure:
    if not (card := next(iter(counter_tables(results)), None)) or not card.roofs:
        return panels([], 0)[0]
    titles = [f"{ROOFS[r].title}\n{card.ceilings[r].value:,.0f} GB/s, measured" for r in card.roofs]
    figure, grid = panels(titles, 5.6, across=3, sharey=True)
    calls = [call for table in card.drawn for call in table.calls if call.gflops]
    peaks = _peaks(results, card, calls)
    top = max([*(call.gflops for call in calls), *peaks.values()])
    for axes, roof in zip(grid, card.roofs, strict=True):
        bandwidth, placed = card.ceilings[roof].value, [c for c in calls if roof in c.intensities]
        spots = [call.intensities[roof] for call in placed]
        spots += [rate / bandwidth for rate in (top, *peaks.values())]
        left, right = min(spots) / 3, max(spots) * 3
        axes.plot([left, top / bandwidth], [left * bandwidth, top], color=INK, linewidth=1.2)
        for label, peak in peaks.items():
            axes.plot([peak / bandwidth, right], [peak] * 2, _dashes(label), color=INK, lw=1.2)
        for call in placed:
            fill = "full" if call.shape == calls[0].shape else "none"
            axes.plot(call.intensities[roof], call.gflops, fillstyle=fill, **look.dot(call.kernel))
        bottom = min(call.gflops for call in calls) / 2
        log_scale(axes, "xy", xlim=(left, right), ylim=(bottom, top * 2), xlabel="FLOP per byte")
    grid[0].set_ylabel("TFLOP/s, by ncu's durations")
    grid[0].yaxis.set_major_formatter(lambda gflops, _: f"{gflops / 1000:g}")

    stale = {call.kernel: call.stale for call in reversed(calls)}
    keys = [key(marked(name, stale[name]), **look.dot(name)) for name in results.in_order(stale)]
    keys += [key(label, linestyle=_dashes(label)) for label in peaks]
    fills = (
        f"{fill}: at {t.shape}" for fill, t in zip(("Filled", "Hollow"), card.drawn, strict=False)
    )
    legend(figure, keys, 4, ". ".join([card.card.title, *fills]))
    return figure


def plot_bf16_roofline(results: Results, look: Look) -> Figure:
    return plot_roofline(in_halves(results)[0], look)


def _peaks(results: Results, card: Summary, calls: list[Summary]) -> dict[str, float]:
    """The flat roofs in GFLOP/s, under their labels."""
    has_ffma = "ffma" in card.ceilings and not results.precision.half
    peaks = {"FP32 peak, measured": card.ceilings["ffma"].value} if has_ffma else {}
    sheet = card.card.datasheet
    for kernel in (results.kernels[call.kernel] for call in calls):
        if sheet and (factor := kernel.tensor_ceiling(sheet)):
            share = f" / {kernel.tensor_products}" if kernel.tensor_products != 1 else ""
            peaks[f"Tensor peak{share}, datasheet"] = factor * sheet.fp32_tflops * 1000
    return peaks


def _dashes(label: str) -> str:
    return "-" if "measured" in label else "--"
