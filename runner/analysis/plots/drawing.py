"""The drawing that all figures share."""

import io
import math
import textwrap
import threading
import warnings
from collections.abc import Mapping
from typing import Any, Literal

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.layout_engine import TightLayoutEngine
from matplotlib.lines import Line2D
from matplotlib.patheffects import Normal
from matplotlib.text import Text
from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator

from runner.findings.curves import extremes
from runner.settings import Array
from runner.styles import Style
from runner.words import in_words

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
    """A figure that can give its files, and that Jupyter shows without pyplot's help."""

    def __init__(self, figsize: tuple[float, float]) -> None:
        super().__init__(figsize, layout=_layout())

    def png(self) -> bytes:
        return self._saved(format="png", dpi=180, pil_kwargs={"compress_level": 3})

    _repr_png_ = png

    def pdf(self) -> bytes:
        """With its text as outlines: publishers refuse Type 3 fonts, and embedding TrueType takes 0.15 s a file."""
        texts = self.findobj(Text)
        for text in texts:
            text.set_path_effects([Normal()])
        try:
            return self._saved(format="pdf", metadata={"CreationDate": None})
        finally:
            for text in texts:
                text.set_path_effects([])

    def _saved(self, **options: Any) -> bytes:
        buffer = io.BytesIO()
        with _DRAWING, warnings.catch_warnings():
            # A letter that the font lacks is drawn as a box. The text around the figure has it.
            warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not support")
            if layout := self.get_layout_engine():  # left in place, it would draw the figure twice for each file
                layout.execute(self)
                self.set_layout_engine(None)
            self.savefig(buffer, **options)
        return buffer.getvalue()


def plain(text: str, limit: int = 70) -> str:
    """A user's text as a label: never typeset as mathematics, nor left out of a legend for its underscore."""
    text = text if len(text) <= limit else f"{text[: limit - 1]}…"
    return (" " if text.startswith("_") else "") + text.replace("$", r"\$")


def wrapped(text: str, width: int, lines: int = 2) -> str:
    """A user's text as a label of a few lines."""
    return "\n".join(plain(line, width) for line in textwrap.wrap(text, width, max_lines=lines, placeholder="…"))


def axis_label(metric: str) -> str:
    return wrapped("learning rate" if metric == "lr" else in_words(metric), 20)


def _layout(top: float = 1) -> TightLayoutEngine:
    """Up to that share of the figure's height. The constrained layout would measure everything twice."""
    return TightLayoutEngine(pad=0.4, rect=(0, 0, 1, top))


def panels(count: int, columns: int, height: float, **sharing: Any) -> tuple[Plot, list[Axes]]:
    columns = min(columns, count)
    rows = math.ceil(count / columns)
    figure = Plot((NARROW if columns <= 2 else WIDE, rows * height))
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


def draw(axes: Axes, steps: Array, values: Array, **style: Any) -> None:
    keep = extremes(values)
    style.setdefault("linewidth", 1.2)
    axes.plot(steps[keep], values[keep], marker="o" if len(keep) == 1 else "", **style)


def draw_noisy(axes: Axes, steps: Array, values: Array, alpha: float, **style: Any) -> None:
    """Every peak, faintly, under the means of a hundred stretches."""
    draw(axes, steps, values, color=style["color"], alpha=alpha, linewidth=0.6)
    if len(values):
        starts = np.arange(0, len(values), -(-len(values) // 100))
        counts = np.diff(starts, append=len(values))
        means = [np.add.reduceat(series, starts) / counts for series in (steps, values)]
        axes.plot(*means, linewidth=1.2, **style)


def log_scale(axes: Axes, side: Literal["x", "y"], most_ticks: int = 9) -> None:
    """A logarithmic axis with plain numbers. Matplotlib's own labels are typeset as mathematics, which is slow."""
    axis = axes.xaxis if side == "x" else axes.yaxis
    set_scale = axes.set_xscale if side == "x" else axes.set_yscale
    set_scale("log", nonpositive="mask")
    low, high = sorted(axis.get_view_interval())
    if high > 5 * low:
        decades = math.log10(high / low)
        subs = next((subs for subs in [(1, 2, 5), (1, 3)] if len(subs) * decades < 0.8 * most_ticks), (1,))
        axis.set_major_locator(LogLocator(subs=subs, numticks=most_ticks))
    else:
        axis.set_major_locator(MaxNLocator(min(most_ticks - 1, 6)))
    axis.set_major_formatter("{x:g}")
    axis.set_minor_locator(NullLocator())


def log_if_wide(axes: Axes) -> None:
    """Use a logarithmic y axis for positive values that span more than a factor of 20."""
    low, high = axes.dataLim.intervaly
    if 0 <= low < high / 20:
        log_scale(axes, "y")
