"""What the writer asks of a store. `Tables` answers where it can, and MLflow's `Client` anywhere else."""

import tempfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, Protocol

import numpy as np

from runner import masking
from runner.records.points import POINT
from runner.settings import Array, InputError

_MOST_TEXT_BYTES = 10**8  # a larger file is taken for weights or data


class ExperimentClosed(InputError):
    """The store works, but this experiment takes no runs from us. Another one would."""

    def __init__(self, experiment: str, cause: str) -> None:
        super().__init__(f"the experiment {experiment!r} {cause}: name another with tracking.experiment")


class Known(NamedTuple):
    """A run that the store already has."""

    run_id: str
    tags: dict[str, str]
    status: str
    is_active: bool

    @property
    def has_ended(self) -> bool:
        """For good: one that was interrupted may go on."""
        return self.status in ("FINISHED", "FAILED")


@dataclass(kw_only=True)
class Update:
    """What to add to one run. To store it twice does no harm, once it has its `run_id`."""

    run_id: str  # empty for a new run; the store then fills it in
    name: str
    began: int  # like the other times, in milliseconds
    first_tags: dict[str, str] = field(default_factory=dict)  # written only when the run is made
    tags: dict[str, str] = field(default_factory=dict)  # written unless a person has changed them
    params: dict[str, str] = field(default_factory=dict)
    points: Array = field(default_factory=lambda: np.empty(0, POINT))
    names: list[str] = field(default_factory=list)  # of the points' metrics
    artifacts: dict[str, Path] = field(default_factory=dict)  # under their paths in the run
    status: str | None = None  # with none, it stays as it is
    ended: int | None = None
    refusal: str | None = None  # set by the store, where waiting cannot help; empty if the user has deleted the run

    def mask(self, scratch: Path) -> None:
        """Take out what a script has logged of its secrets, and what a folder of an earlier release holds."""
        secrets = masking.known()
        self.name = masking.mask_known(self.name, secrets)
        self.first_tags, self.tags, self.params = (
            masking.mask_values(values, secrets) for values in (self.first_tags, self.tags, self.params)
        )
        for name, path in self.artifacts.items():
            if secrets and path.is_file() and path.stat().st_size <= _MOST_TEXT_BYTES:
                content = path.read_bytes()
                if (masked := masking.mask_content(content)) != content:
                    self.artifacts[name] = Path(tempfile.mkdtemp(dir=scratch), path.name)
                    self.artifacts[name].write_bytes(masked)


class Store(Protocol):
    """One experiment. Each method raises `ExperimentClosed` if that is deleted, or is not ours to write in."""

    experiment: str
    experiment_id: str
    batch_points: int  # about a second's worth, so that other writers get their turn
    batch_runs: int

    def get(self, run_ids: Sequence[str]) -> list[Known]:
        """Those of them that are in this experiment."""

    def write(self, updates: list[Update], record: Callable[[str], None]) -> None:
        """`record` gets the id of each new run, as early as the store allows."""

    def log_model(self, run_id: str, name: str, files: Mapping[str, Path]) -> None:
        """List a run's model among the experiment's. The run keeps its id, in the tag `model.ID`."""

    def experiment_tags(self) -> dict[str, str]: ...

    def tag_experiment(self, tags: dict[str, str]) -> None: ...

    def delete(self, run_id: str) -> None:
        """Mark a run as deleted. It can be restored."""
