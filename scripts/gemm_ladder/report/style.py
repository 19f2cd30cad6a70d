"""How every figure looks, and how it becomes the same bytes each time."""

import io
import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import matplotlib.style
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.backends.backend_svg import FigureCanvasSVG
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter
from matplotlib.transforms import Bbox

from gemm_ladder.describe.kernels import BASELINE, cdiv
from gemm_ladder.report.record import Record

# Paul Tol's "muted" scheme, which colour-blind readers can tell apart, and then three more that
# stay apart from it. Markers say it again, and their other count keeps later pairs distinct.
COLOURS = (
    *("#999933", "#88CCEE", "#44AA99", "#DDCC77", "#117733"),
    *("#CC6677", "#332288", "#AA4499", "#882255"),
    *("#FFAA00", "#CCCCCC", "#4455EE"),
)
MARKERS = ("v", "^", "<", ">", "s", "D", "o", "P", "p", "h", "d", "8", "*")
INK = "#222222"
TIMES = "\N{MULTIPLICATION SIGN}"
PLAIN_NUMBERS = FuncFormatter(lambda value, _: f"{value:,.10g}")

PANEL_INCHES = 5.2
PANELS_ACROSS = 2
SVG_DPI = 72
COORDINATES = re.compile(r' (?:d|x|y|width|height)="[-\d\s.MLQCz]*"|"translate\([^)]*\)')
HASHED_ID = re.compile(r'(?:(?<= id=")|(?<=href="#)|(?<=url\(#))\w+[0-9a-f]{10}(?=[")])')


class Look(NamedTuple):
    colours: dict[str, str]
    markers: dict[str, str]

    def line(self, kernel: str) -> dict[str, Any]:
        return {"color": self.colours[kernel], "marker": self.markers[kernel]}


def kernel_look(names: Iterable[str]) -> Look:
    ours = [name for name in names if name != BASELINE]
    return Look(
        dict(zip(ours, itertools.cycle(COLOURS))) | {BASELINE: INK},
        dict(zip(ours, itertools.cycle(MARKERS))) | {BASELINE: "X"},
    )


def look_of(record: Record) -> Look:
    """Kernels that have left the study come last, so that they shift no other's colour."""
    on_record = {name for table in record.tables.values() for name in table.get("kernel", ())}
    return kernel_look(dict.fromkeys([*record.kernels, *sorted(on_record)]))


@contextmanager
def house_style() -> Iterator[None]:
    """Starts from the defaults, so that a user's matplotlibrc changes nothing."""
    ours: dict[str, Any] = {
        "font.family": "DejaVu Sans",  # ships with matplotlib
        "grid.color": "#E4E4E4",
        "axes.titleweight": "bold",
        "axes.titlelocation": "left",
        "axes.titlesize": 11,
        "axes.titley": 1,  # or every drawing measures the ticks to find the title's place
        "text.parse_math": False,  # a $ in a card's name stays a $
        "svg.hashsalt": "gemm-ladder",
    }
    with matplotlib.style.context(["default", sns.axes_style("whitegrid"), ours]):
        yield


def panels(
    titles: Sequence[str], height: float, across: int = PANELS_ACROSS
) -> tuple[Figure, list[Axes]]:
    """A figure with a titled panel per card."""
    if not titles:
        figure = Figure(figsize=(PANEL_INCHES, 0.6))
        figure.text(0.5, 0.5, "Nothing on record for this figure", ha="center", va="center")
        return figure, []
    across = min(len(titles), across)
    down = cdiv(len(titles), across)
    width = max(PANEL_INCHES * min(across, PANELS_ACROSS), 7)
    figure = Figure(figsize=(width, height * down), layout="constrained")
    grid = list(figure.subplots(down, across, squeeze=False).flat)
    for axes, title in itertools.zip_longest(grid, titles):
        if title is None:
            axes.remove()
        else:
            axes.set_title(title)
    return figure, grid[: len(titles)]


def to_svg(figure: Figure) -> bytes:
    """On white, so that it reads on a dark page too, and the same on every processor.

    The last bit of a logarithm or a matrix product depends on the SIMD instructions at hand. It
    would reach the file through the layout, the coordinates and the ids that are hashed from them.
    """
    if layout := figure.get_layout_engine():  # left to savefig, it would draw everything twice
        FigureCanvasSVG(figure)
        figure.set_dpi(SVG_DPI)
        layout.execute(figure)
        figure.set_layout_engine(None)
        for axes in figure.axes:
            axes.set_position(Bbox(axes.get_position(original=True).get_points().round(4)))
    svg, ids = io.StringIO(), dict[str, str]()
    figure.savefig(svg, format="svg", facecolor="white", metadata={"Date": None, "Creator": None})
    text = COORDINATES.sub(lambda found: re.sub(r"-?[\d.]+", _rounded, found[0]), svg.getvalue())
    return HASHED_ID.sub(lambda found: ids.setdefault(found[0], f"id{len(ids)}"), text).encode()


def _rounded(points: re.Match[str]) -> str:
    """From matplotlib's six decimals, so a value that lies half way between two of ours is safe."""
    return f"{float(points[0]):z.2f}".rstrip("0").rstrip(".")
