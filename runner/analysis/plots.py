"""Figures of single runs, and the drawing that the reports share."""

import io
import math
import textwrap
import threading
import warnings
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal, NamedTuple

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.layout_engine import TightLayoutEngine
from matplotlib.lines import Line2D
from matplotlib.patheffects import Normal
from matplotlib.text import Text
from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator

from runner.analysis.sentences import in_words
from runner.models.trained import Picture
from runner.records.points import Points
from runner.settings import Array

FEWEST_POINTS = 5  # that make a curve worth showing
BUCKETS = 1500  # more than any axes have pixels across
NARROW, WIDE = 4.5, 7.0  # inches: 9-point text is then legible in a paper's column, or across its page, and on a phone
LEGEND_CHARACTERS = 64  # across a narrow figure
# Matplotlib's own settings belong to the caller, so the style is given wherever something is drawn.
LEGEND: dict[str, Any] = {
    "frameon": False,
    "fontsize": 9,
    "loc": "upper center",
    "columnspacing": 1,
    "handlelength": 1.5,
}
TITLE: dict[str, Any] = {"fontsize": 10, "y": 1}  # without y, each drawing measures the axes to place it
_DRAWING = threading.Lock()  # the filters of warnings belong to the whole process


class Plot(Figure):
    """A figure that Jupyter shows without pyplot's help."""

    def _repr_png_(self) -> bytes:
        return png(self)


def plain(text: str, limit: int = 70) -> str:
    """A user's text as a label: never typeset as mathematics, nor left out of a legend for its underscore."""
    text = text if len(text) <= limit else f"{text[: limit - 1]}…"
    return (" " if text.startswith("_") else "") + text.replace("$", r"\$")


def wrapped(text: str, width: int, lines: int = 2) -> str:
    """A user's text as a label of a few lines."""
    return "\n".join(plain(line, width) for line in textwrap.wrap(text, width, max_lines=lines, placeholder="…"))


def axis_label(metric: str) -> str:
    return wrapped("learning rate" if metric == "lr" else in_words(metric), 20)


class Style(NamedTuple):
    color: str
    linestyle: str


