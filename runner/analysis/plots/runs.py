"""The figures of a single run, a preview and a range test."""

from collections.abc import Mapping, Sequence

import matplotlib as mpl
import numpy as np

from runner.analysis.plots.drawing import (
    LEGEND,
    NARROW,
    TITLE,
    Plot,
    axis_label,
    draw,
    draw_noisy,
    log_if_wide,
    log_scale,
    make_room_above,
    panels,
    wrapped,
)
from runner.analysis.rate_range import RateRange, smoothed
from runner.findings.curves import FEWEST_POINTS
from runner.metrics import Metric
from runner.models.trained import Picture
from runner.records.points import Points
from runner.settings import Array
from runner.styles import COLORS


def run_figure(points: Points, title: str, metric: str) -> Plot:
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
            draw_noisy(axes, *curve, alpha=0.4, color=COLORS[0])
            log_if_wide(axes)
        else:
            draw(axes, *curve)
    all_axes[0].set_title(wrapped(title, 50), **TITLE)
    all_axes[-1].set_xlabel("step")
    return figure


def schedules_figure(schedules: Sequence[tuple[str, Mapping[str, Array]]]) -> Plot:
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


def picture_figure(picture: Picture, shape: list[int] | None) -> Plot:
    title, rows, low = picture
    if shape:  # images, eight to a line, with gaps; a table's rows are drawn as they are
        tiles = np.pad(rows.reshape(-1, *shape), ((0, -len(rows) % 8), (1, 1), (1, 1)), constant_values=np.nan)
        rows = np.vstack([np.hstack(list(line)) for line in tiles.reshape(-1, 8, *tiles.shape[1:])])
    figure = Plot((NARROW, 0.5 + (NARROW * len(rows) / rows.shape[1] if shape else 3)))
    axes = figure.subplots()
    palette = mpl.colormaps["RdBu_r" if low < 0 else "gray_r"].with_extremes(bad="0.75")
    axes.imshow(rows, cmap=palette, vmin=low, vmax=1, interpolation="nearest", aspect="equal" if shape else "auto")
    axes.set_title(wrapped(title, 50), **TITLE)
    axes.set_axis_off()
    return figure


def range_figure(rates: Array, losses: Array, found: RateRange | str, metric: Metric) -> Plot:
    figure, (axes,) = panels(1, columns=1, height=3)
    curve, sign = smoothed(losses), metric.sign
    axes.plot(rates, sign * losses.T, color="0.75", linewidth=0.7)
    axes.plot(rates, sign * curve, linewidth=2, label="median of the seeds")
    if np.isfinite(curve[0]) and (gain := curve[0] - curve.min()) > 0:
        axes.set_ylim(*sorted((sign * (curve.min() - 0.1 * gain), sign * (curve[0] + 0.3 * gain))))
    if isinstance(found, RateRange):
        axes.axvspan(found.low, found.high, color="C2", alpha=0.15, linewidth=0, label="range")
        axes.axvline(found.suggested, color="C2", label=f"suggested: {found.suggested:.2g}")
    axes.set(xlabel="learning rate", ylabel=axis_label(metric.val), xlim=(rates[0], rates[-1]))
    log_scale(axes, "x")
    make_room_above(figure, lines=1)
    figure.legend(ncols=3, **LEGEND)
    return figure
