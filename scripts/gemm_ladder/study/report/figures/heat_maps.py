"""The figures that are tables of percentages."""

import pandas as pd
import seaborn as sns
from matplotlib.figure import Figure

from gemm_ladder.study.report.analysis.basics import launch_sweeps
from gemm_ladder.study.report.analysis.counter_tables import counter_tables
from gemm_ladder.study.report.results import Results
from gemm_ladder.study.report.style import Look, marked, panels


def plot_unit_use(results: Results, look: Look) -> Figure:
    return _of_counters(results, "busy", "each unit's own peak")


def plot_stalls(results: Results, look: Look) -> Figure:
    return _of_counters(results, "warp_time", "a warp's time")


def plot_launch_shapes(results: Results, look: Look) -> Figure:
    sweeps, tables = launch_sweeps(results), {}
    for best in (each for each in sweeps if each.card is sweeps[0].card):
        rows = sorted(best.rows, key=lambda r: (r.threads_y, r.one_each, not r.blocks, r.blocks))
        cells = pd.Series({(row.down, row.threads_x): 100 * row.rate / best.rate for row in rows})
        table = cells.unstack().reindex(list(dict.fromkeys(row.down for row in rows)))
        down = "Blocks" if best.typed.on_vectors else "Threads down"
        title = marked(f"{best.kernel} on the {best.card.title}: % of its best", best.stale)
        tables[title] = table.rename_axis(index=down, columns="Threads across a block")
    return _draw(tables)


def _of_counters(results: Results, field: str, of: str) -> Figure:
    tables = {}
    for table in (table for card in counter_tables(results)[:1] for table in card.drawn):
        if not (percents := getattr(table, field)).empty:
            title = f"{table.calls[0].card.title} at {table.shape}\n% of {of}"
            tables[title] = percents.set_axis([marked(c.kernel, c.stale) for c in table.calls])
    return _draw(tables)


def _draw(tables: dict[str, pd.DataFrame]) -> Figure:
    figure, grid = panels(list(tables), 1.6 + 0.27 * max(map(len, tables.values()), default=0))
    for axes, table in zip(grid, tables.values(), strict=True):
        sns.heatmap(
            table, ax=axes, cmap="Blues", vmin=0, vmax=100, cbar=False, annot=True, fmt=".0f"
        )
        heads = axes.get_xticklabels()
        axes.set_xticklabels(heads, rotation=35, ha="right", rotation_mode="anchor")
        axes.tick_params("y", labelrotation=0)
    return figure
