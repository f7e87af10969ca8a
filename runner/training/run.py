"""A run is a trial in its folder."""

from dataclasses import dataclass, field
from functools import cached_property

from runner.records.folder import RATES, Folder, Outcome
from runner.settings import Array
from runner.training.trial import Trial


@dataclass(frozen=True, eq=False)
class Run:
    trial: Trial
    folder: Folder
    provenance: dict[str, str] = field(default_factory=dict)  # to store, if the trial has yet to begin

    def begin(self) -> None:
        if not self.folder.about_path.exists():
            self.folder.begin(self.trial.as_data(), {"data_fingerprint": self.trial.fingerprint} | self.provenance)

    @cached_property
    def outcome(self) -> Outcome:
        """Read once, so ask only when training is over."""
        return self.folder.outcome()

    @property
    def rows(self) -> dict[str, Array]:
        """A replicate's scores in each test row, read from its folder."""
        return self.folder.rows() if self.completed else {}

    def rows_of(self, score: str) -> dict[str, Array]:
        """Of `rows`, the units and one score. Only these are kept, since a comparison holds them for every run."""
        if score not in self._rows_of:
            self._rows_of[score] = self.folder.rows(lambda name: name in ("units", score)) if self.completed else {}
        return self._rows_of[score]

    @cached_property
    def _rows_of(self) -> dict[str, dict[str, Array]]:
        return {}

    @property
    def completed(self) -> bool:
        return self.outcome.state == "completed"

    @property
    def has_all_rates(self) -> bool:
        """Whether its curve `lr` is the whole schedule. That of a script with its own has only what was printed."""
        is_told = "command" not in self.trial.config["model"] or (self.folder.path / RATES).exists()
        return is_told and "lr" in self.folder.points.names()

    @property
    def objective(self) -> float:
        """The trial's metric for a search: lower is better, and a trial that did not complete cannot win."""
        metric = self.trial.metrics[0]
        return metric.sign * self.outcome.scores[metric.val] if self.completed else float("inf")
