"""The sections and figures of a comparison's report."""

from matplotlib.figure import Figure

from runner.analysis.comparison import Comparison
from runner.analysis.plots import panels, plain
from runner.analysis.ranking import on_test
from runner.analysis.report import Section
from runner.analysis.sweep_plots import LEADERS, curves_figure, focus
from runner.analysis.table import Table

_COLOURS = {"better": "C0", "equivalent": "C2", "undecided": "0.5"}


def sections(comparison: Comparison, command: str) -> list[Section]:
    pairs = [
        [p.ahead, p.behind, p.difference, p.low, p.high, p.verdict, p.seeds_needed or ""] for p in comparison.pairs
    ]
    intervals = (
        f"Paired t intervals that hold together at 95% over all {len(pairs)} pairs (Bonferroni). One wholly inside "
        "the shaded margin is equivalent; otherwise one that excludes zero is better."
    )
    forgiving = "The mean validation score in tuning, with the chosen rate ringed. A flat curve forgives a poor rate."
    found = [
        Section("Verdict", comparison.sentences(), comparison.table(), command=command),
        Section("Differences from the leader", [intervals], figure=_differences(comparison)),
        Section(
            "Every pair", table=Table(["ahead", "behind", "by", "low", "high", "verdict", "seeds to decide"], pairs)
        ),
        Section("Score against rate", [forgiving], figure=_sensitivity(comparison)),
    ]
    target, steps = comparison.race
    if steps:
        note = f"The first evaluation at which the mean validation score reaches {target:.4g}, the best that all reach."
        race = Table(["candidate", "steps"], [list(item) for item in sorted(steps.items(), key=lambda item: item[1])])
        leaders = {c.name: c.completed for c in [c for c in comparison.candidates if c.completed][:LEADERS]}
        found += [Section("Steps to a common target", [note], race), Section("Curves", figure=curves_figure(leaders))]
    return found


def _differences(comparison: Comparison) -> Figure:
    pairs = comparison.leader_pairs
    figure, (axes,) = panels(1, columns=1, height=1 + 0.3 * len(pairs))
    axes.axvspan(-comparison.margin, comparison.margin, color="C2", alpha=0.15, linewidth=0)
    axes.axvline(0, color="black", linewidth=0.8)
    for row, pair in enumerate(pairs):
        axes.errorbar(pair.difference, row, xerr=pair.high - pair.difference, fmt="o", color=_COLOURS[pair.verdict])
    axes.set_yticks(
        range(len(pairs)), [f"{plain(pair.behind, 40)}: {pair.verdict.replace('better', 'worse')}" for pair in pairs]
    )
    axes.set_ylim(len(pairs) - 0.5, -0.5)
    axes.set_xlabel(f"how far behind {plain(comparison.leader.name)}, in {on_test(comparison.metric)}")
    return figure


def _sensitivity(comparison: Comparison) -> Figure:
    figure, (axes,) = panels(1, columns=1, height=4)
    for index, c in enumerate(comparison.candidates):
        style = f"C{index % 10}.{('-', '--', ':')[index // 10 % 3]}"
        axes.plot(list(c.tuning), list(c.tuning.values()), style, label=plain(c.name, 40))
        axes.plot(c.rate, c.tuning[c.rate], f"C{index % 10}o", markersize=9, fillstyle="none")
    axes.set(xscale="log", xlabel="peak rate", ylabel=comparison.metric)
    focus(axes, [score for c in comparison.candidates for score in c.tuning.values()], comparison.metric)
    figure.legend(loc="outside right upper")
    return figure
