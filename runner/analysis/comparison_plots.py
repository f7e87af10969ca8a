"""The figures of a comparison."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure

from runner.analysis.comparison import Comparison
from runner.analysis.plots import LEGEND, panels, plain, style_of
from runner.analysis.stats import mean_interval
from runner.analysis.sweep_plots import focus
from runner.analysis.tables import as_number

_COLOURS = {"better": "C0", "worse": "C3", "equivalent": "C2"}


def differences_figure(comparison: Comparison) -> Figure:
    verdict = comparison.verdict
    figure, (axes,) = panels(1, columns=1, height=1 + 0.3 * len(verdict.against))
    axes.axvspan(-verdict.margin, verdict.margin, color="C2", alpha=0.15, linewidth=0)
    axes.axvline(0, color="black", linewidth=0.8)
    for row, (name, pair) in enumerate(verdict.against.items()):
        gap, _, high = pair.lead_of(verdict.reference)
        axes.errorbar(gap, row, xerr=high - gap, fmt="o", color=_COLOURS.get(verdict.word(name), "0.5"))
    axes.set_yticks(
        range(len(verdict.against)), [f"{plain(name, 40)}: {verdict.word(name)}" for name in verdict.against]
    )
    axes.set_ylim(len(verdict.against) - 0.5, -0.5)
    axes.set_xlabel(f"how far behind {plain(verdict.reference)}, in {comparison.metric.test}")
    return figure


def rates_figure(comparison: Comparison) -> Figure:
    figure, (axes,) = panels(1, columns=1, height=4)
    scores = []
    for index, candidate in enumerate(comparison.candidates):
        style, best = style_of(index), candidate.best
        whole, lost = ([each for each in candidate.ladder if bool(each.diverged) == flag] for flag in (False, True))
        scores += [each.score for each in whole]
        axes.plot(
            [t.rate for t in whole], [t.score for t in whole], marker=".", label=plain(candidate.name, 40), **style
        )
        if not best.diverged:
            axes.plot(best.rate, best.score, "o", color=style["color"], markersize=9, fillstyle="none")
        heights = [0.97 - 0.035 * (index % 10)] * len(lost)
        axes.plot([t.rate for t in lost], heights, "x", color=style["color"], transform=axes.get_xaxis_transform())
    if any(each.diverged for candidate in comparison.candidates for each in candidate.ladder):
        axes.plot([], [], "kx", label="diverged")
    rates = [each.rate for candidate in comparison.candidates for each in candidate.ladder]
    axes.set(xscale="log", xlabel="peak rate", ylabel=comparison.metric.val, xlim=(min(rates) / 1.3, max(rates) * 1.3))
    if scores:
        focus(axes, scores, comparison.metric)
    figure.legend(loc="outside right upper", **LEGEND)
    return figure


def conditions_figure(comparisons: Sequence[Comparison]) -> Figure:
    """The score under each condition, and each candidate's distance from the leader there."""
    figure, (scores, gaps) = panels(2, columns=2, height=4)
    labels = [" ".join(each.condition.values()) for each in comparisons]
    numbers = [number for number in map(as_number, labels) if number is not None and number > 0]
    is_budget, metric = len(numbers) == len(labels), comparisons[-1].metric
    places = np.array(numbers if is_budget else range(len(labels)), float)
    order, names = np.argsort(places), [candidate.name for candidate in comparisons[-1].candidates]
    for index, name in enumerate(names):
        own = [next(c for c in each.candidates if c.name == name).scores(each.metric.test) for each in comparisons]
        means, halves = np.array([mean_interval(each[~np.isnan(each)]) for each in own])[order].T
        pairs = [(each.verdict.against.get(name), each.verdict.reference) for each in comparisons]
        gap, _, high = np.array([pair.lead_of(reference) if pair else (0, 0, 0) for pair, reference in pairs])[order].T
        nudge = 0.2 * (index / max(len(names) - 1, 1) - 0.5)
        at = places[order] * np.exp(nudge) if is_budget else places + nudge
        style = style_of(index)
        style.update(marker="o", markersize=4, linestyle=style["linestyle"] * is_budget)
        scores.errorbar(at, means, halves, label=plain(name, 40), **style)
        gaps.errorbar(at, gap, high - gap, **style)
    for axes in (scores, gaps):
        axes.set(xscale="log" if is_budget else "linear", xlabel=plain(" ".join(comparisons[0].condition)))
        axes.set_xticks(places, [plain(label, 24) for label in labels])
        axes.minorticks_off()
    scores.set_ylabel(metric.test)
    gaps.set_ylabel(f"how far behind the {'baseline' if comparisons[0].verdict.baseline else 'leader'}")
    figure.legend(loc="outside upper center", ncols=min(len(names), 5), **LEGEND)
    return figure
