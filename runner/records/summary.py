"""How a command ended. `ls`, `rm` and the writer read this, and so need not run its task again."""

import contextlib
import textwrap
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any, Self

from runner import masking
from runner.records.files import Damaged, as_json, read_json
from runner.records.made import Made

NAME = "summary.json"


@dataclass(frozen=True)
class Summary:
    outcome: str
    leader: str
    attached: list[str]  # the result's files that MLflow keeps
    run: str | None  # the folder of the run that they are kept with
    description: str = ""  # Markdown, whose first paragraph is the advice
    scores: dict[str, float] = field(default_factory=dict)  # the leader's means
    ranked_by: str = ""  # the name of the one that made it the leader
    compared: dict[str, list[str]] = field(default_factory=dict)  # by condition, folders whose curves are like for like
    colors: dict[str, str] = field(default_factory=dict)  # each run's in the report, as #rrggbb, under its folder
    tuning: list[dict[str, Any]] = field(default_factory=list)  # runs with no folder: each with trial, tags and metrics

    @classmethod
    def of_failure(cls, error: Exception) -> Self:
        return cls("failed", "", [], None, f"**It failed.**\n\n{textwrap.indent(masking.mask(str(error)), '    ')}")

    def save(self, made: Made) -> None:
        made.write(made.root / NAME, as_json(vars(self)))

    @classmethod
    def load(cls, root: Path) -> Self | None:
        with contextlib.suppress(Damaged):  # it says nothing that `resume` cannot work out again
            if content := read_json(root / NAME):
                return cls(**{each.name: content[each.name] for each in fields(cls) if each.name in content})
        return None
