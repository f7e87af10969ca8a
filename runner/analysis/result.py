"""What a task returns: a report on a study, with its runs, and its leader's model and schedule."""

import collections
import os
import textwrap
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from runner.analysis.digits import digits
from runner.analysis.handover import FILE, handover, schedule_file
from runner.analysis.prose.words import in_words, listed
from runner.analysis.report import PAGE, Report, Section
from runner.analysis.tables import DataFrame, frame
from runner.metrics import Metric
from runner.models.trained import Trained
from runner.overrides import flatten, markdown_text
from runner.records.summary import Summary
from runner.records.weights import load_weights
from runner.schedules.rates import Rates
from runner.settings import InputError, suggest
from runner.study.study import Study
from runner.training.run import Run
from runner.training.trial import Trial

DESCRIBED_ROWS = 20
CHARTED_RUNS = 10  # as many as MLflow draws unasked


class Result(Report):
    """docs/python.md describes the attributes that are public."""

    opening: tuple[str, str] | None = "Report", PAGE  # what to look at first; None if nothing is written

    def __init__(self, study: Study | None, runs: Sequence[Run]) -> None:
        self._study, self._runs = study, runs
        self._planned = study.plan.trials if study else []
        self.folder = study.root if study else None

    @property
    def study(self) -> Study:
        if self._study is None:
            raise InputError("these runs were made elsewhere, so runner has only their scores")
        return self._study

    @property
    def runs(self) -> Sequence[Run]:
        return self._runs

    def description(self) -> str:
        """Markdown for the study's run in MLflow, which shows only the first lines unasked."""
        answer = self.sections[0]
        opening, *evidence = [" ".join(answer.advice), *answer.sentences] if answer.advice else answer.sentences
        paragraphs = [f"**{markdown_text(opening)}**", *map(markdown_text, evidence)]
        if answer.table is not None:  # as code, since MLflow draws a Markdown table with no space between its cells
            paragraphs.append(textwrap.indent(answer.table.text(DESCRIBED_ROWS), "    "))
        paragraphs += [markdown_text(f"Warning: {text}") for text in self.warnings[:5]]
        paragraphs += map(markdown_text, answer.caveats)
        for caption, code in answer.code.items():
            paragraphs += [markdown_text(f"{caption}:"), textwrap.indent(code, "    ")]
        return "\n\n".join(paragraphs)

    def files(self) -> dict[str, bytes]:
        """What the folder and MLflow get beside the report."""
        return {FILE: self._schedule_file} if self._has_rates else {}

    @property
    def leader(self) -> str | None:
        return None

    @property
    def leading_runs(self) -> Sequence[Run]:
        """The leader's runs that completed. The first gives the model."""
        return []

    @property
    def scored_runs(self) -> Sequence[Run]:
        """Those of them whose mean is the leader's score."""
        return self.leading_runs

    @property
    def ranked_by(self) -> str:
        """The name of the score that makes the leader."""
        return self.runs[0].trial.metrics[0].val if self.runs else ""

    @property
    def comparable_runs(self) -> Mapping[str, Sequence[Run]]:
        """Under each condition's name, one for each of the best configs or candidates, on the same seed and split."""
        return {}

    @property
    def colors(self) -> dict[str, str]:
        """Each run's in the report, under its folder."""
        return {}

    @property
    def trials(self) -> DataFrame:
        """A row for each trial."""
        return frame(
            {"trial": _number(run, self), **values_of(run.trial), "seed": run.trial.seed, **run.trial.tags}
            | {"outcome": run.outcome.state, "step": run.outcome.step, **run.outcome.scores}
            | {"folder": str(run.folder.path)}
            for run in self.runs
        )

    def curves(self, metric: str) -> DataFrame:
        """Every logged value of `metric`, with its `trial` and `step`."""
        if metric not in (known := {name for run in self.runs for name in run.folder.points.names()}):
            raise InputError(f"no trial logged {metric!r}. {suggest(metric, known)}")
        steps, values = zip(*(run.folder.points.curve(metric) for run in self.runs), strict=True)
        trials = np.repeat([_number(run, self) for run in self.runs], list(map(len, steps)))
        return frame({"trial": trials, "step": np.concatenate(steps), "value": np.concatenate(values)})

    @cached_property
    def scores(self) -> dict[str, float]:
        """The leader's mean final scores."""
        return mean_scores(self.scored_runs)

    @cached_property
    def baseline(self) -> dict[str, float]:
        """The test scores of the trivial model, on the same rows."""
        return _means([run.outcome.baseline for run in self.scored_runs])

    @property
    def baseline_lines(self) -> list[str]:
        scores = listed(f"a {in_words(m.test)} of {digits(self.baseline[m.test], 3)}" for m in self._baseline_metrics)
        return [f"For scale, the trivial baseline ({self._trivial}) has {scores}."] if scores else []

    def with_doubt(self, advice: Sequence[str]) -> list[str]:
        """To be the best of those compared is worth little if the trivial model is as good."""
        if not (self._no_better and self._baseline_metrics[0].test in self._no_better):
            return list(advice)
        return [*advice[:-1], f"{advice[-1]} But it does no better than the trivial baseline ({self._trivial})."]

    @cached_property
    def model(self) -> Trained:
        folder = self._leading_run("model").folder
        if not folder.weights_path.exists():
            raise InputError(
                f"the leader has no {folder.weights_path.name}: your own code keeps its own model. "
                f"What it saved in the trial's folder is in {folder.path}"
            )
        return load_weights(folder.weights_path)

    @cached_property
    def schedule(self) -> Rates:
        """The rates that the leader trained at."""
        run = self._leading_run("schedule")
        if not self._has_rates:
            raise InputError(f"{self.folder} holds no schedule: the script follows one of its own")
        _, rates = run.folder.points.curve("lr")
        _, momenta = run.folder.points.curve("momentum")
        constant = np.full(len(rates), float(run.trial.config["optimizer"].get("momentum", 0)))
        return Rates(rates, momenta if len(momenta) else constant)

    @cached_property
    def doubts(self) -> list[str]:
        """What training showed to be wrong with the scores."""
        counts = collections.Counter(text for run in self.runs for text in run.outcome.warnings)
        if len(self.runs) == 1:
            doubts = list(counts)
        else:
            doubts = [f"In {count} of {len(self.runs):,} trials, {text}" for text, count in counts.items()]
        if no_better := self._no_better:
            problem = f"the model does not beat the trivial baseline ({self._trivial}) in {' or '.join(no_better)}"
            doubts.append(f"{problem}. {_remedy(self.scored_runs[0])}")
        return doubts

    @property
    def warnings(self) -> list[str]:
        return [*dict.fromkeys(text for trial in self._planned for text in trial.warnings), *self.doubts]

    @property
    def outcome(self) -> str:
        states = {run.outcome.state for run in self.runs}
        worst = next((state for state in ("interrupted", "failed") if state in states), None)
        return worst or ("diverged" if states == {"diverged"} else "completed")

    @cached_property
    def sections(self) -> list[Section]:
        notes = dict.fromkeys(text.removeprefix("Data: ") for trial in self._planned for text in trial.notes)
        return [*super().sections, Section("Data", list(notes))] if notes else super().sections

    @cached_property
    def pictures(self) -> list[Section]:
        """What the leader's model has learnt, where it can show that."""
        if not self.leading_runs or not self.leading_runs[0].folder.weights_path.exists():
            return []
        from runner.analysis.plots.runs import picture_figure

        found = self.model.pictures()
        shape = self.model.encoding.image_shape
        return [Section(name.title(), figure=picture_figure(one, shape), name=name) for name, one in found.items()]

    @property
    def handover(self) -> list[Section]:
        if not self._has_rates:
            return []
        return [handover(self.leading_runs[0].trial, self.schedule, self._schedule_file)]

    @property
    def private_paths(self) -> dict[str, str]:
        """What lay under the command's directory is named from there, and any other file by its name alone."""
        if self._study is None:
            return {}
        directory, trials = Path(self.study.plan.directory), self._planned
        words = {str(value) for trial in trials for value in trial.config["data"].values()}
        words |= {str(word) for trial in trials for word in trial.config["model"].get("command", ())}
        words |= {text for trial in trials for text in trial.overrides}
        paths = [Path(word.rpartition("=")[2].strip("'\"")) for word in words if os.sep in word]
        outside = [path for path in [self.study.root, *paths] if not path.is_relative_to(directory)]
        folders = {Path.home(): f"~{os.sep}", directory: ""} | {path.parent: "" for path in outside}
        return {f"{folder}{os.sep}": short for folder, short in folders.items() if folder.is_absolute() and folder.name}

    def summary(self, files: Sequence[str]) -> Summary:
        attached = [name for name in files if name not in (PAGE, FILE) or self.opening == Result.opening]
        return Summary(
            outcome=self.outcome,
            leader=self.leader or "",
            files=list(files),
            attached=attached,
            run=next(map(self._folder_name, [*self.leading_runs, *self.runs]), None),
            description=self.description(),
            scores=self.scores,
            ranked_by=self.ranked_by,
            compared={name: list(map(self._folder_name, runs)) for name, runs in self.comparable_runs.items()},
            colors=self.colors,
        )

    @property
    def _has_rates(self) -> bool:
        return bool(self.leading_runs) and "lr" in self.leading_runs[0].folder.points.names()

    def _folder_name(self, run: Run) -> str:
        return str(run.folder.path.relative_to(self.study.root))

    @cached_property
    def _schedule_file(self) -> bytes:
        return schedule_file(self.schedule)

    @property
    def _baseline_metrics(self) -> list[Metric]:
        """The one that ranks, and the two most telling."""
        if not self.baseline:
            return []
        trial, known = self.scored_runs[0].trial, self.baseline.keys() & self.scores
        return [metric for metric in dict.fromkeys([trial.metrics[0], *trial.offered[:2]]) if metric.test in known]

    @property
    def _no_better(self) -> list[str]:
        """The scores in which the leader does not beat the trivial model."""
        return [m.test for m in self._baseline_metrics if m.sign * (self.scores[m.test] - self.baseline[m.test]) >= 0]

    @property
    def _trivial(self) -> str:
        names = {"test/accuracy": "the commonest class", "test/rmse": "the mean"}
        return next((words for name, words in names.items() if name in self.baseline), "independent inputs")

    def _leading_run(self, wanted: str) -> Run:
        if not self.leading_runs:
            raise InputError(f"{self.study.root} holds no {wanted}: it has no leader whose training completed")
        return self.leading_runs[0]


