"""The result of a comparison. With several conditions, the last one gives the leader, the model and the schedule."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

from runner.analysis import comparison_text as words
from runner.analysis.comparison import Comparison, Tried
from runner.analysis.comparison_plots import conditions_figure, differences_figure, rates_figure
from runner.analysis.plots import pdf
from runner.analysis.report import Section
from runner.analysis.result import DESCRIBED_ROWS, Result
from runner.analysis.sweep_plots import CURVES_NOTE, LEADERS, curves_figure
from runner.analysis.tables import DataFrame, as_csv, as_latex, as_markdown, as_text, frame
from runner.overrides import command, describe, markdown_text
from runner.records.files import as_json
from runner.records.summary import Summary
from runner.study.study import Study
from runner.training.run import Run


class ComparisonResult(Result):
    def __init__(
        self, study: Study, comparisons: Sequence[Comparison], failures: Sequence[Run] = (), *, climbed: bool = False
    ) -> None:
        super().__init__(study, [run for each in comparisons for one in each.candidates for run in one.runs])
        self.comparisons, self.comparison, self.climbed = comparisons, comparisons[-1], climbed
        self.failures = failures

    @property
    def title(self) -> str:
        data = self.runs[0].trial.choices.get("data")
        return f"Comparison of {len(self.comparison.candidates)} candidates" + f" on {data}" * (data not in _UNNAMED)

    @property
    def leader(self) -> str:
        return self.comparison.leader.name

    @property
    def leading_runs(self) -> Sequence[Run]:
        return [run for run in [self.comparison.showcase, *self.comparison.leader.runs] if run and run.completed]

    @property
    def scored_runs(self) -> Sequence[Run]:
        return self.comparison.leader.completed

    @property
    def outcome(self) -> str:
        return "failed" if self.failures else "completed"

    @cached_property
    def doubts(self) -> list[str]:
        lost = [
            f"{len(self.failures):,} tuning trial(s) failed and were passed over, such as {run.trial.name}, which "
            f"{run.outcome}. To try them again: {self.study.resume_command}"
            for run in self.failures[:1]
        ]
        showcases = [each.showcase for each in self.comparisons if each.showcase and not each.showcase.completed]
        return [*super().doubts, *lost, *(f"the leader's own run {run.outcome}: lower its rate" for run in showcases)]

    @property
    def table(self) -> DataFrame:
        return frame(each.condition | row for each in self.comparisons for row in each.table().to_dict("records"))

    @property
    def pairs(self) -> DataFrame:
        return frame({**each.condition, **pair.as_data()} for each in self.comparisons for pair in each.verdict.pairs)

    def text(self) -> str:
        lines = []
        for each in self.comparisons:
            lines += ["", *[describe(each.condition)] * bool(each.condition), as_text(each.table()), ""]
            lines += each.sentences()
        if len(self.comparisons) > 1:
            lines += ["", as_text(words.conditions_table(self.comparisons)), "", *words.changes(self.comparisons)]
        commands = [f"{caption}: {text}" for caption, text in self._commands(self.comparison).items()]
        return "\n".join([*lines, *self.baseline_lines, "", *commands])

    def findings(self) -> list[Section]:
        found = []
        if len(self.comparisons) > 1:
            table, figure = words.conditions_table(self.comparisons), conditions_figure(self.comparisons)
            found.append(Section("Across the conditions", words.changes(self.comparisons), table, figure, "conditions"))
        for number, each in enumerate(self.comparisons, 1):
            for section in self._sections(each):
                if len(self.comparisons) > 1:
                    heading, name = f"{describe(each.condition)}: {section.heading.lower()}", f"{section.name}_{number}"
                    section = replace(section, heading=heading, name=name)
                found.append(section)
        method = Section("Method", [words.method(self.comparisons, climbed=self.climbed)])
        return [*found, *self.pictures, *self.handover, method]

    def files(self) -> dict[str, bytes]:
        verdicts = [each.as_data() | {"command": self._rerun(each)} for each in self.comparisons]
        content = verdicts[-1] | {"baseline_scores": self.baseline}
        if self.comparison.condition:
            content |= {"conditions": verdicts, "summary": words.changes(self.comparisons)}
        files = {"verdict.json": as_json(content)} | super().files()
        for section in self.sections:
            if section.table is not None:
                files |= {f"{section.name}.csv": as_csv(section.table), f"{section.name}.tex": as_latex(section.table)}
            if section.figure and section.image:
                files[f"{section.name}.pdf"] = pdf(section.figure)
        return files

    def description(self) -> str:
        """MLflow shows only its first lines unasked."""
        said = words.changes(self.comparisons) if len(self.comparisons) > 1 else self.comparison.sentences()
        warnings = [markdown_text(f"Warning: {text}") for text in self.warnings[:5]]
        return "\n\n".join([markdown_text(" ".join(said)), as_markdown(self.table[:DESCRIBED_ROWS]), *warnings])

    def summary(self, files: Sequence[str]) -> Summary:
        is_kept = self.comparison.showcase is None  # format 1's tuning trials have runs of their own
        tried = [(each, one) for each in self.comparisons for c in each.candidates for one in c.tried if not is_kept]
        return replace(super().summary(files), tuning=[_tuning_run(each, one) for each, one in tried])

    def _rerun(self, comparison: Comparison, *more: str) -> str:
        return self.study.command([*(comparison.showcase or comparison.leader.runs[0]).trial.overrides, *more])

    def _commands(self, comparison: Comparison) -> dict[str, str]:
        commands = {"To rerun the leader": self._rerun(comparison)}
        if comparison.showcase is None:
            return commands
        if (data := comparison.showcase.trial.config["data"]).get("all_rows") is False and "count" not in data:
            commands["To train it on all the rows"] = self._rerun(comparison, "data.all_rows=true")
        most = max(len(each.leader.runs) for each in self.comparisons)
        open_pairs = [pair for each in self.comparisons for pair in each.verdict.undecided]
        if needed := [
            p.seeds_needed or 2 * most for p in open_pairs if p.seeds_needed or not (p.spread and p.spread.floor)
        ]:
            seeds = -(-max(min(needed), most + 1) // 5) * 5
            commands["To add replicates"] = command(["extend", str(self.study.shown), f"task.seeds={seeds}"])
        return commands

    def _sections(self, comparison: Comparison) -> list[Section]:
        verdict = comparison.verdict
        sentences = [*comparison.sentences(), *self.baseline_lines * (comparison is self.comparison)]
        intervals = (
            f"Each candidate against {verdict.reference}, with intervals that hold together at 95%. One wholly inside "
            "the shaded margin is equivalent; otherwise one to the right of zero is worse, and one to its left better."
        )
        forgiving = "The mean validation score in tuning, with the best rate ringed. A flat curve forgives a poor rate."
        pairs = frame(pair.as_data() for pair in verdict.pairs)
        found = [
            Section("Verdict", sentences, comparison.table(), None, "candidates", self._commands(comparison)),
            Section("Differences", [intervals], None, differences_figure(comparison), "differences"),
            Section("What was compared", words.setup(comparison), words.differing(comparison), None, "settings"),
            Section(
                "Every pair",
                ["Each verdict is that of the candidate ahead against the one behind."],
                pairs,
                None,
                "pairs",
            ),
            Section("Score against rate", [forgiving], None, rates_figure(comparison), "rates"),
        ]
        if leaders := {c.name: c.completed for c in [c for c in comparison.candidates if c.completed][:LEADERS]}:
            found.append(Section("Curves", [CURVES_NOTE], None, curves_figure(leaders), "curves"))
        target, steps = comparison.race
        if steps:
            note = f"When the mean validation score first reaches {target:.4g}, the best that all of them reach."
            race = frame({"candidate": name, "steps": steps[name]} for name in sorted(steps, key=steps.__getitem__))
            found.append(Section("Steps to a common target", [note], race, None, "steps"))
        return found


_UNNAMED = (None, "file", "rows", "none", "Frame")


def _tuning_run(comparison: Comparison, tried: Tried) -> dict[str, Any]:
    trial, counts = tried.trial, {"replicates": str(tried.replicates), "diverged": str(tried.diverged)}
    outcome = "diverged" if tried.diverged == tried.replicates else "completed"
    return {
        "trial": {"config": trial.config, "choices": trial.choices, "settings": trial.settings},
        "tags": trial.tags | counts | {"phase": "tuning", "outcome": outcome},
        "metrics": {} if outcome == "diverged" else {comparison.metric.val: tried.score},
    }
