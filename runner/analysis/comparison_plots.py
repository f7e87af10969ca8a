"""The figures of a comparison."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.figure import Figure

from runner.analysis.comparison import Comparison
from runner.analysis.plots import LEGEND, Style, log_scale, panels, plain
from runner.analysis.sweep_plots import focus
from runner.analysis.tables import as_number
from runner.statistics.intervals import mean_interval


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


def conditions_figure(comparisons: Sequence[Comparison], styles: Mapping[str, Style]) -> Figure:
    """The score under each condition, and each candidate's distance from the leader there."""
    figure, (scores, gaps) = panels(2, columns=2, height=4)
    labels = [" ".join(each.condition.values()) for each in comparisons]
    numbers = [number for number in map(as_number, labels) if number is not None and number > 0]
    is_budget, metric = len(numbers) == len(labels), comparisons[-1].metric
    places = np.array(numbers if is_budget else range(len(labels)), float)
    order, names = np.argsort(places), [candidate.name for candidate in comparisons[-1].candidates]
    for index, name in enumerate(names):
        own = [next(c for c in each.candidates if c.name == name).scores(each.metric.judged) for each in comparisons]
        means, halves = np.array([mean_interval(each[~np.isnan(each)]) for each in own])[order].T
        pairs = [(each.verdict.against.get(name), each.verdict.reference) for each in comparisons]
        gap, _, high = np.array([pair.lead_of(reference) if pair else (0, 0, 0) for pair, reference in pairs])[order].T
        nudge = 0.2 * (index / max(len(names) - 1, 1) - 0.5)
        at = places[order] * np.exp(nudge) if is_budget else places + nudge
        color, line = styles[name]
        scores.errorbar(at, means, halves, marker="o", color=color, ls=line if is_budget else "", label=plain(name, 40))
        gaps.errorbar(at, gap, high - gap, marker="o", color=color, ls=line if is_budget else "")
    for axes in (scores, gaps):
        axes.set(xscale="log" if is_budget else "linear", xlabel=plain(" ".join(comparisons[0].condition)))
        axes.set_xticks(places, [plain(label, 24) for label in labels])
        axes.minorticks_off()
    scores.set_ylabel(metric.judged)
    gaps.set_ylabel(f"how far behind the {'baseline' if comparisons[0].verdict.baseline else 'leader'}")
    figure.legend(loc="outside upper center", ncols=min(len(names), 5), **LEGEND)
    return figure
