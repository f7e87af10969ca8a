"""`Findings`, and findings.json. A field that is added needs a default, since stored findings lack it."""

import math
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, Self

import msgspec

from runner.records.files import FINDINGS, Damaged, as_json, read_json
from runner.statistics.intervals import Gap

RATE = "optimizer.lr"
MOST_PAIRS = 100  # with more, only those with the reference are forecast and shown
TUNED, TODAY = "tuned", "today"  # the candidates of `tune`


@dataclass(frozen=True)
class Tried:
    """One choice of a candidate's tuned settings, at one length of run."""

    settings: dict[str, str]  # by config key, as an override spells them. The rate is under `RATE`
    score: float = math.nan  # the mean on validation rows; NaN if no training gave one
    trainings: int = 1
    diverged: int = 0
    failed: int = 0
    share: float = 1.0  # of the full length

    @property
    def rate(self) -> float | None:
        return float(self.settings[RATE]) if RATE in self.settings else None

    @property
    def others(self) -> dict[str, str]:
        return {key: value for key, value in self.settings.items() if key != RATE}


@dataclass(frozen=True, kw_only=True)
class Standing:
    """One candidate under one condition."""

    name: str
    status: str  # against the leader or the baseline, or else why it has no verdict
    best: Tried | None = None  # the settings to use, once there are any
    tried: list[Tried] = field(default_factory=list)
    is_tuned: bool = True
    is_at_edge: bool = False  # whether a better rate may lie beyond those tried
    importance: dict[str, float] = field(default_factory=dict)  # an estimate: shares of 1, by config key
    trial: dict[str, Any] | None = None  # at the best settings, as plain data

    seeds: list[int | str] | None = None
    scores: list[float] = field(default_factory=list)  # of the runs that test it; NaN where one diverged
    mean: float = math.nan  # of those that have a score
    half_width: float = math.nan  # of the 95% interval of that
    second_mean: float = math.nan  # of the condition's `second_score`
    diverged: int = 0
    highest_risk: float = math.nan  # of diverging: the top of its 95% interval
    was_stopped: bool = False  # once it was shown worse
    is_blurred: bool = False  # whether its open gap is less than that between two estimates of the score
    steps_to_target: int | None = None

    failed: int = 0  # trainings, which have no score and are no divergences
    error: str = ""  # of the latest of those
    runs: list[str] = field(default_factory=list)  # the folder of each score
    tuning_runs: list[str] = field(default_factory=list)  # other folders; the first is at the best settings

    @property
    def tuning_score(self) -> float:
        return self.best.score if self.best else math.nan

    @property
    def has_score(self) -> bool:
        """In the runs that test it or, if there are none, in tuning."""
        return not math.isnan(self.mean if self.scores else self.tuning_score)


@dataclass(frozen=True)
class Contrast(Gap):
    """A pair of candidates, with its forecast."""

    seeds_needed: int | None = None  # to decide it, if the gap is the truth
    data_needed: float | None = None  # or else a factor on the test rows
    needs_data: bool = False  # whether replicates alone are unlikely to


@dataclass(frozen=True, kw_only=True)
class Design:
    """How the scores were made, which decides what their intervals allow for."""

    score: str  # the name of the one that is judged
    maximize: bool
    tuning_score: str = ""  # of the one that chose the settings
    paired: bool = True
    is_tuned_in_each_replicate: bool = False  # and not once for all
    has_one_split: bool = False  # of the data, for all replicates
    has_own_data: bool = False  # the user's code brings the data, and splits it
    has_row_scores: bool = False
    has_groups: bool = False
    is_in_time_order: bool = False

    @property
    def has_test_score(self) -> bool:
        return self.score != self.tuning_score

    @property
    def unit(self) -> str:
        """The word for one run of each candidate. Runs made elsewhere have no score of tuning."""
        if self.tuning_score:
            return "replicate"
        return "seed" if self.paired else "run"


@dataclass(frozen=True)
class Outlier:
    """One seed or data set that decides which mean is the best."""

    name: str
    favourite: str  # the candidate that would lead, or not, because of it


@dataclass(frozen=True)
class Band:
    """A mean curve, with half its 95% interval."""

    steps: list[float]
    mean: list[float]
    half_width: list[float]


