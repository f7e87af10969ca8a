"""The result of a comparison."""

from collections.abc import Sequence
from dataclasses import asdict

from matplotlib.figure import Figure

from runner.analysis.comparison import Comparison
from runner.analysis.plots import LEGEND, panels, plain
from runner.analysis.report import Section
from runner.analysis.result import Result
from runner.analysis.sweep_plots import LEADERS, curves_figure, focus
from runner.analysis.tables import DataFrame, as_text, frame
from runner.records.files import as_json
from runner.study.study import Study
from runner.training.run import Run

_COLOURS = {"better": "C0", "equivalent": "C2", "undecided": "0.5"}


class ComparisonResult(Result):
    def __init__(self, study: Study, comparison: Comparison) -> None:
        super().__init__(study, [run for candidate in comparison.candidates for run in candidate.trials])
        self.comparison, self.command = comparison, study.command(self.runs[0].trial.overrides)

    @property
    def title(self) -> str:
        return f"Comparison of {len(self.comparison.candidates)} candidates"

    @property
    def leader(self) -> str:
        return self.comparison.leader.name

    @property
    def leading_runs(self) -> Sequence[Run]:
        return self.comparison.leader.completed

    @property
    def table(self) -> DataFrame:
        return self.comparison.table()

    @property
    def pairs(self) -> DataFrame:
        return frame(map(asdict, self.comparison.pairs))

    def text(self) -> str:
        return "\n".join(
            ["", as_text(self.table), "", *self.comparison.sentences(), "", f"To rerun the leader: {self.command}"]
        )

    def findings(self) -> list[Section]:
        return _sections(self.comparison, self.command, self.pairs)

    def files(self) -> dict[str, bytes]:
        return {"verdict.json": as_json(self.comparison.as_data() | {"command": self.command})}


def _sections(comparison: Comparison, command: str, pairs: DataFrame) -> list[Section]:
    intervals = (
        f"Paired t intervals that hold together at 95% over all {len(pairs)} pairs (Bonferroni). One wholly inside "
        "the shaded margin is equivalent; otherwise one that excludes zero is better."
    )
    forgiving = "The mean validation score in tuning, with the chosen rate ringed. A flat curve forgives a poor rate."
    found = [
        Section("Verdict", comparison.sentences(), comparison.table(), code={"To rerun the leader": command}),
        Section("Differences from the leader", [intervals], figure=_differences(comparison), name="differences"),
        Section("Every pair", table=pairs),
        Section("Score against rate", [forgiving], figure=_sensitivity(comparison), name="rates"),
    ]
    target, steps = comparison.race
    if steps:
        note = f"The first evaluation at which the mean validation score reaches {target:.4g}, the best that all reach."
        race = frame({"candidate": name, "steps": steps[name]} for name in sorted(steps, key=steps.__getitem__))
        leaders = {c.name: c.completed for c in [c for c in comparison.candidates if c.completed][:LEADERS]}
        found += [
            Section("Steps to a common target", [note], race),
            Section("Curves", figure=curves_figure(leaders), name="curves"),
        ]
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
    axes.set_xlabel(f"how far behind {plain(comparison.leader.name)}, in {comparison.metric.test}")
    return figure


def _sensitivity(comparison: Comparison) -> Figure:
    figure, (axes,) = panels(1, columns=1, height=4)
    for index, c in enumerate(comparison.candidates):
        style = f"C{index % 10}.{('-', '--', ':')[index // 10 % 3]}"
        axes.plot(list(c.tuning), list(c.tuning.values()), style, label=plain(c.name, 40))
        axes.plot(c.rate, c.tuning[c.rate], f"C{index % 10}o", markersize=9, fillstyle="none")
    axes.set(xscale="log", xlabel="peak rate", ylabel=comparison.metric.val)
    focus(axes, [score for c in comparison.candidates for score in c.tuning.values()], comparison.metric)
    figure.legend(loc="outside right upper", **LEGEND)
    return figure
