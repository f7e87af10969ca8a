"""Formats 1 to 3 read a table by the numbered `rules` of their release. A model needs only its stored encoding."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from runner.migrations.trials import LAST_OF_FORMAT_3
from runner.settings import InputError


def without_rules(settings: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in settings.items() if key != "rules"}


def encoding(stored: dict[str, Any]) -> dict[str, Any]:
    return stored | {"dialect": without_rules(stored["dialect"])} if stored.get("dialect") else stored


def require_same_reading(root: Path, trials: Sequence[Any], folders: Sequence[Any]) -> None:
    """Call it before anything is written to an unfinished folder, which the earlier release could then not open."""
    earlier = [trial for trial in trials if "rules" in trial.config["data"]]
    if not earlier or sum(folder.outcome().state in ("completed", "diverged") for folder in folders) >= len(trials):
        return
    if any(trial.data.load().fingerprint != trial.fingerprint for trial in earlier):
        raise InputError(
            f"the data has changed since {root} began, or this release reads it differently. Put it back, or finish "
            f"the run with release {LAST_OF_FORMAT_3}"
        )
