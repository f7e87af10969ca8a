"""The figures of a comparison."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes

from runner.analysis.candidate import Tried
from runner.analysis.comparison import Comparison
from runner.analysis.plots.axes import focus
from runner.analysis.plots.drawing import Plot, add_legend, axis_label, log_scale, panels, plain
from runner.analysis.styles import Style
from runner.metrics import Metric
from runner.statistics.pairs import Lead
from runner.statistics.verdict import Verdict


def rates_figure(comparison: Comparison, styles: Mapping[str, Style]) -> Plot:
    figure, (axes,) = panels(1, columns=1, height=2.7)
    candidates = comparison.candidates
    draw_ladders(axes, {each.name: each.ladder for each in candidates}, styles, comparison.metric)
    for each in candidates:
        ring(axes, each.best, styles[each.name])
    add_legend(figure, {each.name: styles[each.name] for each in candidates})
    return figure


def draw_ladders(
    axes: Axes, ladders: Mapping[str, Sequence[Tried]], styles: Mapping[str, Style], metric: Metric
) -> None:
    """Each candidate's validation score against the rate. Crosses at the top mark the rates that diverged."""
    scores: list[float] = []
    for index, (name, ladder) in enumerate(ladders.items()):
        steady = {each.rate: each.score for each in ladder if not each.diverged}
        scores += steady.values()
        axes.plot(list(steady), list(steady.values()), marker=".", linewidth=1.2, **styles[name]._asdict())
        if diverged := [each.rate for each in ladder if each.diverged]:
            heights = np.full(len(diverged), 0.97 - 0.045 * (index % 10))
            axes.plot(diverged, heights, "x", color=styles[name].color, transform=axes.get_xaxis_transform())
    rates = [each.rate for ladder in ladders.values() for each in ladder]
    axes.set(xlabel="peak rate", ylabel=axis_label(metric.val), xlim=(min(rates) / 1.3, max(rates) * 1.3))
    log_scale(axes, "x")
    if scores:
        focus(axes, scores, metric.sign)


def ring(axes: Axes, best: Tried, style: Style) -> None:
    if not best.diverged:
        axes.plot(best.rate, best.score, "o", color=style.color, markersize=9, fillstyle="none")


def budgets_figure(budgets: Mapping[float, Comparison], styles: Mapping[str, Style]) -> Plot:
    """The score against one setting that is a number, and each candidate's distance from the reference."""
    figure, (scores, gaps) = panels(2, columns=1, height=2.1)
    places = np.array(sorted(budgets))
    all_standings = [budgets[place].standings for place in places]
    for index, (name, style) in enumerate(styles.items()):
        nudged = places * np.exp(0.2 * (index / (len(styles) - 1) - 0.5))
        means, half_widths = np.array([each.mean_interval(each.verdict.by_name[name]) for each in all_standings]).T
        scores.errorbar(nudged, means, half_widths, marker="o", markersize=4, **style._asdict())
        gap, low, high = np.array([_lead_over(name, each.verdict) for each in all_standings]).T
        gaps.errorbar(nudged, gap, [gap - low, high - gap], marker="o", markersize=4, **style._asdict())
    (key,) = budgets[places[0]].condition
    for axes in (scores, gaps):
        axes.set(xscale="log", xlabel=plain(key))
        axes.set_xticks(places, [plain(budgets[place].condition[key], 24) for place in places])
        axes.minorticks_off()
    scores.set_ylabel(axis_label(all_standings[0].score))
    gaps.set_ylabel(f"how far behind\nthe {'baseline' if all_standings[0].verdict.baseline else 'leader'}")
    add_legend(figure, styles)
    return figure


def _lead_over(name: str, verdict: Verdict) -> Lead:
    return Lead(0, 0, 0) if name == verdict.reference else verdict.against[name].lead_of(verdict.reference)
