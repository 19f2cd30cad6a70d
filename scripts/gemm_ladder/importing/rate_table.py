"""Reads a plain table of kernel, size and GFLOP/s."""

import re
from collections.abc import Iterator

from gemm_ladder.errors import StudyError
from gemm_ladder.importing.rates import BY, Quantity, WrittenRate
from gemm_ladder.parsing import units
from gemm_ladder.parsing.delimited import Line, Table, find_table, plain
from gemm_ladder.parsing.numbers import Token

# What each column may be called, once `plain` has been at its title. A group is its unit.
TITLES = {
    "kernel": r"kernel(?: name| id| number)?|name|implementation|algorithm",
    "size": r"(?:matrix |problem )?(?:size|shape)|dim(?:ensions?)?|m ?= ?n ?= ?k",
    "rate": rf"(?:\w+ ?[ (\[])?({units.RATE})[)\]]?",
    "time": rf"(?:(?:\w+ ){{0,2}}(?:time|duration) ?[ (\[])?({units.TIME})[)\]]?",
    "card": r"gpu|card|device",
    **{name: name for name in ("m", "n", "k", "dtype")},
}
CLUE = re.compile("flop", re.IGNORECASE)


def find_rate_table(text: str, where: str) -> Table | None:
    """Spaces are tried last and strictly, since they also separate the words of a title."""

    def is_header(cells: list[str]) -> bool:
        roles = {role for role, _, _ in _roles(cells)}
        return "rate" in roles and len(roles) > 1 and not any(c[:1].isdigit() for c in cells)

    def is_spaced_header(cells: list[str]) -> bool:
        return is_header(cells) and len(list(_roles(cells))) == sum(map(bool, cells))

    table = find_table(text, where, CLUE, is_header)
    return table or find_table(text, where, CLUE, is_spaced_header, " ")


def read_rate_table(
    table: Table, where: str, unnamed: str, size: list[Token]
) -> Iterator[WrittenRate]:
    """Without a column for the kernel it is `unnamed`, and without one for the size, `size`."""
    header = next(table.lines)
    at = f"{where}, line {header.number}"
    columns: dict[str, int] = {}
    unit = {}
    for role, column, unit[role] in _roles(header.cells):
        if columns.setdefault(role, column) != column:
            raise StudyError(f"{at}: two columns hold the {role}. Keep one of them.")
    axes = [axis for axis in "mnk" if axis in columns]
    if len(axes) < 3:
        axes = ["size"] if "size" in columns else axes
    if len(axes) == 2 or not (axes or size):
        raise StudyError(f"{at}: there is no column size, or m, n and k. Add it, or say --size.")
    width = max(column for column, title in enumerate(header.cells) if title) + 1

    cards = set()
    for line in table.lines:
        if _is_decoration(line, header):
            continue
        at = f"{where}, line {line.number}"
        if any(line.cells[width:]):
            raise StudyError(f"{at}: has {len(line.cells)} cells, but the header has {width}.")
        cells = {role: line.cell(column).strip("`*") for role, column in columns.items()}
        if empty := [role for role in ("kernel", *axes, "rate") if cells.get(role) == ""]:
            raise StudyError(f"{at}: the {empty[0]} is empty. Fill it in, or remove the row.")
        cards.add(plain(cells.get("card", "")))
        if len(cards - {""}) > 1:
            raise StudyError(f"{at}: a second card begins. Give each card a file of its own.")
        rate, time = (
            Quantity(Token(cells.get(role, ""), line.number, f"the {role}"), unit.get(role, ""))
            for role in ("rate", "time")
        )
        dimensions = [
            Token(text, line.number, "the size", True)
            for axis in axes
            for text in re.split(BY, cells[axis])
        ]
        label, dtype = (
            " ".join(cells.get("kernel", unnamed).split()),
            cells.get("dtype") or "float32",
        )
        time_if_any = time if time.token.text else None
        yield WrittenRate(label, dimensions or size, rate, time_if_any, dtype.lower())


def _roles(titles: list[str]) -> Iterator[tuple[str, int, str]]:
    """What each known column holds, its place and its unit."""
    for column, title in enumerate(titles):
        for role, pattern in TITLES.items():
            if found := re.fullmatch(pattern, plain(title[:60].strip("`*#"))):
                yield role, column, "".join(found.groups())


def _is_decoration(line: Line, header: Line) -> bool:
    """A rule, a comment, a note without figures, or the header again."""
    filled = [cell for cell in line.cells if cell.strip("-:=+` ")]
    is_note = len(filled) == 1 and len(filled[0].split()) > 2
    return not filled or filled[0].startswith(("#", "```")) or is_note or line.cells == header.cells
