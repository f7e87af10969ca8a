"""The search under one condition, in terms of the study's trials and runs."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from runner.analysis.candidate import Candidate, Tried
from runner.analysis.comparison import Comparison
from runner.analysis.scoreboard import Entry, Scoreboard
from runner.metrics import Metric
from runner.settings import InputError
from runner.statistics.ranking import ranked
from runner.study.plan import Plan
from runner.tasks.budget.final import Final
from runner.tasks.budget.lengths import Lengths, shortened
from runner.tasks.budget.search import Recipe, Search, Setting, Training
from runner.tasks.tuning import Arm, for_tuning
from runner.training.run import Run
from runner.training.trial import Trial


class Ended(NamedTuple):
    scores: Mapping[str, float]  # none, if it diverged or failed
    run: Run | None = None  # a short run keeps no folder


class ConditionSearch:
    def __init__(self, arms: Sequence[Arm], condition: dict[str, str], final: Final, plan: Plan) -> None:
        self.condition, self.final, self.plan = condition, final, plan
        self.search = Search(settings_of(arms), final)
        self.runs: list[Run] = []
        self._metric = arms[0].metric
        self._ladders = [ladder.trials for arm in arms for ladder in arm.ladders]
        self._screening: dict[Recipe, Run] = {}
        self._fresh: dict[str, list[Run]] = {}

    @property
    def metric(self) -> Metric:
        return replace(self._metric, tested=not self.plan.validation_only)

    def trial(self, training: Training) -> Trial:
        planned = self._planned(training.recipe)
        if self.search.cost(training) < 1:
            return for_tuning(shortened(planned).replicated(training.replicate, phase="short"), self._metric)
        return planned.replicated(training.replicate, phase="final" if training.purpose == "testing" else "screening")

    def tell(self, ended: Mapping[Training, Ended], *, is_whole: bool = True) -> None:
        """Only a batch that `is_whole` can lead to a verdict."""
        metric, losses = self.metric, {}
        for training, (scores, run) in ended.items():
            losses[training] = metric.sign * scores[metric.val] if scores else math.inf
            if run is None:
                continue
            self.runs.append(run)
            if training.purpose != "testing":
                self._screening.setdefault(training.recipe, run)
                continue
            if scores and metric.judged not in scores:
                raise InputError(f"{run.trial.name} gave no {metric.judged}, though other trials did")
            self._fresh.setdefault(self.search.candidate(training.recipe), []).append(run)
        self.search.tell(losses)
        if is_whole and any(training.purpose == "testing" for training in ended):
            self.final.tell([self._candidate(name, runs).sample for name, runs in self._fresh.items()])

    def scoreboard(self) -> Scoreboard:
        verdict, comparison = self.final.verdict, None
        if verdict is not None:
            judged = [self._candidate(each.name, self._fresh[each.name][: len(each.gains)]) for each in verdict.samples]
            comparison = Comparison(self.condition, judged, verdict)
        recipes = self._short_ranking() | self.search.ranking() | self.search.finalists
        names = dict.fromkeys([*self._finalists(), *self.search.ranking(), *recipes, *self.search.candidates])
        entries = [self._entry(name, recipes[name]) if name in recipes else Entry(name) for name in names]
        return Scoreboard(self.condition, self.metric, entries, comparison)

    def _planned(self, recipe: Recipe) -> Trial:
        return self._ladders[recipe.setting][recipe.rung]

    def _finalists(self) -> list[str]:
        """Best first: by the verdict, unless there are seeds that it has not seen."""
        verdict, counts = self.final.verdict, {name: len(runs) for name, runs in self._fresh.items()}
        if verdict is not None and verdict.looks[-1].counts == counts:
            return [sample.name for sample in verdict.samples]
        stopped = self.final.samples.keys() - self.final.active
        shared = min((count for name, count in counts.items() if name not in stopped), default=0)
        if not self.final.samples and (shared == 0 or len(counts) < 2):
            return []
        samples = [self._candidate(name, runs[:shared]).sample for name, runs in self._fresh.items()]
        return [
            sample.name for sample in sorted(ranked(samples, 0, paired=True), key=lambda each: each.name in stopped)
        ]

    def _short_ranking(self) -> dict[str, Recipe]:
        losses = self.search.short_losses
        best: dict[str, Recipe] = {}
        for setting in sorted((n for n, own in enumerate(losses) if own), key=lambda n: min(losses[n].values())):
            recipe = Recipe(setting, self.search.best_short(setting))
            best.setdefault(self.search.candidate(recipe), recipe)
        return best

    def _tried(self, recipe: Recipe, loss: float) -> Tried:
        has_diverged = loss == math.inf
        return Tried(self._planned(recipe), math.nan if has_diverged else self.metric.sign * loss, 1, int(has_diverged))

    def _full_runs(self, setting: int) -> dict[Recipe, Tried]:
        """On the first seed, which every recipe has had."""
        losses = self.search.full_losses
        return {each: self._tried(each, losses[each][0]) for each in sorted(losses) if each.setting == setting}

    def _candidate(self, name: str, runs: Sequence[Run]) -> Candidate:
        recipe = self.search.finalists[name]
        tried = self._full_runs(recipe.setting)
        return Candidate(name, tried[recipe], list(tried.values()), list(runs), self.metric)

    def _entry(self, name: str, recipe: Recipe) -> Entry:
        full = self._full_runs(recipe.setting)
        short = {}
        if self.search.settings[recipe.setting].short < 1:
            losses = self.search.short_losses[recipe.setting]
            short = {rung: self._tried(Recipe(recipe.setting, rung), losses[rung]) for rung in sorted(losses)}
        return Entry(
            name,
            stage="screening" if recipe in full else "short runs",
            best=full[recipe] if recipe in full else short[recipe.rung],
            runs=self._fresh.get(name, []),
            tuning_run=self._screening.get(recipe),
            short=list(short.values()),
            full=list(full.values()),
            is_at_edge=self.search.is_at_edge(recipe),
        )


def settings_of(arms: Sequence[Arm]) -> list[Setting]:
    return [
        Setting(arm.name, ladder.trials.keys(), Lengths.of(ladder.trials[0]).share)
        for arm in arms
        for ladder in arm.ladders
    ]