def styles_of(names: Iterable[str]) -> dict[str, Style]:
    """Thirty lines that can be told apart."""
    return {name: Style(f"C{index % 10}", ("-", "--", ":")[index // 10 % 3]) for index, name in enumerate(names)}


def _layout(top: float = 1) -> TightLayoutEngine:
    """Up to that share of the figure's height. The constrained layout would measure everything twice."""
    return TightLayoutEngine(pad=0.4, rect=(0, 0, 1, top))


def panels(count: int, columns: int, height: float, **sharing: Any) -> tuple[Figure, list[Axes]]:
    columns = min(columns, count)
    rows = math.ceil(count / columns)
    figure = Plot((NARROW if columns <= 2 else WIDE, rows * height), layout=_layout())
    all_axes = list(figure.subplots(rows, columns, squeeze=False, **sharing).flat)
    for spare in all_axes[count:]:
        spare.remove()
    for axes in all_axes[:count]:
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(True, alpha=0.25)
        axes.set_axisbelow(True)
        axes.locator_params(nbins=5)
        axes.tick_params(labelsize=9)
    return figure, all_axes[:count]


def make_room_above(figure: Figure, lines: int) -> None:
    """For a legend of so many lines."""
    height = figure.get_figheight()
    figure.set_figheight(height + 0.12 + 0.19 * lines)
    figure.set_layout_engine(_layout(top=height / figure.get_figheight()))


def add_legend(figure: Figure, styles: Mapping[str, Style]) -> None:
    """Above the panels, in room of its own."""
    labels = [wrapped(name, LEGEND_CHARACTERS - 14) for name in styles]
    columns = max(LEGEND_CHARACTERS // (max(map(len, labels)) + 5), 1)
    columns = min(columns, 5)
    lines = math.ceil(sum(label.count("\n") + 1 for label in labels) / columns)
    make_room_above(figure, lines)
    handles = [Line2D([], [], **style._asdict()) for style in styles.values()]
    figure.legend(handles, labels, ncols=columns, **LEGEND)


def png(figure: Figure) -> bytes:
    return _saved(figure, format="png", dpi=180, pil_kwargs={"compress_level": 3})


def pdf(figure: Figure) -> bytes:
    """With its text as outlines: publishers refuse Type 3 fonts, and embedding TrueType takes 0.15 s a file."""
    texts = figure.findobj(Text)
    for text in texts:
        text.set_path_effects([Normal()])
    try:
        return _saved(figure, format="pdf", metadata={"CreationDate": None})
    finally:
        for text in texts:
            text.set_path_effects([])


def _saved(figure: Figure, **options: Any) -> bytes:
    buffer = io.BytesIO()
    with _DRAWING, warnings.catch_warnings():
        # A letter that the font lacks is drawn as a box. The text around the figure has it.
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not support")
        if layout := figure.get_layout_engine():  # left in place, it would draw the figure twice for each file
            layout.execute(figure)
            figure.set_layout_engine(None)
        figure.savefig(buffer, **options)
    return buffer.getvalue()


def extremes(values: Array, buckets: int = BUCKETS) -> Array:
    """The places of the lowest and highest value in each stretch, and of both ends.

    Drawn, these look like all the points. Evenly spaced ones could miss every peak of a cycle.
    """
    size = -(-len(values) // buckets)
    if size <= 2:
        return np.arange(len(values))
    stretches = np.pad(values, (0, -len(values) % size), mode="edge").reshape(-1, size)
    starts = np.arange(len(stretches)) * size
    lowest, highest = starts + stretches.argmin(axis=1), starts + stretches.argmax(axis=1)
    return np.unique(np.concatenate([[0, len(values) - 1], lowest, highest]))


def draw(axes: Axes, steps: Array, values: Array, **style: Any) -> None:
    keep = extremes(values)
    style.setdefault("linewidth", 1.2)
    axes.plot(steps[keep], values[keep], marker="o" if len(keep) == 1 else "", **style)


def draw_noisy(axes: Axes, steps: Array, values: Array, style: Style, alpha: float) -> None:
    """Every peak, faintly, under the means of a hundred stretches."""
    draw(axes, steps, values, color=style.color, alpha=alpha, linewidth=0.6)
    if len(values):
        starts = np.arange(0, len(values), -(-len(values) // 100))
        counts = np.diff(starts, append=len(values))
        means = [np.add.reduceat(series, starts) / counts for series in (steps, values)]
        axes.plot(*means, linewidth=1.2, **style._asdict())


def log_scale(axes: Axes, side: Literal["x", "y"]) -> None:
    """A logarithmic axis with plain numbers. Matplotlib's own labels are typeset as mathematics, which is slow."""
    axis = axes.xaxis if side == "x" else axes.yaxis
    set_scale = axes.set_xscale if side == "x" else axes.set_yscale
    set_scale("log", nonpositive="mask")
    low, high = sorted(axis.get_view_interval())
    if high > 5 * low:
        axis.set_major_locator(LogLocator(subs=(1,) if high > 200 * low else (1, 2, 5)))
    else:
        axis.set_major_locator(MaxNLocator(6))
    axis.set_major_formatter("{x:g}")
    axis.set_minor_locator(NullLocator())


def log_if_wide(axes: Axes) -> None:
    """Use a logarithmic y axis for positive values that span more than a factor of 20."""
    low, high = axes.dataLim.intervaly
    if 0 <= low < high / 20:
        log_scale(axes, "y")


def run_figure(points: Points, title: str, metric: str) -> Figure:
    """A run's rate, loss and validation score, and whatever else it logged at every step."""
    others = [name for name in points.names() if name.startswith("train/")][:4]
    curves = {name: points.curve(name) for name in ("lr", "momentum", "train/loss", *others, metric)}
    curves = {name: curve for name, curve in curves.items() if len(curve[0])}
    curves = {name: curve for name, curve in curves.items() if len(curve[0]) >= FEWEST_POINTS} or curves
    curves = curves or {name: points.curve(name) for name in points.names()[:4]}  # a trial that failed may have no more
    figure, all_axes = panels(len(curves), columns=1, height=1.5, sharex=True)
    for axes, (name, curve) in zip(all_axes, curves.items(), strict=True):
        axes.set_ylabel(axis_label(name))
        if name.startswith("train/"):
            draw_noisy(axes, *curve, Style("C0", "-"), alpha=0.4)
            log_if_wide(axes)
        else:
            draw(axes, *curve)
    all_axes[0].set_title(wrapped(title, 50), **TITLE)
    all_axes[-1].set_xlabel("step")
    return figure


def schedules_figure(schedules: Sequence[tuple[str, Mapping[str, Array]]]) -> Figure:
    """A panel for each named schedule: its "lr", and its "momentum" if it has one."""
    columns = 1 if len(schedules) <= 3 else 3
    figure, all_axes = panels(len(schedules), columns, height=2.5 if len(schedules) == 1 else 1.8)
    for axes, (name, curves) in zip(all_axes, schedules, strict=True):
        steps = np.arange(len(curves["lr"]))
        draw(axes, steps, curves["lr"])
        axes.set_title(wrapped(name, 50 if columns == 1 else 22, lines=3), **TITLE)
        axes.set_ylim(0, None)
        if "momentum" in curves:
            draw(twin := axes.twinx(), steps, curves["momentum"], color="C1")
            twin.set_ylabel("momentum", color="C1")
    for axes in all_axes[::columns]:
        axes.set_ylabel("learning rate")
    for axes in all_axes[-columns:]:
        axes.set_xlabel("step")
    return figure


def picture_figure(picture: Picture, shape: list[int] | None) -> Figure:
    title, rows, low = picture
    if shape:  # images, eight to a line, with gaps; a table's rows are drawn as they are
        tiles = np.pad(rows.reshape(-1, *shape), ((0, -len(rows) % 8), (1, 1), (1, 1)), constant_values=np.nan)
        rows = np.vstack([np.hstack(list(line)) for line in tiles.reshape(-1, 8, *tiles.shape[1:])])
    figure = Plot((NARROW, 0.5 + (NARROW * len(rows) / rows.shape[1] if shape else 3)), layout=_layout())
    axes = figure.subplots()
    palette = mpl.colormaps["RdBu_r" if low < 0 else "gray_r"].with_extremes(bad="0.75")
    axes.imshow(rows, cmap=palette, vmin=low, vmax=1, interpolation="nearest", aspect="equal" if shape else "auto")
    axes.set_title(wrapped(title, 50), **TITLE)
    axes.set_axis_off()
    return figure