def values_of(trial: Trial) -> dict[str, Any]:
    """The settings that set a trial apart, as the numbers and lists that they are."""
    config = flatten(trial.config)
    return {key: config.get(key, text) for key, text in trial.settings.items()}


def mean_scores(runs: Sequence[Run]) -> dict[str, float]:
    return _means([run.outcome.scores for run in runs])


def _means(scores: Sequence[dict[str, float]]) -> dict[str, float]:
    """Of the names that all have: a user's code may give some in one trial and not in another."""
    names = [name for name in scores[0] if all(name in each for each in scores)] if scores else []
    return {name: float(np.mean([each[name] for each in scores])) for name in names}


def _number(run: Run, result: Result) -> int:
    return 0 if run.folder.path == result.folder else int(run.folder.path.name)


def _remedy(run: Run) -> str:
    """For a model that is no better than the trivial one: it has either learnt noise, or not learnt at all."""
    metric = run.trial.metrics[0]
    steps, values = run.folder.points.curve(metric.val)
    is_ours = run.folder.weights_path.exists()  # train.keep cannot reach the weights of a user's own code
    if is_ours and len(steps) and run.trial.config["train"].get("keep") != "best":
        best = np.argmin(metric.sign * values)
        if best < len(steps) / 2 - 1:
            return f"Its {metric.val} was best at step {steps[best]:,}, and then grew worse: add train.keep=best"
    return "Try another rate or more steps. If neither helps, the data may hold too little to learn from"
