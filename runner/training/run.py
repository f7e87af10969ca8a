"""A trial with its place on disk."""

from dataclasses import dataclass

from runner.models.base import sign
from runner.records.plan import Job
from runner.records.run_folder import Result, RunFolder
from runner.training.trial import Trial


@dataclass(frozen=True)
class Run:
    trial: Trial
    job: Job
    folder: RunFolder
    provenance: dict[str, str]

    @property
    def ranking_key(self) -> tuple[object, ...]:
        """Equal for runs whose scores can be compared."""
        data = self.trial.data
        split = data.split_seed, data.val_fraction, data.test_fraction
        return self.trial.model.kind, self.provenance["data_fingerprint"], split, self.trial.metric


@dataclass(frozen=True)
class Ended:
    """A run, and how it ended."""

    run: Run
    result: Result

    @property
    def completed(self) -> bool:
        return self.result.outcome == "completed"

    @property
    def objective(self) -> float:
        """The trial's metric for a search: lower is better, and a trial that did not complete cannot win."""
        metric = self.run.trial.metrics[0]
        return sign(metric) * self.result.scores[metric] if self.completed else float("inf")
