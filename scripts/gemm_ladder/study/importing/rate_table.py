"""Reads a plain table of kernel, size and GFLOP/s."""

import re
from collections.abc import Iterator, Mapping, Sequence

from gemm_ladder.core.errors import StudyError
from gemm_ladder.study.importing import dtypes
from gemm_ladder.study.importing.rates import (
    BY,
    Quantity,
    WrittenRate,
    in_mnk_order,
    peak_or_best,
    settled_size,
)
from gemm_ladder.study.importing.table_columns import Column, by_role, rate_columns, time_column
from gemm_ladder.study.parsing.delimited import Line, Table, find_table, plain
from gemm_ladder.study.parsing.numbers import Token

CLUE = re.compile("flop", re.IGNORECASE)
TOTALS = ("total", "totals", "grand total", "average")
LONGEST_HEADER = 200  # columns


def find_rate_table(text: str, where: str) -> Table | None:
    """Spaces are tried last and strictly, since they also separate the words of a title."""

    def is_header(cells: list[str]) -> bool:
        if not 1 < len(cells) <= LONGEST_HEADER or any(cell[:1].isdigit() for cell in cells):
            return False
        roles = by_role(cells)
        return "rate" in roles and len(roles) > 1

    def is_spaced_header(cells: list[str]) -> bool:
        return is_header(cells) and sum(map(len, by_role(cells).values())) == sum(map(bool, cells))

    table = find_table(text, where, CLUE, is_header)
    return table or find_table(text, where, CLUE, is_spaced_header, " ")


def read_rate_table(
    table: Table, where: str, unnamed: str, size: list[Token], chosen: str | None
) -> Iterator[WrittenRate]:
    """Without a column for the kernel it is `unnamed`, and without one for the size, `size`."""
    header = next(table.lines)
    at, columns = f"{where}, line {header.number}", by_role(header.cells)
    for role in "mnk":
        if len(twice := columns[role]) > 1:
            raise StudyError(f"{at}: {twice[0].title} and {twice[1].title} both hold {role}.")
    if not (size or any(columns[role] for role in ("size", *"mnk"))):
        raise StudyError(f"{at}: there is no column size, or m, n and k. Add it, or say --size.")
    names = columns["kernel"] or columns["number"] or columns["variant"]
    rates = rate_columns(columns["rate"], bool(names), chosen, at)
    times = [time_column(rate, columns["time"], len(rates) == 1) for rate in rates]
    width = max(column for column, title in enumerate(header.cells) if title) + 1

    cards: set[str] = set()
    for line in table.lines:
        if _is_decoration(line, header):
            continue
        at = f"{where}, line {line.number}"
        if any(line.cells[width:]):
            raise StudyError(f"{at}: has {len(line.cells)} cells, but the header has {width}.")
        cards |= {plain(_cell(line, column)) for column in columns["card"][:1]} - {""}
        if len(cards) > 1:
            raise StudyError(f"{at}: a second card begins. Give each card a file of its own.")
        kernel = _kernel(line, names) if names else unnamed
        filled = [(r, time) for r, time in zip(rates, times, strict=True) if _cell(line, r)]
        if not (kernel and filled):
            empty = "rate" if kernel else "kernel"
            raise StudyError(f"{at}: the {empty} is empty. Fill it in, or remove the row.")
        dimensions = _dimensions(line, columns, size, at)
        dtype = _dtype(line, columns)
        for rate, time in filled:
            figure = _quantity(line, rate, "the rate")
            yield WrittenRate(
                (len(rates) > 1 and rate.caption.name) or kernel,
                dimensions,
                figure,
                _quantity(line, time, "the time") if time and _cell(line, time) else None,
                dtypes.mentioned(rate.caption.name) or dtype or dtypes.USUAL,
                peak_or_best(figure, rate.title) if rate.caption.may_be_peak and not chosen else "",
            )


def _cell(line: Line, column: Column) -> str:
    return line.cell(column.place).strip("`*")


def _quantity(line: Line, column: Column, what: str) -> Quantity:
    return Quantity(Token(_cell(line, column), line.number, what), column.unit)


def _dtype(line: Line, columns: Mapping[str, list[Column]]) -> str:
    """One that we do not know, such as tf32, stays as it is. A tolerance, such as 1e-5, is none."""
    cells = [_cell(line, column).lower() for column in columns["dtype"]]
    others = (_cell(line, column) for column in columns["maybe_dtype"])
    one_word = (cell for cell in others if re.fullmatch(r"[A-Za-z][a-zA-Z\d]*(:\w+)?", cell))
    known = map(dtypes.stated, [*cells, *one_word])
    unknown = (cell for cell in cells if re.fullmatch(r"[a-z].*|16|8", cell))
    return next(filter(None, known), "") or next(unknown, "")


def _kernel(line: Line, names: Sequence[Column]) -> str:
    """Several columns make one name, in which a mere number has no part."""
    parts = dict.fromkeys(" ".join(_cell(line, column).split()) for column in names)
    return " ".join([part for part in parts if part and not part.isdigit()] or parts).strip()


def _dimensions(
    line: Line, columns: Mapping[str, list[Column]], given: list[Token], at: str
) -> Sequence[Token]:
    def lengths(column: Column) -> list[Token]:
        if not (cell := _cell(line, column).strip("()[]")):
            raise StudyError(f"{at}: the {column.title} is empty. Fill it in, or remove the row.")
        found = [Token(text, line.number, "the size", True) for text in re.split(f"{BY}|, ", cell)]
        return in_mnk_order(found, column.order) if len(found) == 3 else found

    axes = [token for axis in "mnk" for column in columns[axis] for token in lengths(column)]
    if len(axes) == 3:
        return axes
    sizes = [lengths(column) for column in columns["size"]]
    if whole := next((size for size in sizes if len(size) == 3), None):
        return whole
    written = [*axes, *(token for size in sizes for token in size)]
    is_cube = len(written) == 1 or any(len(size) == 1 for size in sizes)
    written += [t for column in columns["side"] if _cell(line, column) for t in lengths(column)]
    if is_cube and len({token.text for token in written}) == 1:
        return written[:1]
    return settled_size(written, given, at)


def _is_decoration(line: Line, header: Line) -> bool:
    """A rule, a comment, a note without figures, a spreadsheet's total, or the header again."""
    filled = [cell for cell in line.cells if cell.strip("-:=+` ")]
    is_note = len(filled) == 1 and len(filled[0].split()) > 2
    if not filled or is_note or line.cells == header.cells:
        return True
    return filled[0].startswith(("#", "```")) or plain(filled[0]).strip("*:") in TOTALS
