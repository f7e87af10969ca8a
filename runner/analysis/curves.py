"""The curves of the leading configs or candidates."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes

from runner.analysis.candidate import RATE
from runner.analysis.plots import (
    FEWEST_POINTS,
    Style,
    add_legend,
    axis_label,
    draw,
    draw_noisy,
    extremes,
    log_if_wide,
    panels,
)
from runner.analysis.ranking import all_curves, mean_curve
from runner.analysis.report import Section
from runner.analysis.sentences import say
from runner.settings import Array
from runner.statistics.intervals import half_widths
from runner.training.run import Run

LEADERS = 6  # configs whose curves are drawn


def curves_section(
    configs: Mapping[str, Sequence[Run]], styles: Mapping[str, Style], peaks: Mapping[str, float], name: str = "curves"
) -> list[Section]:
    """Each name's rates, and the means of its runs. A panel that would hold only a few dots is left out.

    Where a name's runs were tuned apart, `peaks` has the rate that its table gives.
    """
    if not configs:
        return []
    metric = next(iter(configs.values()))[0].trial.running_metric.val
    rates = {label: _rates(runs, peaks.get(label)) for label, runs in configs.items()}
    losses = {label: mean_curve(runs, "train/loss") for label, runs in configs.items()}
    scores = {label: all_curves(runs, metric) for label, runs in configs.items()}
    curves = {"lr": rates, "train/loss": losses, metric: scores}
    points = {key: max(len(steps) for steps, _ in each.values()) for key, each in curves.items()}
    drawn = [key for key in curves if points[key] >= FEWEST_POINTS]
    if not drawn:
        return []
    has_ending = points[metric] >= 3 * FEWEST_POINTS
    figure, all_axes = panels(len(drawn) + has_ending, columns=1, height=1.75)
    for axes in all_axes[: len(drawn) - 1]:
        axes.sharex(all_axes[len(drawn) - 1])
        axes.tick_params(labelbottom=False)
    for key, axes in zip(drawn, all_axes, strict=False):
        axes.set_ylabel(axis_label(key))
        if key == metric:
            _draw_scores(axes, configs, scores, styles, start=0)
            continue
        for label, curve in reversed(curves[key].items()):  # the best is drawn last, on top
            if key == "lr":
                draw(axes, *curve, **styles[label]._asdict())
            else:
                draw_noisy(axes, *curve, styles[label], alpha=0.15)
        if key != "lr":
            log_if_wide(axes)
    if has_ending:
        all_axes[-1].set_ylabel("the same, in\nthe last third")
        all_axes[-1].margins(y=0.3)
        _draw_scores(all_axes[-1], configs, scores, styles, start=2 / 3)
    all_axes[-1].set_xlabel("step")
    add_legend(figure, {label: styles[label] for label in configs})
    caption = say("runs.curves_caption", "lr" in drawn, [key for key in drawn if key != "lr"], metric in drawn)
    return [Section("Curves", caption, figure=figure, name=name)]


def _rates(runs: Sequence[Run], peak: float | None) -> tuple[Array, Array]:
    """Those of a run at that peak. If none chose it, the nearest run's are scaled to it."""
    if peak is None:
        return runs[0].folder.points.curve("lr")
    peaks = [float(run.trial.settings[RATE]) for run in runs]
    nearest = int(np.abs(np.log(np.array(peaks) / peak)).argmin())
    steps, values = runs[nearest].folder.points.curve("lr")
    return steps, values * (peak / peaks[nearest])


def _draw_scores(
    axes: Axes,
    configs: Mapping[str, Sequence[Run]],
    curves: Mapping[str, tuple[Array, Array]],
    styles: Mapping[str, Style],
    start: float,
) -> None:
    """Each mean with its 95% band, from that share of the run on."""
    luck, scale = _shared_luck(configs, [values for _, values in curves.values()])
    bands = []
    for label, (steps, values) in reversed(list(curves.items())):
        first = int(start * len(steps))
        mean, half = values.mean(axis=0), half_widths(values - luck[: len(values)]) * scale
        draw(axes, steps[first:], mean[first:], **styles[label]._asdict())
        kept = first + extremes(mean[first:])
        bands.append((steps[kept], (mean - half)[kept], (mean + half)[kept], styles[label].color))
    log_if_wide(axes)
    axes.set_ylim(axes.get_ylim())  # a wide band must not flatten the curves
    for steps, low, high, color in bands:
        axes.fill_between(steps, low, high, color=color, alpha=0.15, linewidth=0)


def _shared_luck(configs: Mapping[str, Sequence[Run]], curves: Sequence[Array]) -> tuple[Array, float]:
    """What each seed adds to the end of every config's curve, and the factor that makes up for taking it out."""
    seeds = [[run.trial.seed for run in runs] for runs in configs.values()]
    most = max(map(len, curves))
    longest = max(seeds, key=len)
    is_paired = all(own == longest[: len(values)] and values.size for own, values in zip(seeds, curves, strict=True))
    ends = [values[:, -1:] for values in curves if len(values) == most]
    if not is_paired or len(ends) < 2:
        return np.zeros((most, 1)), 1.0
    return np.mean(ends, axis=0), (len(ends) / (len(ends) - 1)) ** 0.5  # Morey (2008)
