"""What a trial's run is called and says of itself, within MLflow's limits."""

import json
import re
from collections.abc import Mapping
from typing import Any

from runner.overrides import brief, flatten, markdown_text, shortened
from runner.records.folder import Outcome

DESCRIPTION = "mlflow.note.content"
STATUS = {"completed": "FINISHED", "diverged": "FAILED", "failed": "FAILED", "interrupted": "KILLED"}


def name_of(trial: Mapping[str, Any]) -> str:
    return shortened(brief(trial["settings"]), 250)


def params_of(trial: Mapping[str, Any]) -> dict[str, str]:
    values = flatten(trial["config"]) | trial["choices"]
    return {_key(key): shortened(x if isinstance(x, str) else json.dumps(x), 6000) for key, x in values.items()}


def fitted(tags: Mapping[str, str]) -> dict[str, str]:
    return {_key(key): shortened(text, 8000) for key, text in tags.items()}


def description(outcome: Outcome, report_link: str) -> str:
    ending = {
        "completed": f"Completed {outcome.step + 1:,} steps.",
        "diverged": f"**Diverged** at step {outcome.step:,}: its rate was probably too high.",
        "interrupted": f"**Interrupted** at step {outcome.step:,}. `python -m runner resume` finishes it.",
    }.get(outcome.state) or markdown_text(f"It {outcome}")
    warnings = [markdown_text(f"Warning: {text}") for text in outcome.warnings]
    return "\n\n".join([ending, *warnings, *[f"[The report of its study]({report_link})"] * bool(report_link)])


def _key(key: str) -> str:
    """Letters, digits, spaces and _-.: alone, and single slashes between them."""
    return re.sub(r"[^\w\-. :/]|^[/.]+|/(?=[/.]|$)", "_", key)[:250] or "_"
