"""The result of a range test."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from runner.analysis.digits import digits
from runner.analysis.prose.runs import rate_is_for
from runner.analysis.rate_range import RateRange, find_range
from runner.analysis.report import Section
from runner.analysis.result import Result
from runner.analysis.tables import DataFrame, frame
from runner.overrides import key_of, with_values
from runner.records.files import as_json
from runner.settings import Array
from runner.study.study import Study
from runner.training.run import Run
from runner.words import counted, in_words


class RangeResult(Result):
    title = "Range test"
    outcome = "completed"  # its trials are meant to diverge

    def __init__(self, study: Study, runs: Sequence[Run]) -> None:
        super().__init__(study, runs)
        self.rates, self.losses = losses_by_rate(runs)
        self.found = find_range(self.rates, self.losses)

    @property
    def suggested(self) -> float | None:
        """The peak rate to try, if there is a clear answer."""
        return None if isinstance(self.found, str) else self.found.suggested

    @property
    def leader(self) -> str | None:
        return None if self.suggested is None else f"optimizer.lr={self.suggested:.2g}"

    @property
    def table(self) -> DataFrame:
        return frame([self._as_data()])

    def contents(self) -> list[Section]:
        from runner.analysis.plots.runs import range_figure

        figure = range_figure(self.rates, self.losses, self.found, self.runs[0].trial.running_metric)
        return [replace(self._answer(), figure=figure, name="range_test")]

    def files(self) -> dict[str, bytes]:
        return self.images("range_test") | {"range_test.json": as_json(self._as_data())}

    def _answer(self) -> Section:
        if isinstance(self.found, str):
            return Section("Score against rate", advice=[f"There is no clear answer: {self.found}."])
        low, suggested, high = map(digits, self.found)
        score, runs = in_words(self.runs[0].trial.running_metric.val), counted(len(self.runs), "run")
        return Section(
            "Score against rate",
            advice=[
                f"Try a peak rate of {suggested}. That is a rough guide: task=compare tunes the rate on whole runs."
            ],
            sentences=[
                f"Rates from {low} to {high} train well, going by the {score} of {runs} in which the rate rose."
            ],
            caveats=[rate_is_for(self.runs[0].trial)],
            code={"To train at that rate": self._command(self.found)},
        )

    def _command(self, found: RateRange) -> str:
        overrides = [text for text in self.runs[0].trial.overrides if key_of(text) != "seed"]
        return self.study.command(with_values(overrides, {"optimizer.lr": float(f"{found.suggested:.2g}")}))

    def _as_data(self) -> dict[str, Any]:
        if isinstance(self.found, str):
            return dict.fromkeys(RateRange._fields) | {"reason": self.found}
        return self.found._asdict() | {"command": self._command(self.found)}


def losses_by_rate(runs: Sequence[Run]) -> tuple[Array, Array]:
    """The rate at each evaluation, and each run's scores there: lower is better, and infinite once it has diverged."""
    trial = runs[0].trial
    metric, ramp, train = trial.running_metric, trial.config["schedule"], trial.config["train"]
    rates = ramp["max_lr"] * ramp["gamma"] ** np.arange(train["eval_every"] - 1, train["steps"], train["eval_every"])
    losses = np.full((len(runs), len(rates)), np.inf)
    for row, run in zip(losses, runs, strict=True):
        _, values = run.folder.points.curve(metric.val)
        scores = metric.sign * values[: len(row)]
        row[: len(scores)] = np.where(np.isfinite(scores), scores, np.inf)
    return rates, losses
