"""The curves of the leading configs or candidates."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
from matplotlib.axes import Axes

from runner.analysis.plots.drawing import TITLE, add_legend, axis_label, draw, draw_noisy, log_if_wide, panels, plain
from runner.analysis.report import Section
from runner.findings.curves import FEWEST_POINTS, curves_of
from runner.findings.stored import RATE, Band
from runner.settings import Array
from runner.styles import Style
from runner.training.run import Run
from runner.words import paragraph

LEADERS = 6  # configs whose curves are drawn
_GAPS = "The last panel has each curve less the leader's, in the last third."
Curves: TypeAlias = Mapping[str, tuple[Array, Array]]  # the steps and values under each name, the best first


def runs_section(
    configs: Mapping[str, Sequence[Run]], styles: Mapping[str, Style], score: str, peaks: Mapping[str, float | None]
) -> list[Section]:
    """Each name's rates, and the means of its runs. A panel that would hold only a few dots is left out.

    Where a name's runs were tuned apart, `peaks` has the rate that its table gives.
    """
    curves = {"lr": {name: _rates(runs, peaks.get(name)) for name, runs in configs.items()}}
    curves |= {key: {name: _mean(runs, key) for name, runs in configs.items()} for key in ("train/loss", score)}
    curves = {key: own for key, own in curves.items() if max(len(steps) for steps, _ in own.values()) >= FEWEST_POINTS}
    if not curves:
        return []
    gaps = _paired_gaps(curves[score], configs, score) if score in curves else {}
    figure, all_axes = panels(len(curves) + bool(gaps), columns=1, height=1.75)
    for axes in all_axes[: len(curves) - 1]:
        axes.sharex(all_axes[len(curves) - 1])
        axes.tick_params(labelbottom=False)
    for (key, own), axes in zip([*curves.items(), ("gap to the leader", gaps)], all_axes, strict=False):
        _draw(axes, own, styles, key)
    all_axes[-1].set_xlabel("step")
    add_legend(figure, {name: styles[name] for name in configs})
    caption = paragraph(
        "Each schedule is drawn at the table's rate." if "lr" in curves else "",
        "Scores are means over the runs." if list(curves) != ["lr"] else "",
        _GAPS if gaps else "",
    )
    return [Section("Curves", [caption], figure=figure, name="curves")]


def bands_section(
    data_sets: Mapping[str, Mapping[str, Band]], styles: Mapping[str, Style], score: str
) -> list[Section]:
    """Of runs that were made elsewhere: a panel for each data set."""
    if not data_sets:
        return []
    means = [{name: (np.array(x.steps), np.array(x.mean)) for name, x in own.items()} for own in data_sets.values()]
    gaps = _gaps(means[0], {}) if len(means) == 1 else {}
    figure, all_axes = panels(len(means) + bool(gaps), columns=1 if len(means) <= 2 else 2, height=2)
    for (title, bands), own, axes in zip(data_sets.items(), means, all_axes, strict=False):
        _draw(axes, own, styles, score)
        axes.set(xlabel="step", ylim=axes.get_ylim())  # a wide band must not flatten the curves
        axes.set_title(plain(title, 26), loc="left", **TITLE)
        for name, (steps, values) in own.items():
            ends = np.clip([values - bands[name].half_width, values + bands[name].half_width], *axes.get_ylim())
            axes.fill_between(steps, *ends, color=styles[name].color, alpha=0.15, linewidth=0)
    if gaps:
        _draw(all_axes[-1], gaps, styles, "gap to the leader")
        all_axes[-1].set_xlabel("step")
    add_legend(figure, {name: styles[name] for own in means for name in own})
    caption = "The mean curve of each leading candidate with its 95% band, as far as all of its runs went."
    return [Section("Curves", [paragraph(caption, _GAPS if gaps else "")], figure=figure, name="curves")]


def _mean(runs: Sequence[Run], metric: str) -> tuple[Array, Array]:
    steps, values = curves_of(runs, metric)
    return steps, values.mean(axis=0)


def _rates(runs: Sequence[Run], peak: float | None) -> tuple[Array, Array]:
    """Those of a run at that peak. If none chose it, the nearest run's are scaled to it."""
    if not peak:
        return runs[0].folder.points.curve("lr")
    peaks = [float(run.trial.settings.get(RATE, peak)) for run in runs]
    nearest = int(np.abs(np.log(np.array(peaks) / peak)).argmin())
    steps, values = runs[nearest].folder.points.curve("lr")
    return steps, values * (peak / peaks[nearest])


def _paired_gaps(curves: Curves, configs: Mapping[str, Sequence[Run]], score: str) -> Curves:
    """One that was stopped early is set against the leader on its own seeds."""
    leaders, against = next(iter(configs.values())), {}
    for name, runs in configs.items():
        seeds = {run.trial.seed for run in runs}
        if 0 < len(shared := [run for run in leaders if run.trial.seed in seeds]) < len(leaders):
            against[name] = _mean(shared, score)
    return _gaps(curves, against)


def _gaps(curves: Curves, against: Curves) -> Curves:
    """To the first, or to its own in `against`. None unless they all have the same steps, and enough of them."""
    first, *others = [*curves.values(), *against.values()]
    steps = first[0]
    if not others or len(steps) < 3 * FEWEST_POINTS or not all(np.array_equal(steps, own) for own, _ in others):
        return {}
    late = slice(2 * len(steps) // 3, None)
    return {name: (steps[late], (own - against.get(name, first)[1])[late]) for name, (_, own) in curves.items()}


def _draw(axes: Axes, curves: Curves, styles: Mapping[str, Style], key: str) -> None:
    for rank, (name, curve) in enumerate(curves.items()):
        style: dict[str, Any] = styles[name]._asdict() | {"zorder": 3 - rank / len(curves)}  # the best on top
        if key == "train/loss":
            draw_noisy(axes, *curve, alpha=0.15, **style)
        else:
            draw(axes, *curve, **style)
    axes.set_ylabel(axis_label(key))
    if key not in ("lr", "gap to the leader"):
        log_if_wide(axes)
