"""The result of a comparison."""

import collections
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

from runner.analysis.across import Across
from runner.analysis.candidate import RATE, Candidate, Tried
from runner.analysis.comparison import Comparison
from runner.analysis.comparison_plots import rates_figure
from runner.analysis.comparison_setup import setup_section
from runner.analysis.conditions import across_of, changes, leaders_section, scores_sections
from runner.analysis.earlier_standings import rounded_up
from runner.analysis.plots.curves import LEADERS, runs_section
from runner.analysis.prose.runs import rate_is_for
from runner.analysis.report import Section, terminal_text
from runner.analysis.result import CHARTED_RUNS, Result
from runner.analysis.sentences import say
from runner.analysis.styles import Style, styles_of
from runner.analysis.tables import DataFrame, Table, frame
from runner.records.files import as_json
from runner.records.summary import Summary
from runner.study.study import Study
from runner.training.run import Run

_UNNAMED_DATA = (None, "file", "rows", "none", "Frame")


class ComparisonResult(Result):
    """Of several conditions, one gives the model and the schedule: the last.

    With `by_rank`, the leader is the one of the best mean rank, and that condition is the last which it leads.
    """

    def __init__(
        self,
        study: Study,
        comparisons: Sequence[Comparison],
        failures: Sequence[Run] = (),
        *,
        climbed: bool = False,
        by_rank: bool = False,
    ) -> None:
        super().__init__(study, [run for each in comparisons for one in each.candidates for run in one.runs])
        self.comparisons, self.failures, self.climbed, self.by_rank = comparisons, failures, climbed, by_rank
        self.across: Across | None = across_of(comparisons) if len(comparisons) > 1 else None
        name = self.across.overall.leader if self.across and by_rank else comparisons[-1].leader.name
        self.comparison = next((each for each in reversed(comparisons) if each.leader.name == name), comparisons[-1])
        self._leader: Candidate = self.comparison.by_name[name]

    @property
    def spent(self) -> int:
        """The trainings that it took. A trial that tuning chose goes on from where it was, and so counts once."""
        tuned = self.study.ledger
        kept = [run.trial for run in self.runs] + [each.showcase.trial for each in self.comparisons if each.showcase]
        others = [trial for trial in kept if trial.key not in tuned and trial.but(tuning=True).key not in tuned]
        return len(tuned) + len(others) + len(self.failures)

    @property
    def title(self) -> str:
        title = f"Comparison of {len(self.comparison.candidates)} candidates"
        if self.across:
            return f"{title} under {len(self.comparisons)} conditions"
        data = self.runs[0].trial.choices.get("data")
        return title if data in _UNNAMED_DATA else f"{title} on {data}"

    @property
    def leader(self) -> str:
        return self._leader.name

    @property
    def leading_runs(self) -> Sequence[Run]:
        showcase = self.comparison.showcase if self._leader is self.comparison.leader else None
        return [run for run in [showcase, *self._leader.runs] if run and run.completed]

    @property
    def scored_runs(self) -> Sequence[Run]:
        return self._leader.completed

    @property
    def ranked_by(self) -> str:
        return self.comparison.metric.judged

    @property
    def comparable_runs(self) -> dict[str, list[Run]]:
        """Of the replicate in which the most candidates completed, and then the most at the table's rate."""
        replicates = collections.defaultdict[str | None, list[Run]](list)
        at_tuned_rate = collections.Counter[str | None]()
        for candidate in self.comparison.candidates[:CHARTED_RUNS]:
            for run in candidate.completed:
                replicate = run.trial.tags.get("replicate")
                replicates[replicate].append(run)
                at_tuned_rate[replicate] += run.trial.settings.get(RATE) == candidate.best.trial.settings[RATE]
        best = max(replicates, key=lambda each: (len(replicates[each]), at_tuned_rate[each]), default=None)
        return {"": replicates[best]}

    @property
    def outcome(self) -> str:
        return "failed" if self.failures else "completed"

    @cached_property
    def doubts(self) -> list[str]:
        doubts = list(super().doubts)
        if self.failures:
            first = self.failures[0]
            doubts.append(
                f"{len(self.failures):,} tuning trial(s) failed and were passed over, such as {first.trial.name}, "
                f"which {first.outcome}. To try them again: {self.study.resume_command}"
            )
        for each in self.comparisons:
            if each.showcase and not each.showcase.completed:
                doubts.append(f"the leader's own run {each.showcase.outcome}: lower its rate")
        return doubts

    @cached_property
    def styles(self) -> dict[str, Style]:
        """Each candidate's, the same in every figure."""
        return styles_of(self.across.overall.names if self.across else self.comparison.verdict.by_name)

    @property
    def table(self) -> DataFrame:
        return frame(each.condition | row for each in self.comparisons for row in each.table().rows)

    @property
    def pairs(self) -> DataFrame:
        return frame(each.condition | row for each in self.comparisons for row in each.standings.pair_rows())

    @property
    def overall(self) -> DataFrame | None:
        return frame(self.across.rows) if self.across else None

    def text(self) -> str:
        sections = self._answer()
        if self.across:
            sections += [replace(each.section, heading=each.name) for each in self.comparisons]
        return terminal_text(sections)

    def contents(self) -> list[Section]:
        found = self._answer()
        method = say("comparison.method", self.comparison, len(self.comparisons), self.climbed)
        if self.across:
            found += [
                self.across.ranks_section(self.styles),
                *scores_sections(self.comparisons, self.across, self.styles),
            ]
            for number, each in enumerate(self.comparisons, 1):
                commands = {"To rerun its leader": self._rerun(each)}
                for section in [replace(each.section, code=commands), *self._details(each)]:
                    heading = f"{each.name}: {section.heading.lower()}"
                    found.append(replace(section, heading=heading, name=f"{section.name}_{number}"))
            method += say("across.method", self.across)
        else:
            found += self._details(self.comparison)
        return [*found, *self.pictures, *self.handover, Section("Method", method)]

    def files(self) -> dict[str, bytes]:
        verdicts = {each.name: each.as_data() | {"command": self._rerun(each)} for each in self.comparisons}
        content = verdicts[self.comparison.name] | {"leader": self.leader}
        content |= {"baseline_scores": self.baseline, "spent": self.spent}
        if self.comparison.condition:
            content |= {"conditions": list(verdicts.values()), "summary": changes(self.comparisons)}
        if self.across:
            content["overall"] = self.across.rows
        return {"verdict.json": as_json(content)} | super().files() | self.paper_files()

    def summary(self, files: Sequence[str]) -> Summary:
        if self.comparison.design.was_tuned_once:  # those tuning trials have runs of their own
            return super().summary(files)
        tuning = [
            _tuning_run(comparison, tried)
            for comparison in self.comparisons
            for candidate in comparison.candidates
            for tried in candidate.tried
        ]
        return replace(super().summary(files), tuning=tuning)

    def _rerun(self, comparison: Comparison, *more: str) -> str:
        return self.study.command([*(comparison.showcase or comparison.leader.runs[0]).trial.overrides, *more])

    def _commands(self) -> dict[str, str]:
        """What to run next."""
        comparison = self.comparison
        commands = self._extension() if comparison.showcase else {}
        is_leader = self._leader is comparison.leader
        caption = "To rerun the leader" if is_leader else f"To rerun {comparison.leader.name}"
        commands[f"{caption}, under {comparison.name}" if self.across else caption] = self._rerun(comparison)
        data = comparison.showcase.trial.config["data"] if comparison.showcase else {}
        if data.get("all_rows") is False and "count" not in data:
            commands["To train it on all the rows"] = self._rerun(comparison, "data.all_rows=true")
        return commands

    def _extension(self) -> dict[str, str]:
        """To the fewest replicates that would probably decide an open pair. With no forecast, to twice as many."""
        so_far = max(len(each.leader.runs) for each in self.comparisons)
        open_pairs = [(each, pair) for each in self.comparisons for pair in each.standings.open_pairs]
        forecasts = [(pair.replicates, each, pair.name) for each, pair in open_pairs if pair.replicates]
        if forecasts:
            count, comparison, rival = min(forecasts, key=lambda forecast: forecast[0])
            (caption,) = say("comparison.to_separate", comparison, rival)
        elif any(not pair.needs_data for _, pair in open_pairs):
            count, caption = 2 * so_far, "To add replicates"
        else:
            return {}
        return {caption: self.study.extend_command(f"task.seeds={rounded_up(max(count, so_far + 1))}")}

    def _answer(self) -> list[Section]:
        """The verdict. Of several conditions, the overall one and the leader of each, with the advice on the first."""
        if self.across:
            overall, leaders = self.across.overall_section(), leaders_section(self.comparisons)
            if self.by_rank:
                rates = {each.name: each.by_name[self.leader].best for each in self.comparisons}
                advice = say("across.advice", self.across) + say("comparison.rates_by_condition", rates)
                first, others = replace(overall, advice=advice), [leaders]
            else:
                advice = say("comparison.advice_by_condition", self.comparisons)
                first, others = replace(leaders, advice=advice), [overall]
        else:
            first, others = self.comparison.section, []
        coverage = dict.fromkeys(text for each in self.comparisons for text in say("comparison.coverage", each.design))
        caveats = [*first.caveats, *coverage, rate_is_for(self._leader.best.trial)]
        baseline = self.baseline_lines
        if self.across:
            baseline = [f"{text} That is under {self.comparison.name}." for text in baseline]
        return [
            replace(first, sentences=[*first.sentences, *baseline], caveats=caveats, code=self._commands()),
            *others,
        ]

    def _details(self, comparison: Comparison) -> list[Section]:
        candidates = comparison.candidates
        trained = {each.name: each.completed for each in candidates[:LEADERS] if each.completed}
        rates = rates_figure(comparison, self.styles)
        found = [
            comparison.standings.differences_section(self.styles),
            comparison.standings.pairs_section(),
            Section("Score against rate", say("comparison.rates_caption"), figure=rates, name="rates"),
            *runs_section(
                trained,
                self.styles,
                candidates[0].best.trial.running_metric.val,
                {each.name: each.best.rate for each in candidates},
            ),
        ]
        target, steps, is_telling = comparison.race
        if is_telling:
            race = Table.of({"candidate": name, "steps": steps[name]} for name in sorted(steps, key=steps.__getitem__))
            found.append(
                Section("Steps to a common target", say("comparison.steps_caption", target), race, name="steps")
            )
        return [*found, setup_section({each.name: each.best.trial for each in candidates}, comparison.metric)]


def _tuning_run(comparison: Comparison, tried: Tried) -> dict[str, Any]:
    trial, counts = tried.trial, {"replicates": str(tried.replicates), "diverged": str(tried.diverged)}
    outcome = "diverged" if tried.diverged == tried.replicates else "completed"
    return {
        "trial": {"config": trial.config, "choices": trial.choices, "settings": trial.settings},
        "tags": trial.tags | counts | {"phase": "tuning", "outcome": outcome},
        "metrics": {} if outcome == "diverged" else {comparison.metric.val: tried.score},
    }
