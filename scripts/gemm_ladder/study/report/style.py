"""How every figure looks, and how it becomes the same bytes each time."""

import io
import itertools
import re
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import matplotlib.style
import seaborn as sns
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backends.backend_svg import FigureCanvasSVG
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, LogLocator, NullLocator
from matplotlib.transforms import Bbox

from gemm_ladder.core.describe.kernels import BASELINE, Kernel, cdiv
from gemm_ladder.study.report.results import Results

# By ladder and rung. The first nine are Paul Tol's "muted" scheme, which colour-blind readers can
# tell apart. The second ladder has the same hues, so a rung's height shows in both.
RUNG_COLOURS = {
    "fp32": (
        *("#999933", "#88CCEE", "#44AA99", "#DDCC77", "#117733", "#CC6677"),
        *("#332288", "#AA4499", "#882255", "#EE7733", "#0077BB"),
    ),
    "bf16": (
        *("#AAAA44", "#77BBDD", "#55BBAA", "#CCBB66", "#228844", "#DD7788"),
        *("#443399", "#BB55AA", "#993366", "#FF8844", "#1188CC"),
    ),
}
OTHER_COLOURS = (
    *("#FFAA00", "#4455EE", "#CC1111", "#00CC44", "#777777", "#FF66CC", "#774411", "#00DDDD"),
    *("#9922EE", "#BBDD00", "#BB99FF", "#005566", "#FFAAAA", "#BBBBBB", "#FF2277", "#88DD99"),
    *("#555500", "#AA7700", "#6688AA", "#660000"),
)
# They say it again, for print and for colours that are near each other.
MARKERS = ("v", "^", "<", ">", "s", "D", "o", "P", "p", "h", "d", "8", "*")
INK = "#222222"
PLAIN_NUMBERS = FuncFormatter(lambda x, _: f"{x:,.10g}" if 1e-3 <= x < 1e6 else f"{x:.0e}")

WIDTH_INCHES = 10.4
SVG_DPI = 72
COORDINATES = re.compile(r' (?:d|x|y|width|height)="[-\d\s.MLQCz]*"|"translate\([^)]*\)')
HASHED_ID = re.compile(r'(?:(?<= id=")|(?<=href="#)|(?<=url\(#))\w+[0-9a-f]{10}(?=[")])')


class Look(NamedTuple):
    colours: dict[str, str]
    markers: dict[str, str]

    def line(self, kernel: str) -> dict[str, Any]:
        return {"color": self.colours[kernel], "marker": self.markers[kernel]}

    def dot(self, kernel: str) -> dict[str, Any]:
        return self.line(kernel) | {"linestyle": "", "markersize": 7}


def look_of(results: Results) -> Look:
    """A colour of its own for each kernel, which follows from its rung or else from its name.

    Ours choose first, so that a kernel which joins the study changes none of theirs.
    """
    in_results = {
        getattr(row, "kernel", BASELINE) for rows in results.stored.values() for row in rows
    }
    names = results.in_order({*results.on_ladders, *results.basics, *in_results} - {BASELINE})
    colours, markers = dict.fromkeys(names, ""), {}
    for name in sorted(names, key=lambda name: not results.is_shipped(name)):
        wishes = _wishes(name, results.on_ladders.get(name))
        colours[name], number = next(wish for wish in wishes if wish[0] not in colours.values())
        markers[name] = MARKERS[number % len(MARKERS)]
    return Look(colours | {BASELINE: INK}, markers | {BASELINE: "X"})


def _wishes(name: str, kernel: Kernel | None) -> Iterator[tuple[str, int]]:
    """Colours in the order of preference and without end, each with a number for its marker."""
    if kernel and (rung := kernel.description.rung):
        for colour in RUNG_COLOURS.get(kernel.precision.ladder, ())[rung - 1 : rung]:
            yield colour, rung - 1
    start = zlib.crc32(name.encode())
    for number in range(start, start + len(OTHER_COLOURS)):
        yield OTHER_COLOURS[number % len(OTHER_COLOURS)], number + 1
    for number in itertools.count(start):
        yield f"#{number & 0xBFBFBF:06X}", number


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
        "legend.frameon": False,
        "text.parse_math": False,  # a $ in a card's name stays a $
        "svg.hashsalt": "gemm-ladder",
    }
    with matplotlib.style.context(["default", sns.axes_style("whitegrid"), ours]):
        yield


def panels(
    titles: Sequence[str], height: float, across: int = 2, sharey: bool = False
) -> tuple[Figure, list[Axes]]:
    """A figure with a titled panel per card."""
    if not titles:
        figure = Figure(figsize=(WIDTH_INCHES / 2, 0.6))
        figure.text(0.5, 0.5, "No results for this figure", ha="center", va="center")
        return figure, []
    across = min(len(titles), across)
    down = cdiv(len(titles), across)
    width = WIDTH_INCHES if across > 1 else 7
    figure = Figure(figsize=(width, height * down), layout="constrained")
    grid = list(figure.subplots(down, across, sharey=sharey, squeeze=False).flat)
    for spare in grid[len(titles) :]:
        spare.remove()
    for axes, title in zip(grid, titles, strict=False):
        axes.set_title(title)
    return figure, grid[: len(titles)]


def marked(text: str, stale: bool) -> str:
    return f"{text} (stale)" if stale else text


def log_scale(axes: Axes, sides: str, **properties: Any) -> None:
    """Makes "x", "y" or "xy" logarithmic with plain numbers, and then sets the properties."""
    for side in sides:
        axes.set(**{f"{side}scale": "log"})
        # A short range gets more ticks than the powers of ten, or it might have none.
        low, high = getattr(axes, f"get_{side}lim")()
        steps = LogLocator(subs=(1, 2, 3, 5) if high < 30 * low else (1,), numticks=7)
        ticks = {"major_locator": steps, "minor_locator": NullLocator()}
        getattr(axes, f"{side}axis").set(major_formatter=PLAIN_NUMBERS, **ticks)
    axes.set(**properties)


def key(label: str, color: str = INK, **style: Any) -> Line2D:
    return Line2D([], [], label=label, color=color, **style)


def legend(figure: Figure, keys: Sequence[Artist], across: int, title: str | None = None) -> None:
    if keys:
        figure.legend(handles=keys, loc="outside lower center", ncols=across, title=title)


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
