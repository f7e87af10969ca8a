"""One record for a whole cohort of tuning trials, which would cost more in folders than in arithmetic."""

import contextlib
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path

from runner.records.files import SCRATCH, Damaged, read_arrays, storing, write_arrays
from runner.records.folder import Outcome
from runner.settings import Array


@dataclass(frozen=True)
class CohortRecord:
    """Holds, under each trial's key, its outcome or its checkpoint. One that is damaged counts as empty."""

    root: Path
    name: str

    @property
    def result_path(self) -> Path:
        return self.root / SCRATCH / f"{self.name}.npz"

    @property
    def checkpoint_path(self) -> Path:
        return self.result_path.with_suffix(".checkpoint.npz")

    @property
    def lock_path(self) -> Path:
        return self.result_path.with_suffix(".lock")

    @property
    def progress_path(self) -> Path:
        return self.result_path.with_suffix(".steps")

    @property
    def paths(self) -> list[Path]:
        return [self.result_path, self.checkpoint_path, self.lock_path, self.progress_path]

    @property
    def is_finished(self) -> bool:
        return self.result_path.exists()

    def save(self, outcomes: Mapping[str, Outcome], states: Mapping[str, Mapping[str, Array]]) -> None:
        """With no `states`, every trial has ended."""
        arrays = {f"{key}/{name}": values for key, state in states.items() for name, values in state.items()}
        about = {"outcomes": {key: vars(outcome) for key, outcome in outcomes.items()}}
        write_arrays(self.checkpoint_path if states else self.result_path, arrays, about, synced=bool(states))

    def outcomes(self) -> dict[str, Outcome]:
        try:
            _, about = read_arrays(self._latest, is_wanted=lambda name: False)
        except Damaged:
            return {}
        return {key: Outcome(**outcome) for key, outcome in about["outcomes"].items()}

    def states(self, keys: Collection[str]) -> dict[str, dict[str, Array]]:
        found: dict[str, dict[str, Array]] = {}
        with contextlib.suppress(Damaged):
            arrays, _ = read_arrays(self._latest, is_wanted=lambda name: name.partition("/")[0] in keys)
            for name, values in arrays.items():
                key, _, part = name.partition("/")
                found.setdefault(key, {})[part] = values
        return found

    def note_progress(self, steps: int) -> None:
        with storing(self.progress_path):
            self.progress_path.write_text(str(steps))

    def steps_done(self) -> int:
        with contextlib.suppress(FileNotFoundError, ValueError):  # it may be in the middle of being written
            return int(self.progress_path.read_text())
        return 0

    @property
    def _latest(self) -> Path:
        return self.result_path if self.is_finished else self.checkpoint_path
