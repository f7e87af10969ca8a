"""The figures of a verdict, and of the verdicts under several conditions."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.ticker import MaxNLocator

from runner.analysis.plots.drawing import TITLE, Plot, add_legend, axis_label, panels, plain, wrapped
from runner.analysis.standings import status_of
from runner.analysis.tables import as_number
from runner.findings.stored import Across, Condition
from runner.styles import Style
from runner.training.trial import Trial
from runner.words import in_words

MOST_DRAWN = 40  # candidates in a figure
MOST_PANELS = 24
PAGE_INCHES = 9


def differences_figure(condition: Condition, styles: Mapping[str, Style]) -> Plot:
    drawn, margin = dict(list(condition.against.items())[:MOST_DRAWN]), condition.margin or 0
    figure, (axes,) = panels(1, columns=1, height=0.9 + 0.34 * len(drawn))
    axes.axvline(0, color="black", linewidth=0.8)
    labels = []
    for row, (name, pair) in enumerate(drawn.items()):
        gap, low, high = pair.lead_of(condition.reference)
        axes.plot([low, high], [row, row], color=styles[name].color)
        axes.plot(gap, row, "o", color=styles[name].color)
        labels.append(wrapped(f"{name}: {status_of(condition, condition.by_name[name])}", 26, lines=3))
    if margin > 2 * max(map(abs, axes.get_xlim())):  # it would squeeze the intervals into dots
        axes.set_xlim(axes.get_xlim())
    axes.axvspan(-margin, margin, color="0.5", alpha=0.15, linewidth=0)
    axes.set_yticks(range(len(labels)), labels)
    axes.locator_params("x", nbins=4)
    axes.set_ylim(len(labels) - 0.5, -0.5)
    axes.set_xlabel(
        wrapped(f"how far behind {condition.reference}, in {in_words(condition.design.score)}", 36, lines=3)
    )
    return figure


def ranks_figure(across: Across, styles: Mapping[str, Style]) -> Plot:
    drawn = across.candidates[:MOST_DRAWN]
    figure, (axes,) = panels(1, columns=1, height=0.7 + 0.32 * len(drawn))
    reference = next(each for each in across.candidates if each.name == across.reference)
    axes.axvline(reference.mean_rank, color="black", linewidth=0.8)
    for row, each in enumerate(drawn):
        ranks, counts = np.unique(each.ranks, return_counts=True)
        color = styles[each.name].color
        axes.scatter(ranks, np.full(len(ranks), row), 160 * counts / counts.sum(), color="0.75", linewidth=0)
        fill = "white" if each.status == "undecided" else color
        axes.plot(each.mean_rank, row, "D", color=color, markerfacecolor=fill, markeredgewidth=1.5)
    axes.set_yticks(range(len(drawn)), [wrapped(f"{each.name}: {each.status}", 28) for each in drawn])
    axes.set(ylim=(len(drawn) - 0.5, -0.5), xlabel="rank (1 is the best)")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    return figure


def scores_figures(conditions: Sequence[Condition], styles: Mapping[str, Style]) -> list[Plot]:
    """Unlike scores must not share an axis, so each condition gets a panel, in as many figures as fit a page."""
    if by_number := _by_number(conditions):
        return [_trend_figure(by_number, styles)]
    drawn, names = conditions[:MOST_PANELS], list(styles)[:MOST_DRAWN]
    columns, height = 2 if len(drawn) <= 4 else 3, 0.9 + 0.16 * len(names)
    count = columns * max(int(PAGE_INCHES / height), 1)
    pages = [drawn[start : start + count] for start in range(0, len(drawn), count)]
    return [_scores_figure(page, columns, height, {name: styles[name] for name in names}) for page in pages]


def _scores_figure(drawn: Sequence[Condition], columns: int, height: float, styles: Mapping[str, Style]) -> Plot:
    figure, all_axes = panels(len(drawn), columns, height)
    rows, colors = range(len(styles)), [style.color for style in styles.values()]
    for number, (axes, condition) in enumerate(zip(all_axes, drawn, strict=True)):
        means, half_widths = np.array([_interval(condition, name) for name in styles]).T
        axes.hlines(rows, means - half_widths, means + half_widths, colors)
        axes.scatter(means, rows, 14, colors)
        axes.set_title(wrapped(condition.name, 20), **TITLE)
        axes.set_xlabel(plain(in_words(condition.design.score), 22), fontsize=9)
        axes.set_ylim(len(styles) - 0.5, -0.5)
        axes.xaxis.set_major_locator(MaxNLocator(2))
        labels = [plain(name, 22) for name in styles] if number % columns == 0 else []
        axes.set_yticks(range(len(labels)), labels)
    return figure


def _trend_figure(conditions: Mapping[float, Condition], styles: Mapping[str, Style]) -> Plot:
    """The score against one setting that is a number, and each candidate's distance from the reference."""
    figure, (scores, gaps) = panels(2, columns=1, height=2.1)
    places = np.array(sorted(conditions))
    in_order = [conditions[place] for place in places]
    for index, (name, style) in enumerate(styles.items()):
        nudged = places * np.exp(0.2 * (index / (len(styles) - 1) - 0.5))
        means, half_widths = np.array([_interval(each, name) for each in in_order]).T
        scores.errorbar(nudged, means, half_widths, marker="o", markersize=4, **style._asdict())
        gap, low, high = np.array([_lead_over(each, name) for each in in_order]).T
        gaps.errorbar(nudged, gap, [gap - low, high - gap], marker="o", markersize=4, **style._asdict())
    (key,) = in_order[0].labels
    for axes in (scores, gaps):
        axes.set(xscale="log", xlabel=plain(key))
        axes.set_xticks(places, [plain(each.labels[key], 24) for each in in_order])
        axes.minorticks_off()
    scores.set_ylabel(axis_label(in_order[0].design.score))
    gaps.set_ylabel(f"how far behind\nthe {'baseline' if in_order[0].baseline else 'leader'}")
    add_legend(figure, styles)
    return figure


def _by_number(conditions: Sequence[Condition]) -> dict[float, Condition]:
    """Empty, unless they differ in one setting that is a positive number, and their scores may share an axis."""
    first = conditions[0]
    kinds = {
        (each.leader.trial and Trial.from_data(each.leader.trial).fingerprint, each.design.score) for each in conditions
    }
    if first.leader.trial is None or len(kinds) > 1 or len(first.labels) > 1 or "condition" in first.labels:
        return {}
    numbers = {as_number(*each.labels.values()) or 0.0: each for each in conditions}
    return numbers if min(numbers) > 0 and len(numbers) == len(conditions) else {}


def _interval(condition: Condition, name: str) -> tuple[float, float]:
    standing = condition.by_name.get(name)
    return (standing.mean, standing.half_width) if standing else (np.nan, np.nan)


def _lead_over(condition: Condition, name: str) -> tuple[float, float, float]:
    if name in condition.against:
        return condition.against[name].lead_of(condition.reference)
    return (0, 0, 0) if name == condition.reference else (np.nan, np.nan, np.nan)
