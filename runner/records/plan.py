"""What a command set out to do, as plain data: enough to finish it without the config files."""

import re
import uuid
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

from runner.records.files import read_json, write_json

SHARED = ("task", "executor", "tracking")  # config nodes that belong to the command, not to a trial


@dataclass(frozen=True)
class Job:
    """One resolved config."""

    config: dict[str, Any]
    choices: dict[str, str]  # the file chosen in each config group
    overrides: list[str]  # the command line that gives this config
    settings: dict[str, str]  # what sets it apart from its neighbours
    tags: dict[str, str] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return describe(self.settings)

    def seeded(self, seed: int, **tags: str) -> Self:
        """The same job with another seed, and further tags."""
        overrides = [text for text in self.overrides if not text.lstrip("+").startswith("seed=")]
        return replace(
            self,
            config=self.config | {"seed": seed},
            overrides=[*overrides, f"seed={seed}"],
            settings=self.settings | {"seed": str(seed)},
            tags=self.tags | tags,
        )


def describe(settings: Mapping[str, str]) -> str:
    return " ".join(f"{key}={shortened(value)}" for key, value in settings.items()) or "defaults"


def shortened(value: str) -> str:
    """A setting's value for display: a search such as Optuna's suggests numbers of 17 digits."""
    return f"{float(value):.4g}" if re.fullmatch(r"-?\d+\.\d{10,}(e-?\d+)?", value) else value


def flatten(node: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Nested settings under dotted keys."""
    flat: dict[str, Any] = {}
    for key, value in node.items():
        flat |= flatten(value, f"{prefix}{key}.") if isinstance(value, Mapping) else {f"{prefix}{key}": value}
    return flat


@dataclass
class Plan:
    shared: dict[str, Any]  # the SHARED nodes, with the tracking URI settled
    is_sweep: bool
    flags: list[str]  # the arguments that lead Hydra to the user's own config files
    jobs: list[Job] = field(default_factory=list)
    directory: str = field(default_factory=lambda: str(Path.cwd()))
    id: str = field(default_factory=lambda: uuid.uuid4().hex[:12])

    def save(self, root: Path) -> None:
        write_json(root / "plan.json", vars(self) | {"jobs": [vars(job) for job in self.jobs]})

    @classmethod
    def load(cls, root: Path) -> Self | None:
        content = read_json(root / "plan.json")
        if content is None:
            return None
        jobs = [Job(**job) for job in content.pop("jobs")]
        return cls(**content, jobs=jobs)
