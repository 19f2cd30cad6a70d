"""What `try` can say of a kernel without a card: the compiler's errors, registers and occupancy."""

import ast

from tabulate import tabulate

from gemm_ladder.core.compile.nvcc import call_arguments
from gemm_ladder.core.compile.nvrtc import CompileError
from gemm_ladder.core.compile.resources import compile_resources
from gemm_ladder.core.describe.cards import (
    Datasheet,
    Multiprocessor,
    load_datasheets,
    resolve_card,
    split_label,
)
from gemm_ladder.core.describe.kernels import Kernel
from gemm_ladder.core.errors import StudyError
from gemm_ladder.core.folders import Study, shown
from gemm_ladder.study.results.rows import Resources, Status

USUAL_CARD = "h100"


def card_named(typed: str | None, study: Study) -> tuple[str, Datasheet]:
    datasheets = load_datasheets(study)
    usual = USUAL_CARD if USUAL_CARD in datasheets else next(iter(datasheets), USUAL_CARD)
    gpu = resolve_card(split_label(typed or usual)[0], datasheets, ())
    return gpu, datasheets[gpu]


def compiled(kernel: Kernel, sm: Multiprocessor) -> list[Resources]:
    """Raises with all that the compiler said."""
    if kernel.description.function:
        for path, text in kernel.files.items():
            try:
                ast.parse(text)
            except SyntaxError as error:
                raise CompileError(f"{shown(path)}({error.lineno}): {error.msg}.") from None
    if not kernel.is_compiled:
        return []
    rows, log = compile_resources(kernel, sm)
    if failed := next((row for row in rows if row.status == Status.COMPILE_ERROR), None):
        said = [line for line in log.splitlines() if not line.startswith("ptxas info")]
        if kernel.description.call and failed.detail.startswith("call("):
            said += ["", f"The call is {kernel.description.call}"]
            said += [f"It may use {call_arguments(kernel)}."]
        raise CompileError("\n".join(["It does not compile.", "", *said]))
    return rows


def as_text(kernel: Kernel, sheet: Datasheet) -> str:
    rows = compiled(kernel, sheet)
    if not rows:
        return "It has nothing to compile before it runs on a card."
    if rows[0].status != Status.OK:
        raise StudyError(f"It cannot run on the {sheet.title}: {rows[0].detail}.")
    lines = [
        [
            row.entry or "(no kernel of its own)",
            *(row.registers, row.spill_bytes, row.shared_bytes, row.threads, row.blocks_per_sm),
            row.occupancy and f"{row.occupancy:.1%}, limited by {row.limited_by}",
        ]
        for row in rows
    ]
    heads = ["registers", "spilled bytes", "shared bytes", "threads", "blocks per SM", "occupancy"]
    notes = {row.detail for row in rows if row.detail}
    table = tabulate(lines, ["kernel", *heads], missingval="?")
    return "\n\n".join([f"Compiled for the {sheet.title} (sm_{sheet.sm}).", table, *notes])
