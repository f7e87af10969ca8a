"""The figures of a comparison."""

from collections.abc import Mapping

import numpy as np
from matplotlib.figure import Figure

from runner.analysis.comparison import Comparison
from runner.analysis.plots import LEGEND, Style, log_scale, panels, plain
from runner.analysis.sweep_plots import focus
from runner.statistics.pairs import Lead
from runner.statistics.verdict import Verdict


def rates_figure(comparison: Comparison, styles: Mapping[str, Style]) -> Figure:
    figure, (axes,) = panels(1, columns=1, height=4)
    scores: list[float] = []
    for index, candidate in enumerate(comparison.candidates):
        style, best = styles[candidate.name], candidate.best
        steady = {each.rate: each.score for each in candidate.ladder if not each.diverged}
        scores += steady.values()
        axes.plot(list(steady), list(steady.values()), marker=".", label=plain(candidate.name, 40), **style._asdict())
        if not best.diverged:
            axes.plot(best.rate, best.score, "o", color=style.color, markersize=9, fillstyle="none")
        diverged = [each.rate for each in candidate.ladder if each.diverged]
        heights = np.full(len(diverged), 0.97 - 0.035 * (index % 10))
        axes.plot(diverged, heights, "x", color=style.color, transform=axes.get_xaxis_transform())
    tried = [each for candidate in comparison.candidates for each in candidate.ladder]
    if any(each.diverged for each in tried):
        axes.plot([], [], "kx", label="diverged")
    rates = [each.rate for each in tried]
    axes.set(xlabel="peak rate", ylabel=comparison.metric.val, xlim=(min(rates) / 1.3, max(rates) * 1.3))
    log_scale(axes, "x")
    if scores:
        focus(axes, scores, comparison.metric)
    figure.legend(loc="outside right upper", **LEGEND)
    return figure


def budgets_figure(budgets: Mapping[float, Comparison], styles: Mapping[str, Style]) -> Figure:
    """The score against one setting that is a number, and each candidate's distance from the reference."""
    figure, (scores, gaps) = panels(2, columns=2, height=4)
    places = np.array(sorted(budgets))
    all_standings = [budgets[place].standings for place in places]
    for index, (name, style) in enumerate(styles.items()):
        nudged = places * np.exp(0.2 * (index / (len(styles) - 1) - 0.5))
        means, half_widths = np.array([each.mean_interval(each.verdict.by_name[name]) for each in all_standings]).T
        scores.errorbar(nudged, means, half_widths, marker="o", markersize=4, label=plain(name, 40), **style._asdict())
        gap, low, high = np.array([_lead_over(name, each.verdict) for each in all_standings]).T
        gaps.errorbar(nudged, gap, [gap - low, high - gap], marker="o", markersize=4, **style._asdict())
    (key,) = budgets[places[0]].condition
    for axes in (scores, gaps):
        axes.set(xscale="log", xlabel=plain(key))
        axes.set_xticks(places, [plain(budgets[place].condition[key], 24) for place in places])
        axes.minorticks_off()
    scores.set_ylabel(all_standings[0].score)
    gaps.set_ylabel(f"how far behind the {'baseline' if all_standings[0].verdict.baseline else 'leader'}")
    figure.legend(loc="outside upper center", ncols=min(len(styles), 5), **LEGEND)
    return figure


def _lead_over(name: str, verdict: Verdict) -> Lead:
    return Lead(0, 0, 0) if name == verdict.reference else verdict.against[name].lead_of(verdict.reference)
