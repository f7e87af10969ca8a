"""What a task returns. The terminal, the report, MLflow and a notebook all show this one object."""

import collections
from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
from matplotlib.figure import Figure

from runner.analysis.handover import FILE, handover, schedule_file
from runner.analysis.plots import picture_figure
from runner.analysis.report import Section, render
from runner.analysis.tables import DataFrame, as_markdown, frame, shown
from runner.metrics import Metric
from runner.models.trained import Trained, pictures
from runner.overrides import flatten, markdown_text
from runner.records.summary import Summary
from runner.records.weights import load_weights
from runner.schedules.rates import Rates
from runner.settings import InputError, suggest
from runner.study.study import Study
from runner.training.run import Run
from runner.training.trial import Trial

DESCRIBED_ROWS = 20


class Result(ABC):
    """docs/python.md describes the attributes that are public."""

    opening: ClassVar[tuple[str, str]] = "Report", "report.html"  # what to look at first

    def __init__(self, study: Study, runs: Sequence[Run]) -> None:
        self.study, self.runs, self.folder = study, runs, study.root

    @property
    @abstractmethod
    def title(self) -> str: ...

    @property
    @abstractmethod
    def table(self) -> DataFrame:
        """A row for each config or candidate, best first."""

    @abstractmethod
    def text(self) -> str:
        """What the terminal shows."""

    @abstractmethod
    def findings(self) -> list[Section]: ...

    def description(self) -> str:
        """The first finding, as Markdown that fits the description of a run in MLflow."""
        section = next(each for each in self.sections if each.heading != "Warnings")
        table = [] if section.table is None else [as_markdown(section.table[:DESCRIBED_ROWS])]
        warnings = [f"Warning: {text}" for text in self.warnings[:5]]
        paragraphs = [
            f"**{markdown_text(self.leader or '')}** leads. " * bool(self.leader) + markdown_text(section.heading)
        ]
        paragraphs += [*table, markdown_text(" ".join(section.sentences))]
        return "\n\n".join([*paragraphs, *map(markdown_text, warnings)])

    def files(self) -> dict[str, bytes]:
        """What the folder and MLflow get beside the report."""
        return schedule_file(self.schedule) if self.leading_runs else {}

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

    @property
    def scores(self) -> dict[str, float]:
        """The leader's mean final scores."""
        return mean_scores(self.scored_runs)

    @property
    def baseline(self) -> dict[str, float]:
        """The test scores of the trivial model, on the same rows."""
        scores = [run.outcome.baseline for run in self.scored_runs]
        return {name: float(np.mean([each[name] for each in scores])) for first in scores[:1] for name in first}

    @property
    def baseline_lines(self) -> list[str]:
        if not (metrics := self._baseline_metrics):
            return []
        figures = ", ".join(
            f"{m.test} {shown(self.baseline[m.test])} (the model: {shown(self.scores[m.test])})" for m in metrics
        )
        return [f"The trivial baseline ({self._trivial}) scores {figures}."]

    @cached_property
    def model(self) -> Trained:
        if (run := self._leading_run("model")).trial.kind == "function":
            raise InputError(
                f"a function keeps its own model. What the leader saved in trial.folder is in {run.folder.path}"
            )
        return load_weights(run.folder.weights_path)

    @cached_property
    def schedule(self) -> Rates:
        """The rates that the leader trained at."""
        run = self._leading_run("schedule")
        (_, rates), (_, momenta) = (run.folder.points.curve(name) for name in ("lr", "momentum"))
        constant = np.full(len(rates), float(run.trial.config["optimizer"].get("momentum", 0)))
        return Rates(rates, momenta if len(momenta) else constant)

    @property
    def figures(self) -> dict[str, Figure]:
        return {section.name: section.figure for section in self.sections if section.figure}

    @cached_property
    def doubts(self) -> list[str]:
        """What training showed to be wrong with the scores."""
        counts = collections.Counter(text for run in self.runs for text in run.outcome.warnings)
        share = "In {} of {:,} trials, {}" if len(self.runs) > 1 else "{2}"
        level = [m.test for m in self._baseline_metrics if m.sign * (self.scores[m.test] - self.baseline[m.test]) >= 0]
        hollow = f"the model does not beat the trivial baseline ({self._trivial}) in {' or '.join(level)}"
        return [*(share.format(count, len(self.runs), text) for text, count in counts.items()), *[hollow] * bool(level)]

    @property
    def warnings(self) -> list[str]:
        return [*dict.fromkeys(text for trial in self.study.plan.trials for text in trial.warnings), *self.doubts]

    @property
    def outcome(self) -> str:
        states = {run.outcome.state for run in self.runs}
        worst = next((state for state in ("interrupted", "failed") if state in states), None)
        return worst or ("diverged" if states == {"diverged"} else "completed")

    @cached_property
    def sections(self) -> list[Section]:
        notes = list(dict.fromkeys(text for trial in self.study.plan.trials for text in trial.notes))
        warnings = [Section("Warnings", [text[0].upper() + text[1:] for text in self.warnings])] * bool(self.warnings)
        return [
            *warnings,
            *self.findings(),
            *[Section("Data", [text.removeprefix("Data: ") for text in notes])] * bool(notes),
        ]

    @cached_property
    def pictures(self) -> list[Section]:
        """What the leader's model has learnt, where it can show that."""
        found = pictures(self.model) if self.leading_runs and self.leading_runs[0].trial.kind != "function" else {}
        shape = self.model.encoding.image_shape if found else None
        return [Section(name.title(), figure=picture_figure(one, shape), name=name) for name, one in found.items()]

    @property
    def handover(self) -> list[Section]:
        return [handover(run.trial, self.schedule, str(self.study.shown)) for run in self.leading_runs[:1]]

    def images(self, *names: str) -> dict[str, bytes]:
        return {f"{section.name}.png": section.image for section in self.sections if section.name in names}

    def exports(self) -> dict[str, bytes]:
        """The report and its files, by name."""
        return self.files() | {"report.html": render(self.title, self.sections).encode()}

    def summary(self, files: Sequence[str]) -> Summary:
        attached = [name for name in files if name not in ("report.html", FILE) or "report.html" in self.opening]
        keeper = next((str(run.folder.path.relative_to(self.folder)) for run in [*self.leading_runs, *self.runs]), None)
        return Summary(self.outcome, self.leader or "", list(files), attached, keeper, self.description())

    def __repr__(self) -> str:
        return self.text().strip()

    def _repr_html_(self) -> str:
        return render(self.title, self.sections, page=False)

    @property
    def _baseline_metrics(self) -> list[Metric]:
        """The one that ranks, and the two most telling."""
        metrics = [m for run in self.scored_runs[:1] for m in (*run.trial.metrics[:1], *run.trial.offered[:2])]
        return [metric for metric in dict.fromkeys(metrics) if metric.test in self.baseline.keys() & self.scores]

    @property
    def _trivial(self) -> str:
        names = {"test/accuracy": "the commonest class", "test/rmse": "the mean"}
        return next((words for name, words in names.items() if name in self.baseline), "independent inputs")

    def _leading_run(self, wanted: str) -> Run:
        if not self.leading_runs:
            raise InputError(f"{self.folder} holds no {wanted}: it has no leader whose training completed")
        return self.leading_runs[0]


def values_of(trial: Trial) -> dict[str, Any]:
    """The settings that set a trial apart, as the numbers and lists that they are."""
    config = flatten(trial.config)
    return {key: config.get(key, text) for key, text in trial.settings.items()}


def mean_scores(runs: Sequence[Run]) -> dict[str, float]:
    scores = [run.outcome.scores for run in runs]
    return {name: float(np.mean([each[name] for each in scores])) for first in scores[:1] for name in first}


def _number(run: Run, result: Result) -> int:
    return 0 if run.folder.path == result.folder else int(run.folder.path.name)
