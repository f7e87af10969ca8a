"""The curves of runs that were made elsewhere."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from runner.analysis.plots import TITLE, Style, add_legend, axis_label, extremes, log_if_wide, panels, plain
from runner.external.runs import Curve
from runner.settings import Array
from runner.statistics.intervals import half_widths


class Band(NamedTuple):
    steps: Array
    mean: Array
    half_width: Array


def band_of(curves: Sequence[Curve]) -> Band | None:
    """At the first curve's steps, over the stretch that all of them cover. None if that holds fewer than two."""
    curves = [curve for curve in curves if len(curve.steps) > 1]
    if not curves:
        return None
    steps = curves[0].steps
    steps = steps[(steps >= max(each.steps[0] for each in curves)) & (steps <= min(each.steps[-1] for each in curves))]
    values = np.array([np.interp(steps, *curve) for curve in curves])
    return Band(steps, values.mean(axis=0), half_widths(values)) if len(steps) > 1 else None


def bands_figure(data_sets: Mapping[str, Mapping[str, Band]], score: str, styles: Mapping[str, Style]) -> Figure:
    """Two panels for each data set: the whole of training, and its end."""
    figure, all_axes = panels(2 * len(data_sets), columns=1 if len(data_sets) == 1 else 2, height=2)
    for (title, bands), whole, end in zip(data_sets.items(), all_axes[::2], all_axes[1::2], strict=True):
        shortest = min(band.steps[-1] for band in bands.values())
        _draw(whole, bands, styles, start=-np.inf)
        _draw(end, bands, styles, start=0.85 * shortest)
        log_if_wide(whole)
        whole.set(xlabel="step", ylabel=axis_label(score))
        end.set(xlabel="step", ylabel="near the end")
        whole.set_title(plain(title, 26), loc="left", **TITLE)
    add_legend(figure, {name: styles[name] for bands in data_sets.values() for name in bands})
    return figure


def _draw(axes: Axes, bands: Mapping[str, Band], styles: Mapping[str, Style], start: float) -> None:
    shown = {}
    for name, band in bands.items():
        first = min(int(np.searchsorted(band.steps, start)), len(band.steps) - 2)
        kept = first + extremes(band.mean[first:])
        shown[name] = Band(*(values[kept] for values in band))
        axes.plot(shown[name].steps, shown[name].mean, linewidth=1.2, **styles[name]._asdict())
    low, high = axes.get_ylim()  # a wide band must not flatten the curves
    for name, (steps, mean, half_width) in shown.items():
        edges = np.clip([mean - half_width, mean + half_width], low, high)
        axes.fill_between(steps, *edges, color=styles[name].color, alpha=0.15, linewidth=0)
