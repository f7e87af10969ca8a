"""What a task returns: a report on a study, with its runs, and its leader's model and schedule."""

import collections
import os
import textwrap
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from runner.analysis.baseline import Baseline
from runner.analysis.handover import FILE, handover
from runner.analysis.report import PAGE, Section, render, terminal_text
from runner.analysis.tables import DataFrame, frame
from runner.masking import mask_content, mask_known
from runner.models.trained import Trained
from runner.overrides import flatten, markdown_text
from runner.records.files import FINDINGS
from runner.records.summary import Summary
from runner.records.weights import load_weights
from runner.schedules.rates import Rates
from runner.settings import InputError, suggest
from runner.study.study import Study
from runner.training.run import Run
from runner.training.trial import Trial

if TYPE_CHECKING:
    from runner.analysis.plots.drawing import Plot

DESCRIBED_ROWS = 20
CHARTED_RUNS = 10  # as many as MLflow draws unasked


class Result(ABC):
    """The terminal, the page and a notebook all show this one object. docs/python.md has its public attributes."""

    has_report = True  # in its folder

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

    @property
    @abstractmethod
    def title(self) -> str: ...

    @property
    @abstractmethod
    def table(self) -> DataFrame:
        """A row for each config or candidate, best first."""

    @abstractmethod
    def contents(self) -> list[Section]:
        """Of the page. The first section is the answer."""

    @cached_property
    def sections(self) -> list[Section]:
        answer, *others = self.contents()
        notes = list(dict.fromkeys(text.removeprefix("Data: ") for trial in self._planned for text in trial.notes))
        if notes:
            others.append(Section("Data", notes))
        return [replace(answer, warnings=self.warnings), *others]

    @property
    def figures(self) -> dict[str, "Plot"]:
        return {section.name: section.figure for section in self.sections if section.figure}

    def text(self) -> str:
        """What the terminal shows."""
        return terminal_text(self.sections[:1])

    def __repr__(self) -> str:
        return mask_known(self.text().strip())

    def _repr_html_(self) -> str:
        return render(self.title, self.sections, {}, page=False)

    def exports(self) -> dict[str, bytes]:
        """The page and its files, by name."""
        files = {name: mask_content(content) for name, content in self.files().items()}
        return files | {PAGE: render(self.title, self.sections, self.private_paths).encode()}

    def images(self, *names: str) -> dict[str, bytes]:
        return {f"{section.name}.png": section.image for section in self.sections if section.name in names}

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

    @cached_property
    def trivial(self) -> Baseline:
        return Baseline(self.scored_runs, self.scores, self.baseline)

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
        return [*doubts, *self.trivial.warnings]

    @property
    def warnings(self) -> list[str]:
        return [*dict.fromkeys(text for trial in self._planned for text in trial.warnings), *self.doubts]

    @property
    def outcome(self) -> str:
        states = {run.outcome.state for run in self.runs}
        worst = next((state for state in ("interrupted", "failed") if state in states), None)
        return worst or ("diverged" if states == {"diverged"} else "completed")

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
        return Summary(
            outcome=self.outcome,
            leader=self.leader or "",
            attached=[name for name in files if name != FINDINGS],
            run=next(map(self._folder_name, [*self.leading_runs, *self.runs]), None),
            description=self.description(),
            scores=self.scores,
            ranked_by=self.ranked_by,
            compared={name: list(map(self._folder_name, runs)) for name, runs in self.comparable_runs.items()},
            colors=self.colors,
        )

    @property
    def _has_rates(self) -> bool:
        return any(run.has_all_rates for run in self.leading_runs[:1])

    def _folder_name(self, run: Run) -> str:
        return str(run.folder.path.relative_to(self.study.root))

    @cached_property
    def _schedule_file(self) -> bytes:
        return self.schedule.csv()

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
