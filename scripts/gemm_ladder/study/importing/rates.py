"""A rate from a log or a table, from how it was written to the row that is stored."""

import itertools
import shlex
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from pathlib import Path
from typing import NamedTuple

from gemm_ladder.core.describe.shapes import Shape
from gemm_ladder.core.errors import StudyError
from gemm_ladder.study.describe.sizes import parse_shape
from gemm_ladder.study.importing.captions import MAXIMUM, USUAL_TYPE, Caption
from gemm_ladder.study.importing.store import ImportedRate
from gemm_ladder.study.parsing import LineError, units
from gemm_ladder.study.parsing.delimited import plain
from gemm_ladder.study.parsing.numbers import Mark, Token, value
from gemm_ladder.study.profile.ncu_export import Launch

MOST_RATES = 10_000
TOLERANCE = Decimal("0.02")  # beyond what rounding explains
PLAUSIBLE = (Decimal("1e-30"), Decimal("1e30"))


class WrittenRate(NamedTuple):
    rate: Token  # or the time, where there is nothing else
    time: Token | None
    caption: Caption
    label: str = ""  # what the file calls the kernel
    dimensions: Sequence[Token] = ()  # one for a cube, or m, n and k
    dtype: str = USUAL_TYPE
    settings: Mapping[str, str] = {}  # in a table, its cells in the columns that we do not know
    context: Sequence[str] = ()  # in a log, its line and the last few since the rate before
    is_bare: bool = False  # whether that line has nothing else, as a summary's


@dataclass
class Source:
    """One file, the options that say how to read it, and what it holds: rates or launches."""

    path: Path
    size: Shape | None = None
    chosen: str = ""  # by --rate
    unit: str = ""
    rates: list[ImportedRate] = field(default_factory=list)  # under the file's labels, of no card
    launches: list[Launch] = field(default_factory=list)
    usual_names: Mapping[str, str] = field(default_factory=dict)  # by the file's labels
    devices: set[str] = field(default_factory=set)
    left_out: list[str] = field(default_factory=list)  # why, for each run that failed

    @property
    def unnamed(self) -> str:
        """What a kernel is called that the file does not name."""
        return "".join(filter(str.isprintable, self.path.stem)).strip() or "unnamed"


def within_limit(rates: Iterable[WrittenRate]) -> list[WrittenRate]:
    if len(kept := list(itertools.islice(rates, MOST_RATES + 1))) > MOST_RATES:
        raise LineError(kept[-1].rate.line, f"passes the limit of {MOST_RATES:,} rates: split it.")
    return kept


def understood(written: Sequence[WrittenRate], mark: Mark, chosen: str) -> Iterator[ImportedRate]:
    """Rows of one kernel and size that differ in a setting are no repeats: it joins their names."""
    rows, values = [_row(each, mark, chosen) for each in written], defaultdict(set)
    for each, row in zip(written, rows, strict=True):
        for title, cell in each.settings.items():
            values[row.kernel, title, row.key].add(cell.lower())
    differing = {(kernel, title) for (kernel, title, _), cells in values.items() if len(cells) > 1}
    for each, row in zip(written, rows, strict=True):
        own = (f"{t}={cell}" for t, cell in each.settings.items() if (row.kernel, t) in differing)
        yield row.model_copy(update={"kernel": " ".join([row.kernel, *own]).lower()})


def _row(written: WrittenRate, mark: Mark, chosen: str) -> ImportedRate:
    rate, time, (_, _, maximum), *_ = written
    sizes = [f"{value(token, mark).normalize():f}" for token in written.dimensions]
    try:
        shape = parse_shape("x".join(sizes))
    except StudyError as error:
        raise LineError(rate.line, str(error)) from None
    work, (gflops, gflops_slack) = Decimal(shape.flops) / 10**9, _measure(rate, mark)
    if not gflops:
        raise LineError(rate.line, f"{rate.what} is 0. Remove the line if the run failed.")
    seconds, warning = Decimal(0), ""
    if units.nanoseconds(rate.unit):
        gflops, seconds = Decimal(f"{work / gflops:.6g}"), gflops
    elif time:
        seconds, slack = _measure(time, mark)
        least = (gflops - gflops_slack) * (seconds - slack) * (1 - TOLERANCE)
        most = (gflops + gflops_slack) * (seconds + slack) * (1 + TOLERANCE)
        if not least <= work <= most:
            said, meant = float(gflops), float(work / seconds if seconds else "inf")
            warning = f"the rate is {said:,.6g} GFLOP/s, but its time and size give {meant:,.6g}"
    if maximum and (warning or not seconds) and plain(chosen) not in {plain(maximum), *MAXIMUM}:
        doubt = f"{maximum} {rate.text} may be the card's peak, or the best of some runs"
        raise LineError(rate.line, f"{doubt}. To take it, say --rate {shlex.quote(maximum)}.")
    cells = {"card": "", "kernel": written.label, "dtype": written.dtype, "warning": warning}
    figures = {"gflops": float(gflops), "seconds": float(seconds) or None, **shape._asdict()}
    return ImportedRate.model_validate(cells | figures)


def _measure(token: Token, mark: Mark) -> tuple[Decimal, Decimal]:
    """In GFLOP/s or in seconds, and how far printing may have rounded it."""
    number, nanoseconds = value(token, mark), units.nanoseconds(token.unit)
    if number and not PLAUSIBLE[0] < number < PLAUSIBLE[1]:
        raise LineError(token.line, f"{token.what} cannot be {token.text}.")
    factor = Decimal(nanoseconds or units.PREFIXES[token.unit[0]]) / 10**9
    return number * factor, Decimal("0.5").scaleb(int(number.as_tuple().exponent)) * factor
