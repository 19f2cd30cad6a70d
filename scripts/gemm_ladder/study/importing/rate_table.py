"""Reads a table of kernel, size and rate, and those of Triton's and nvbench's benchmarks."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from gemm_ladder.core.errors import unknown
from gemm_ladder.study.describe.sizes import BY
from gemm_ladder.study.grouping import grouped
from gemm_ladder.study.importing import captions
from gemm_ladder.study.importing.captions import REFERENCES, Caption, read_caption
from gemm_ladder.study.importing.rates import Source, WrittenRate
from gemm_ladder.study.importing.sizes import ORDER, Stated
from gemm_ladder.study.parsing import LineError, units
from gemm_ladder.study.parsing.delimited import Line, Table, find_table, plain
from gemm_ladder.study.parsing.numbers import Token

RATE_CLUE = "flop"
SIZE_CLUE = r"(?:^|[,;\t|])\W*(?:size.)?(?:[mnk]|(?:matrix.)?size|shape)\W*(?:$|[,;\t|])"
TOTALS = ("total", "totals", "grand total", "average")
LONGEST_HEADER = 200  # columns
NVBENCH_TIME = "GPU Time (sec)"

EMPTY = "the {} is empty. Fill it in, or remove the row."
NO_UNIT = "there is no unit for {}. Say --unit TFLOP/s or --unit ms, or name a column with --rate."
NO_RATE = "{} seems to be a peak, a spread or a baseline's. If it is the rate, name it with --rate."
BATCH = "{} may be M: then call it m. If it counts products, the table needs m, n, k and a rate."

WORDS = r"(?:[^\W\d]\w*\b|[ ()\[\]/%,.])*"
SIZE = r"(?:matrix|mat|problem|input) ?(?:size|shape|dims?)|size|shape|dim(?:s|ensions?)?"
SIDE = r"rows|cols|columns|inner(?: dim)?|depth"
AXIS = rf"{SIZE}|{SIDE}|matrix"  # the word beside m, n or k
# What each column may be called, once `plain` has been at its title. The first that fits counts.
TITLES = {
    "kernel": r"kernel(?: ?name)?|name|implementation|algorithm",
    "variant": r"impl|algo|variant|method|version|label|library|backend|provider|operation"
    r"|benchmark",
    "number": r"kernel ?(?:id|number|num|no|idx|index)",
    **{a: rf"(?:(?:{AXIS}) ?\(?)?{a}\)?|{a} ?(?:{AXIS}|\(\w+\))" for a in "mnk"},
    "size": rf"{SIZE}|(?:(?:{SIZE}) ?)?[(\[]?(?:(?P<order>{ORDER})|m ?= ?n ?= ?k|n ?x ?n)[)\]]?",
    "side": SIDE,
    "rate": rf"{WORDS}?\w*?(?P<unit>{units.RATE})\b{WORDS}",
    "time": rf"(?:{WORDS}?[ (\[]|time|duration)?(?P<unit>{units.TIME})[)\]]?",
    "card": r"(?:gpu|card|device)(?: name)?",
    "dtype": r"dtype|(?:data|element|input) ?type|prec(?:ision)?",
    "maybe_dtype": r"type|format|a|t",  # CUTLASS's profiler has A's type under A, nvbench under T
    "passed": r"disposition|status|correct(?:ness)?|pass(?:ed)?|verif\w+|valid\w*|check|ok|success",
    "failed": rf"skipped|{captions.FAILED}",
    # These number the rows, or are measured, and so differ between repeats.
    "aside": r"|#|unnamed: \d+|id|idx|index|no|(?:run|trial|iter|rep|sample|problem)(?:[a-z]*| \w+)"
    r"|.*(?:\b(?:time|date|err|noise|speedup|efficiency|util|bandwidth)|/s(?:ec)?\b|%).*",
    "unknown": r".*",
}
YES = re.compile(
    r"|pass(ed)?|success|ok|true|y(es)?|1|right|correct|valid|done|not verified|[✓✔✅]"
)
NO = re.compile(r"|false|no?|0")
COMMENT = re.compile(r"```|#(?!N/A|[A-Z/0]+[!?])")  # and not a spreadsheet's #DIV/0!
ONE = re.compile(r"1([.,]0*)?")
TYPE_CELL = re.compile(r"[a-z\d]+:(?:row|column)|(?:[suic]|cf)(?:4|8|16|32|64)|\d+[- ]?bits?")
TOLERANCE = re.compile(r"\d*[.,]\d+(?:e-?\d+)?|\d+e-?\d+")  # also goes by the name of precision


class Column(NamedTuple):
    place: int
    title: str
    caption: Caption  # the words beside a unit
    unit: str
    order: str  # of a size's numbers

    def cell(self, line: Line) -> str:
        return " ".join(line.cell(self.place).strip("`*").split())

    def token(self, line: Line) -> Token:
        what = "the time" if units.nanoseconds(self.unit) else "the rate"
        return Token(self.cell(line), line.number, what, self.unit)


Columns = dict[str, list[Column]]  # by role


def find_rate_table(text: str, needs_rates: bool) -> Table | None:
    """Spaces are tried last and strictly, since they also separate the words of a title."""

    def is_header(cells: list[str], strictly: bool = False) -> bool:
        if not 1 < len(cells) <= LONGEST_HEADER or any(cell[:1].isdigit() for cell in cells):
            return False
        roles = _by_role(list(filter(None, cells))).keys()
        known = roles - {"unknown", "aside"}
        if not needs_rates:
            return len(roles) > 1 and not roles.isdisjoint({"size", *"mnk"})
        return "rate" in known and len(known) > 1 and not (strictly and roles - known)

    table = find_table(text, RATE_CLUE if needs_rates else SIZE_CLUE, is_header)
    return table or find_table(text, RATE_CLUE, lambda cells: is_header(cells, True), " ")


def read_rate_table(table: Table, source: Source) -> Iterator[WrittenRate]:
    header = next(table.lines)
    columns = _by_role(header.cells)
    names = columns["kernel"] or columns["number"] or columns["variant"]
    rates = _rate_columns(columns, bool(names), source, header.number)
    times = [_time_column(rate, columns["time"], len(rates) == 1) for rate in rates]
    taken = {column.place for column in (*names, *rates)}
    roles = ("variant", "number", "maybe_dtype", "unknown")
    others = [column for role in roles for column in columns[role] if column.place not in taken]
    width = max(place for place, title in enumerate(header.cells) if title) + 1

    cards: set[str] = set()
    for line in table.lines:
        if _is_decoration(line, header):
            continue
        number, count = line.number, len(line.cells)
        if any(line.cells[width:]):
            raise LineError(number, f"has {count} cells, but the header has {width}.")
        if failure := next(_failures(line, columns), None):
            source.left_out.append(f"line {number} has {failure.title} {failure.cell(line)[:40]}")
            continue
        cards |= {plain(column.cell(line)) for column in columns["card"][:1]} - {""}
        source.devices |= {c.cell(line) for c in columns["card"] if "name" in plain(c.title)} - {""}
        if len(cards) > 1:
            raise LineError(number, "a second card begins. Give each a file of its own.")
        kernel = _kernel(line, names) if names else source.unnamed
        filled = [(rate, time) for rate, time in zip(rates, times, strict=True) if rate.cell(line)]
        if not (kernel and filled):
            raise LineError(number, EMPTY.format("rate" if kernel else "kernel"))
        settings = {column.title.lower(): column.cell(line) for column in others}
        dimensions = _dimensions(line, columns, settings, units.nanoseconds(rates[0].unit), source)
        for rate, time in filled:
            is_named = len(rates) > 1 or (source.unit and not names)
            label = (is_named and rate.caption.name) or kernel
            dtype = captions.type_among(rate.caption.name) or _dtype(line, columns)
            figures = rate.token(line), time.token(line) if time and time.cell(line) else None
            caption = rate.caption._replace(maximum=rate.caption.maximum and rate.title)
            yield WrittenRate(*figures, caption, label, dimensions, dtype, settings)


def _by_role(titles: Sequence[str]) -> Columns:
    columns = defaultdict(list)
    for place, title in enumerate(titles):
        words = re.sub(r" per s(ec(ond)?)?\b", "/s", plain(title[:60].strip("`*#")))
        words = "" if words.endswith("(pow2)") else words  # nvbench gives such an axis twice
        role, found = next((r, m) for r, each in TITLES.items() if (m := re.fullmatch(each, words)))
        unit, order = (found.groupdict().get(part) or "" for part in ("unit", "order"))
        rest = f"{words[: found.start('unit')]} {words[found.end('unit') :]}" if unit else words
        caption = read_caption(rest.replace("%", " percent "))
        order = role if role in "mnk" else order or "mnk" * (role == "size")
        columns[role].append(Column(place, title, caption, unit, order))
    return columns


def _rate_columns(columns: Columns, has_kernels: bool, source: Source, line: int) -> list[Column]:
    """One, or in a table that has no column of kernels, one for each kernel."""
    chosen, rates, bare = source.chosen, columns["rate"], columns["unknown"]
    if not rates and plain(NVBENCH_TIME) in (plain(time.title) for time in columns["time"]):
        chosen, last_axis = chosen or NVBENCH_TIME, min(time.place for time in columns["time"])
        columns["unknown"] = [column for column in bare if column.place < last_axis]
    if chosen:
        offered = [*rates, *columns["time"], *bare, *columns["aside"]]
        if not (named := [column for column in offered if plain(column.title) == plain(chosen)]):
            titles = (column.title for column in rates or offered)
            raise unknown(f"column for --rate in {source.path}:", chosen, titles)
        rates, bare = [column for column in named[:1] if column.unit], named[:1]
    rates = rates or [column._replace(unit=source.unit) for column in bare if source.unit]
    if not (rates or bare) and (times := columns["time"]):
        raise LineError(line, f"there is no rate. For a time, say --rate {times[0].title!r}.")
    if not rates:
        raise LineError(line, NO_UNIT.format(" and ".join(c.title for c in bare) or "the table"))
    if chosen:
        return rates
    # A GFLOP is an amount of work, where a GFLOP/s stands beside it.
    kept = [column for column in rates if not column.unit.endswith("p")] or rates
    kept = captions.most_typical(kept)
    if has_kernels:
        kept = [column for column in kept if not REFERENCES.match(column.caption.name)]
        kept = [column for column in kept if not column.caption.name] or kept
    if not kept:
        raise LineError(line, NO_RATE.format(" and ".join(column.title for column in rates)))
    by_kernel = grouped(kept, lambda column: "" if has_kernels else column.caption.name).values()
    for first, *others in by_kernel:
        for other in others:  # the same rate may stand again in another unit
            if other.caption != first.caption or other.unit[0] == first.unit[0]:
                either = f"{first.title} or {other.title}"
                raise LineError(line, f"the rate may be {either}. Choose one with --rate.")
    return [first for first, *_ in by_kernel]


def _time_column(rate: Column, times: Sequence[Column], is_only_rate: bool) -> Column | None:
    """The time that a rate was computed from, if the titles tell."""
    alike = [time for time in times if time.caption[:2] == rate.caption[:2]]
    if not alike and is_only_rate:
        times = [time for time in times if not REFERENCES.match(time.caption.name)]
        alike = [t for t in times if not t.caption.name or re.search("(?i)time|duration", t.title)]
    return alike[0] if len(alike) == 1 else None


def _failures(line: Line, columns: Columns) -> Iterator[Column]:
    yield from (c for c in columns["passed"] if not YES.fullmatch(plain(c.cell(line))))
    yield from (c for c in columns["passed"] if plain(c.title + c.cell(line)) == "status1")  # or 0?
    yield from (c for c in columns["failed"] if not NO.fullmatch(plain(c.cell(line))))
    yield from (c for c in columns["unknown"] if re.fullmatch(captions.FAILED, plain(c.cell(line))))


def _dtype(line: Line, columns: Columns) -> str:
    stated = [cell for column in columns["dtype"] if (cell := column.cell(line).lower())]
    for column in columns["maybe_dtype"]:
        name = captions.type_named(cell := column.cell(line).lower())
        is_known = name in captions.SPELLINGS and not cell.isdigit()
        if is_known or captions.TYPE_WORD.fullmatch(name) or TYPE_CELL.fullmatch(cell):
            stated.append(cell)
    types = (captions.type_named(cell) for cell in stated if not TOLERANCE.fullmatch(cell))
    return next(filter(None, types), captions.USUAL_TYPE)


def _kernel(line: Line, names: Sequence[Column]) -> str:
    """Several columns make one name, in which a mere number has no part."""
    parts = dict.fromkeys(column.cell(line) for column in names)
    return " ".join([part for part in parts if part and not part.isdigit()] or parts).strip()


def _dimensions(
    line: Line, columns: Columns, settings: dict[str, str], is_a_time: int | None, source: Source
) -> list[Token]:
    stated = Stated()
    for column in (column for role in (*"mnk", "size", "side") for column in columns[role]):
        if len(stated.axes) == 3 and len(column.order) != 1:
            break
        if not (cell := column.cell(line).strip("()[]")):
            raise LineError(line.number, EMPTY.format(column.title))
        stated.add(re.split(f"{BY}|, ", cell), line.number, column.order)
    # A rate allows for a batch, but not a time. And beside N and K, a batch may be M.
    batches = [t for t, cell in settings.items() if "batch" in t and not ONE.fullmatch(cell)]
    is_partial = len(stated.axes) < 3 and len(stated.axes) + len(stated.loose) > 1
    if batches and (is_a_time or is_partial):
        raise LineError(line.number, BATCH.format(batches[0]))
    return stated.settled(source.size, line.number)


def _is_decoration(line: Line, header: Line) -> bool:
    """A rule, a comment, a note without figures, a spreadsheet's total, or the header again."""
    filled = [cell for cell in line.cells if cell.strip("-:=+` ")]
    is_note = len(filled) == 1 and len(filled[0].split()) > 2
    if not filled or is_note or line.cells == header.cells:
        return True
    return bool(COMMENT.match(filled[0])) or plain(filled[0]).strip("*:") in TOTALS
