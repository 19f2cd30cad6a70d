"""The primer's drawing: the levels of memory, with the leading card's sizes and speeds."""

from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from gemm_ladder.study.report.analysis.speed import lead_card
from gemm_ladder.study.report.results import Results
from gemm_ladder.study.report.style import INK, Look

ARITHMETIC, PRIVATE, COMMON = "#F4D9DD", "#D5ECF8", "#EFE9C8"


def plot_memory_levels(results: Results, look: Look) -> Figure:
    figure = Figure(figsize=(9, 3.1))
    axes = figure.add_axes((0, 0, 1, 1), xlim=(0, 90), ylim=(0, 31))
    axes.set_axis_off()
    said = _figures(results)
    for behind in (2, 1, 0):
        axes.add_patch(Rectangle((1 + behind, 2 + behind), 52, 22, fc="white", ec=INK))
    axes.text(1, 28.5, said.get("title", "A GPU's levels of memory"), fontweight="bold")
    axes.text(2.5, 21.3, said.get("sms", "An SM, one of many"))
    for left, width, colour, name, words in (
        (2.5, 11.5, ARITHMETIC, "lanes", "FP32 lanes,\ntensor cores"),
        (17, 13, PRIVATE, "registers", "Registers,\ndivided among\nits threads"),
        (39, 12.5, PRIVATE, "shared", "L1 and\nshared\nmemory"),
        (62.5, 9, COMMON, "l2", "L2,\nfor all\nSMs"),
        (80, 9, COMMON, "dram", "DRAM,\nglobal\nmemory"),
    ):
        axes.add_patch(Rectangle((left, 3.5), width, 16, fc=colour, ec=INK, linewidth=0.6))
        axes.text(left + width / 2, 13, words, ha="center", va="center")
        axes.text(left + width / 2, 5.5, said.get(name, ""), ha="center", fontweight="bold")
    arrows = ((14, 17, ""), (30, 39, "shared"), (51.5, 62.5, "l2"), (71.5, 80, "dram"))
    for tip, tail, name in arrows:
        axes.annotate("", (tip, 11.5), (tail, 11.5), arrowprops={"arrowstyle": "-|>", "color": INK})
        axes.text(tail - 3.8, 12.8, said.get(f"from {name}", ""), ha="center", fontsize=9)
    return figure


def _figures(results: Results) -> dict[str, str]:
    """A drawing with no card has no numbers."""
    lead = lead_card(results)
    if not lead or not lead.card.facts:
        return {}
    facts, ceilings = lead.card.facts, results.ceilings(lead.card)
    measured = ", and the bandwidths that we measured" if ceilings else ""
    return {
        "title": f"The {lead.card.model_title}'s levels of memory{measured}",
        "sms": f"An SM, one of {facts.sm_count}",
        "lanes": f"{facts.fp32_lanes_per_sm} lanes",
        "registers": "256 KiB",  # on every card that the study runs on
        "shared": f"{facts.shared_kib_per_sm} KiB",
        "l2": f"{lead.card.l2_mib:.3g} MiB",
        "dram": f"{lead.card.memory_gib:.0f} GiB",
    } | {
        f"from {name}": "all SMs:\n" * (name == "shared") + f"{row.value / 1000:.3g}\nTB/s"
        for name, row in ceilings.items()
    }
