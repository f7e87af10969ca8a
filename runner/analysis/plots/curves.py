"""The curves of the leading configs or candidates."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes

from runner.analysis.plots.drawing import TITLE, add_legend, axis_label, draw, draw_noisy, log_if_wide, panels, plain
from runner.analysis.prose.words import in_words, paragraph
from runner.analysis.report import Section
from runner.analysis.styles import Style
from runner.findings.curves import FEWEST_POINTS, all_curves, extremes, mean_curve
from runner.findings.stored import RATE, Band
from runner.settings import Array
from runner.statistics.intervals import half_widths
from runner.training.run import Run

LEADERS = 6  # configs whose curves are drawn
_GAPS = "The last panel has each curve less the leader's, in the last third."


class Mean(NamedTuple):
    steps: Array
    values: Array
    half_width: Array


def runs_section(
    configs: Mapping[str, Sequence[Run]], styles: Mapping[str, Style], score: str, peaks: Mapping[str, float | None]
) -> list[Section]:
    """Each name's rates, and the means of its runs. A panel that would hold only a few dots is left out.

    Where a name's runs were tuned apart, `peaks` has the rate that its table gives.
    """
    rates = {label: _rates(runs, peaks.get(label)) for label, runs in configs.items()}
    losses = {label: mean_curve(runs, "train/loss") for label, runs in configs.items()}
    scores = {label: all_curves(runs, score) for label, runs in configs.items()}
    curves = {"lr": rates, "train/loss": losses, score: scores}
    drawn = [key for key, each in curves.items() if max(len(steps) for steps, _ in each.values()) >= FEWEST_POINTS]
    if not drawn:
        return []
    means = _means(configs, scores)
    has_gaps = _has_gaps(means)
    figure, all_axes = panels(len(drawn) + has_gaps, columns=1, height=1.75)
    for axes in all_axes[: len(drawn) - 1]:
        axes.sharex(all_axes[len(drawn) - 1])
        axes.tick_params(labelbottom=False)
    for key, axes in zip(drawn, all_axes, strict=False):
        axes.set_ylabel(axis_label(key))
        if key == score:
            _draw_means(axes, means, styles)
        elif key == "lr":
            for label, curve in reversed(rates.items()):  # the best is drawn last, on top
                draw(axes, *curve, **styles[label]._asdict())
        else:
            for label, curve in reversed(losses.items()):
                draw_noisy(axes, *curve, styles[label], alpha=0.15)
            log_if_wide(axes)
    if has_gaps:
        leaders = next(iter(scores.values()))[1]  # one that stopped early is set against the same replicates
        luck = {label: (leaders[: len(own)].mean(axis=0) - leaders.mean(axis=0)) for label, (_, own) in scores.items()}
        _draw_gaps(all_axes[-1], means, styles, luck if _are_paired(configs) else {})
    all_axes[-1].set_xlabel("step")
    add_legend(figure, {label: styles[label] for label in configs})
    caption = paragraph(
        "Each schedule is drawn at the table's rate." if "lr" in drawn else "",
        "The other curves are means over the runs." if drawn != ["lr"] else "",
        f"The 95% bands of the {in_words(score)} are for comparing the curves: a seed that is good or bad for all of "
        "them does not widen the bands."
        if score in drawn and any(each.half_width.any() for each in means.values())
        else "",
        _GAPS if has_gaps else "",
    )
    return [Section("Curves", [caption], figure=figure, name="curves")]


def bands_section(
    data_sets: Mapping[str, Mapping[str, Band]], styles: Mapping[str, Style], score: str
) -> list[Section]:
    """Of runs that were made elsewhere: a panel for each data set."""
    if not data_sets:
        return []
    all_means = [
        {name: Mean(*map(np.array, (band.steps, band.mean, band.half_width))) for name, band in bands.items()}
        for bands in data_sets.values()
    ]
    has_gaps = len(all_means) == 1 and _has_gaps(all_means[0])
    figure, all_axes = panels(len(all_means) + has_gaps, columns=1 if len(all_means) <= 2 else 2, height=2)
    for title, means, axes in zip(data_sets, all_means, all_axes, strict=False):
        _draw_means(axes, means, styles)
        axes.set(xlabel="step", ylabel=axis_label(score))
        axes.set_title(plain(title, 26), loc="left", **TITLE)
    if has_gaps:
        _draw_gaps(all_axes[-1], all_means[0], styles, {})
        all_axes[-1].set_xlabel("step")
    add_legend(figure, {name: styles[name] for means in all_means for name in means})
    caption = "The mean curve of each leading candidate with its 95% band, as far as all of its runs went."
    return [Section("Curves", [paragraph(caption, _GAPS if has_gaps else "")], figure=figure, name="curves")]


def _rates(runs: Sequence[Run], peak: float | None) -> tuple[Array, Array]:
    """Those of a run at that peak. If none chose it, the nearest run's are scaled to it."""
    if not peak:
        return runs[0].folder.points.curve("lr")
    peaks = [float(run.trial.settings.get(RATE, peak)) for run in runs]
    nearest = int(np.abs(np.log(np.array(peaks) / peak)).argmin())
    steps, values = runs[nearest].folder.points.curve("lr")
    return steps, values * (peak / peaks[nearest])


