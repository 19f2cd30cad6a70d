"""What `try` can say of a kernel without a card: the compiler's errors, registers and occupancy."""

import re
import symtable

from tabulate import tabulate

from gemm_ladder.core.compile.nvcc import C_TYPES, call_arguments
from gemm_ladder.core.describe.cards import Datasheet, Multiprocessor, load_datasheets, split_label
from gemm_ladder.core.describe.kernels import Kernel
from gemm_ladder.core.errors import CompileError, StudyError, unknown
from gemm_ladder.core.folders import find_study, shown
from gemm_ladder.core.gpu.function import load_function
from gemm_ladder.study.gpu.resources import compile_resources
from gemm_ladder.study.measure.isolate import NoTimeError, answer_of
from gemm_ladder.study.parsing.cards import resolve_card
from gemm_ladder.study.results.rows import Resources, Status

USUAL_CARD = "h100"
COLUMNS = ("registers", "spill_bytes", "shared_bytes", "threads", "blocks_per_sm")
HALF_SCALARS = """alpha and beta are floats. For a function that takes pointers to them in the
elements' type: --call '{type} x = alpha, y = beta; launcher(m, n, k, &x, a, b, &y, c)'"""


def card_named(typed: str | None) -> tuple[str, Datasheet]:
    datasheets = load_datasheets(find_study())
    usual = USUAL_CARD if USUAL_CARD in datasheets else next(iter(datasheets), USUAL_CARD)
    gpu = resolve_card(split_label(typed or usual)[0], datasheets, ())
    return gpu, datasheets[gpu]


def check_function(kernel: Kernel) -> None:
    """That it is there. Its file is run only if the name comes from an import."""
    (path, text), name = next(iter(kernel.files.items())), kernel.description.function
    try:
        symbols = symtable.symtable(text, path.name, "exec").get_symbols()
    except SyntaxError as error:
        raise CompileError(f"{shown(path)}({error.lineno}): {error.msg}.") from None
    defined = [each.get_name() for each in symbols if each.is_assigned()]
    if name in defined:
        return
    if not re.search(rf"\b{name}\b|import \*|globals\(", text):
        raise unknown(f"function of {path.name}", name, defined)
    try:
        answer_of(lambda: bool(load_function(kernel)))
    except NoTimeError as failure:  # any other may be for want of a card or a package
        if failure.status == Status.COMPILE_ERROR:
            raise CompileError(failure.detail.removeprefix("error: ")) from None


def compiled(kernel: Kernel, sm: Multiprocessor) -> list[Resources]:
    """Raises with all that the compiler said."""
    if not kernel.is_compiled:
        return []
    rows, log = compile_resources(kernel, sm)
    if failed := next((row for row in rows if row.status == Status.COMPILE_ERROR), None):
        said = [line for line in log.splitlines() if not line.startswith("ptxas info")]
        if kernel.description.call and failed.detail.startswith("call("):
            said += ["", f"The call is {kernel.description.call}"]
            said += [f"It may use {call_arguments(kernel)}."]
            if kernel.precision.half:
                said += [HALF_SCALARS.format(type=C_TYPES[kernel.precision.dtype][0])]
        raise CompileError("\n".join(["It does not compile.", "", *said]))
    if rows[0].status == Status.MISSING_TOOL:
        raise StudyError(f"It cannot be compiled: {rows[0].detail}.")
    return rows


def as_text(kernel: Kernel, sheet: Datasheet) -> str:
    if kernel.description.function:
        check_function(kernel)
    if not (rows := compiled(kernel, sheet)):
        return "It has nothing to compile before it runs on a card."
    if rows[0].status != Status.OK:
        raise StudyError(f"It cannot run on the {sheet.title}: {rows[0].detail}.")
    lines = [
        {"kernel": row.entry or "(no kernel of its own)"}
        | {column.replace("_", " "): getattr(row, column) for column in COLUMNS}
        | {"occupancy": row.occupancy and f"{row.occupancy:.1%}, limited by {row.limited_by}"}
        for row in rows
    ]
    table, notes = tabulate(lines, "keys", missingval="?"), {row.detail for row in rows} - {""}
    return "\n\n".join([f"Compiled for the {sheet.title} (sm_{sheet.sm}).", table, *notes])