@dataclass(frozen=True, kw_only=True)
class Condition:
    """The findings under one condition, or on one data set. With only one, it has no name and no labels."""

    name: str = ""
    labels: dict[str, Any] = field(default_factory=dict)  # its cells in a table
    design: Design
    candidates: list[Standing]  # best first
    second_score: str | None = None  # the most telling beside the one that is judged

    judged: list[str] = field(default_factory=list)  # best first, at the last look. Empty if there is no verdict
    pairs: list[Contrast] = field(default_factory=list)
    looks: list[int] = field(default_factory=list)  # the replicates at each
    margin: float | None = None
    baseline: str | None = None
    cost: float | None = None  # the most by which another may beat the leader, if the scores set a bound

    worst_score: float = math.nan  # of any run or the trivial model, which verdict.json puts for a divergence
    target: float | None = None  # the best validation score that every candidate's mean curve reaches
    outlier: Outlier | None = None
    leader_run: str | None = None  # the folder of the leader at its best settings, on the plain split
    has_leader_run_diverged: bool = False

    @cached_property
    def tuned(self) -> list[str]:
        """The keys of the settings that were tuned for any candidate, the rate first."""
        keys = dict.fromkeys(key for each in self.candidates if each.best for key in each.best.settings)
        return sorted(keys, key=lambda key: key != RATE)

    @cached_property
    def by_name(self) -> dict[str, Standing]:
        return {each.name: each for each in self.candidates}

    @property
    def leader(self) -> Standing:
        return self.candidates[0]

    @property
    def reference(self) -> str:
        """The candidate against which the others were judged."""
        return self.baseline or next(iter(self.judged), self.leader.name)

    @cached_property
    def against(self) -> dict[str, Contrast]:
        """Each other candidate's pair with the reference."""
        pairs = [pair for pair in self.pairs if self.reference in (pair.ahead, pair.behind)]
        return {pair.behind if pair.ahead == self.reference else pair.ahead: pair for pair in pairs}

    @cached_property
    def beaten(self) -> list[str]:
        """The candidates that some other is shown to be better than."""
        return list(dict.fromkeys(pair.behind for pair in self.pairs if pair.verdict == "better"))

    def named(self, status: str) -> list[str]:
        return [each.name for each in self.candidates if each.status == status]


@dataclass(frozen=True)
class Rank:
    """One candidate over all the conditions. Its wins, ties and losses are against the reference."""

    name: str
    status: str
    mean_rank: float
    ranks: list[float]
    wins: int
    ties: int
    losses: int


@dataclass(frozen=True, kw_only=True)
class Across:
    """The overall verdict."""

    candidates: list[Rank]  # best first
    baseline: str | None
    units: int  # data sets: conditions that share their test rows are one
    fewest_units: int  # that could give a verdict
    unranked: list[str] = field(default_factory=list)  # the conditions that lack some candidate
    outlier: Outlier | None = None

    @property
    def leader(self) -> Rank:
        return self.candidates[0]

    @property
    def reference(self) -> str:
        return self.baseline or self.leader.name

    def named(self, status: str) -> list[str]:
        return [each.name for each in self.candidates if each.status == status]


@dataclass(frozen=True, kw_only=True)
class Spending:
    """Costs are in full trainings: a short run counts as its share."""

    spent: int | float
    spent_on: dict[str, float] = field(default_factory=dict)  # by purpose
    launches: int | None = None  # the trainings that were begun, of any length
    budget: int | float | str | None = None  # as it was given
    seconds: float = 0.0
    most_seconds: float | None = None  # of a budget in time


@dataclass(frozen=True, kw_only=True)
class Source:
    """The columns of runs that were made elsewhere."""

    candidate: list[str]
    seed: str | None
    tuned: list[str]


@dataclass(frozen=True, kw_only=True)
class Findings:
    task: Literal["compare", "tune", "judge"]
    outcome: Literal["completed", "failed", "interrupted"] = "completed"
    conditions: list[Condition]
    across: Across | None = None
    by_rank: bool = False  # whether the leader is that of `across`, and not of the last condition
    seed_matters: bool = True  # if not, the candidates are only ranked
    spending: Spending | None = None
    can_go_on: bool = True  # whether `resume` and `extend` take it
    recipe: dict[str, Any] = field(default_factory=dict)  # the leader's values of the tuned settings, by config key
    notes: list[str] = field(default_factory=list)  # sentences that belong with the answer
    warnings: list[str] = field(default_factory=list)
    source: Source | None = None
    curves: dict[str, dict[str, Band]] = field(default_factory=dict)  # of runs made elsewhere, by data set

    @property
    def is_finished(self) -> bool:
        return self.outcome != "interrupted"

    @property
    def has_budget(self) -> bool:
        return self.spending is not None and self.spending.budget is not None

    @property
    def leader(self) -> str | None:
        """None until some training has given a score."""
        if self.across and self.by_rank:
            return self.across.leader.name
        first = self.conditions[-1].leader
        return first.name if first.has_score else None

    @property
    def main(self) -> Condition:
        """The condition that gives the model and the schedule: the last which the leader leads."""
        return next((each for each in self.conditions[::-1] if each.leader.name == self.leader), self.conditions[-1])

    def as_json(self) -> bytes:
        return as_json(msgspec.to_builtins(self, enc_hook=lambda number: number.item()))  # NumPy's scalars

    @classmethod
    def load(cls, root: Path) -> Self | None:
        """None if the folder holds none."""
        content = read_json(root / FINDINGS)
        try:
            return None if content is None else msgspec.convert(content, cls)
        except msgspec.ValidationError as error:
            raise Damaged(f"{root / FINDINGS} is damaged, or not one of runner's files ({error})") from None