def _means(configs: Mapping[str, Sequence[Run]], curves: Mapping[str, tuple[Array, Array]]) -> dict[str, Mean]:
    """What each seed adds to the end of every config's curve is left out of the bands, as in Morey (2008)."""
    most = max(len(values) for _, values in curves.values())
    ends = [values[:, -1:] for _, values in curves.values() if len(values) == most]
    luck, scale = np.zeros((most, 1)), 1.0
    are_whole = all(values.size and len(values) == len(configs[label]) for label, (_, values) in curves.items())
    if are_whole and _are_paired(configs) and len(ends) > 1:
        luck, scale = np.mean(ends, axis=0), (len(ends) / (len(ends) - 1)) ** 0.5
    return {
        label: Mean(steps, values.mean(axis=0), half_widths(values - luck[: len(values)]) * scale)
        for label, (steps, values) in curves.items()
    }


def _are_paired(configs: Mapping[str, Sequence[Run]]) -> bool:
    seeds = [[run.trial.seed for run in runs] for runs in configs.values()]
    return all(own == max(seeds, key=len)[: len(own)] for own in seeds)


def _has_gaps(means: Mapping[str, Mean]) -> bool:
    """Only curves with the same steps can be subtracted."""
    first, *others = (each.steps for each in means.values())
    return bool(others) and len(first) >= 3 * FEWEST_POINTS and all(np.array_equal(first, each) for each in others)


def _draw_means(axes: Axes, means: Mapping[str, Mean], styles: Mapping[str, Style]) -> None:
    for rank, (label, mean) in enumerate(means.items()):
        draw(axes, mean.steps, mean.values, zorder=3 - rank / len(means), **styles[label]._asdict())
    log_if_wide(axes)
    axes.set_ylim(axes.get_ylim())  # a wide band must not flatten the curves
    for label, (steps, values, half_width) in means.items():
        kept = extremes(values)
        low, high = np.clip([values - half_width, values + half_width], *axes.get_ylim())[:, kept]
        axes.fill_between(steps[kept], low, high, color=styles[label].color, alpha=0.15, linewidth=0)


def _draw_gaps(axes: Axes, means: Mapping[str, Mean], styles: Mapping[str, Style], luck: Mapping[str, Array]) -> None:
    leader = next(iter(means.values()))
    last_third = slice(2 * len(leader.steps) // 3, None)
    for label, mean in reversed(list(means.items())):
        gap = mean.values - leader.values - luck.get(label, 0)
        draw(axes, leader.steps[last_third], gap[last_third], **styles[label]._asdict())
    axes.set_ylabel("gap to the leader")
