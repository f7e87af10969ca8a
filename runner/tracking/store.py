"""What the writer asks of a store. `Tables` answers where it can, and MLflow's `Client` anywhere else."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, Protocol

import numpy as np

from runner.records.points import POINT
from runner.settings import Array


class Known(NamedTuple):
    """A run that the store already has."""

    run_id: str
    tags: dict[str, str]
    status: str
    is_active: bool


@dataclass
class Update:
    """What to add to one run. To store it twice does no harm, once it has its `run_id`."""

    run_id: str  # empty for a new run; the store then fills it in
    name: str
    began: int  # like the other times, in milliseconds
    tags: dict[str, str]
    params: dict[str, str] = field(default_factory=dict)
    points: Array = field(default_factory=lambda: np.empty(0, POINT))
    names: list[str] = field(default_factory=list)  # of the points' metrics
    artifacts: list[Path] = field(default_factory=list)
    status: str = "RUNNING"
    ended: int | None = None
    refusal: str | None = None  # set by the store, where waiting cannot help; empty if the user has deleted the run


class Store(Protocol):
    experiment_id: str
    batch_points: int  # about a second's worth, so that other writers get their turn
    batch_runs: int

    def find(self, tag: str, value: str) -> list[Known]: ...

    def write(self, updates: list[Update]) -> None: ...

    def tag_experiment(self, key: str, value: str) -> None: ...

    def delete(self, run_id: str) -> None: ...
