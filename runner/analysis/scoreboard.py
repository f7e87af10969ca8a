"""Where every candidate of a comparison stands, however far each has come."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import numpy as np

from runner.analysis.candidate import Tried
from runner.analysis.comparison import Comparison
from runner.analysis.digits import supported
from runner.analysis.earlier_standings import known, tuned_header
from runner.analysis.sentences import in_words
from runner.analysis.tables import Table
from runner.metrics import Metric
from runner.training.run import Run


class Entry(NamedTuple):
    name: str
    stage: Literal["short runs", "screening", "tuning", ""] = ""  # in which `best` got its validation score
    best: Tried | None = None  # the settings to use, once there are any
    runs: Sequence[Run] = ()  # those that test it
    tuning_run: Run | None = None  # a full run at those settings, on which they were chosen
    short: Sequence[Tried] = ()  # each rate that was tried in a short run
    full: Sequence[Tried] = ()
    is_at_edge: bool = False

    @property
    def completed(self) -> list[Run]:
        return [run for run in self.runs if run.completed]

    def mean(self, score: str) -> float:
        return float(np.mean([run.outcome.scores[score] for run in self.completed])) if self.completed else math.nan


class Prospect(NamedTuple):
    """What a larger budget would probably do: decide the pair of the reference with `name`, or test that candidate."""

    kind: Literal["decide", "test"]
    name: str
    budget: int | str


class Spending(NamedTuple):
    """In full trainings, apart from the seconds."""

    budget: float | str  # as it was given
    spent: float
    spent_on: dict[str, float]
    seconds: float
    most_seconds: float | None
    has_short_runs: bool

    @property
    def left(self) -> float:
        """In the budget's own unit."""
        return max(
            float(self.budget) - self.spent if self.most_seconds is None else self.most_seconds - self.seconds, 0
        )


@dataclass
class Scoreboard:
    condition: dict[str, str]
    metric: Metric
    entries: Sequence[Entry]  # best first
    comparison: Comparison | None  # of those that were tested, as of the latest look
    prospects: Sequence[Prospect] = field(default_factory=list)

    @property
    def leader(self) -> Entry | None:
        first = self.entries[0]
        return first if first.best and (first.completed or not math.isnan(first.best.score)) else None

    @property
    def tested(self) -> list[str]:
        return [candidate.name for candidate in self.comparison.candidates] if self.comparison else []

    @property
    def untested(self) -> list[Entry]:
        return [entry for entry in self.entries if entry.name not in self.tested]

    @property
    def front(self) -> tuple[str, list[tuple[str, float]]]:
        """The name of the score that the leader has, and the best few of the candidates that have it too."""
        first = self.entries[0]
        if first.completed and all(entry.runs for entry in self.entries[:2]):
            means = [(entry.name, entry.mean(self.metric.judged)) for entry in self.entries if entry.completed]
            return self.metric.judged, means[:3]
        scores = [(entry.name, entry.best.score) for entry in self.entries if entry.best and entry.stage == first.stage]
        return self._column(first), [(name, score) for name, score in scores[:3] if not math.isnan(score)]

    def table(self) -> Table:
        rows = list(map(self._row, self.entries))
        columns = dict.fromkeys(column for row in rows for column in row)
        has_baseline = self.comparison and self.comparison.verdict.baseline
        against = "against the baseline" if has_baseline else "against the leader"
        data = Table.of(
            {column: row.get(column) for column in columns} | self._tests(entry) | {against: self._status(entry)}
            for row, entry in zip(rows, self.entries, strict=True)
        ).data
        readable = {"candidate": data["candidate"], "verdict": data[against]}
        readable |= {tuned_header(key): data[key] for key in columns if key.startswith("tuned ")}
        precision = self.comparison.standings.precision if self.comparison else math.nan
        if "replicates" in data:
            readable[in_words(self.metric.judged)] = supported(data[self.metric.judged], precision)
            readable["replicates"] = data["replicates"]
        if any(data.get("diverged", ())):
            readable["diverged"] = data["diverged"]
        for key in columns:
            if key.startswith(self.metric.val):
                readable[in_words(key)] = supported(data[key], precision)
        return Table(data, readable)

    def pair_rows(self) -> list[dict[str, Any]]:
        return self.comparison.standings.pair_rows() if self.comparison else []

    def as_data(self) -> dict[str, Any]:
        """As a comparison without a budget has it, with a place for every candidate."""
        data: dict[str, Any] = {
            "metric": self.metric.judged,
            "margin": None,
            "leader": self.entries[0].name,
            "target": None,
            "condition": self.condition,
            "baseline": None,
            "most_cost": None,
            "candidates": [],
            "pairs": [],
        }
        data |= self.comparison.as_data() if self.comparison else {}
        tested = {each["name"]: each for each in data["candidates"]}
        untested: dict[str, Any] = {"seeds": [], "scores": [], "mean": None, "diverged": 0, "steps_to_target": None}
        candidates = [tested.get(entry.name, untested) | self._data_of(entry) for entry in self.entries]
        return data | {"candidates": candidates, "prospects": [each._asdict() for each in self.prospects]}

    def _column(self, entry: Entry) -> str:
        return f"{self.metric.val} in {entry.stage}"

    def _row(self, entry: Entry) -> dict[str, object]:
        if entry.best is None:
            return {"candidate": entry.name}
        tuned = {f"tuned {key}": value for key, value in entry.best.others.items()}
        return {"candidate": entry.name, "tuned lr": entry.best.rate, **tuned, self._column(entry): entry.best.score}

    def _tests(self, entry: Entry) -> dict[str, object]:
        if not any(each.runs for each in self.entries):
            return {}
        diverged = len(entry.runs) - len(entry.completed)
        return {self.metric.judged: entry.mean(self.metric.judged), "replicates": len(entry.runs), "diverged": diverged}

    def _status(self, entry: Entry) -> str:
        if self.comparison and entry.name in self.tested:
            status = self.comparison.verdict.status(entry.name)
            return "led at the last look" if status == "leader" and entry is not self.entries[0] else status
        if entry.stage == "screening" and not entry.runs:
            return "screened only"
        return "no verdict yet" if entry.best else "not trained yet"

    def _data_of(self, entry: Entry) -> dict[str, Any]:
        return {
            "name": entry.name,
            "lr": entry.best and entry.best.rate,
            "settings": entry.best.others if entry.best else {},
            "lr_at_edge": entry.is_at_edge,
            "tested": entry.name in self.tested,
            "screening": entry.best and known(entry.best.score),
            "short_runs": [(each.rate, known(each.score)) for each in entry.short],
            "tuning": [(each.rate, known(each.score)) for each in entry.full],
            "diverged_rates": [each.rate for each in entry.full if each.diverged],
        }
