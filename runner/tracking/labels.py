"""What a trial's run is called and says of itself, within MLflow's limits."""

import functools
import json
import re
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from runner.overrides import brief, flatten, markdown_text, shortened

if TYPE_CHECKING:  # the command starts the writer before it loads anything else
    from runner.records.folder import Outcome

NAME, DESCRIPTION, PARENT = "mlflow.runName", "mlflow.note.content", "mlflow.parentRunId"
COLOR = "mlflow.runColor"
STATUS = {"completed": "FINISHED", "diverged": "FAILED", "failed": "FAILED", "interrupted": "KILLED"}


def name_of(trial: Mapping[str, Any]) -> str:
    return shortened(brief(trial["settings"]), 250)


def params_of(trial: Mapping[str, Any]) -> dict[str, str]:
    return as_params(flatten(trial["config"]) | trial["choices"])


def as_params(values: Mapping[str, Any]) -> dict[str, str]:
    return {_key(key): shortened(x if isinstance(x, str) else json.dumps(x), 6000) for key, x in values.items()}


def fitted(tags: Mapping[str, str]) -> dict[str, str]:
    return {_key(key): shortened(text, 8000) for key, text in tags.items()}


def description(outcome: "Outcome", failure: str, study_link: str) -> str:
    """`failure` is the error with which the command ended, if it did."""
    if outcome.state == "completed":
        paragraphs = [f"Completed {outcome.step + 1:,} steps." if outcome.step else "Completed."]
    elif outcome.state == "diverged":
        paragraphs = [f"**Diverged** at step {outcome.step:,}: its rate was probably too high."]
    elif outcome.state == "failed":
        paragraphs = [markdown_text(f"It {outcome}")]
    elif failure:
        paragraphs = [f"**Failed**, with its command: {markdown_text(failure)}"]
    else:
        paragraphs = [f"**Interrupted** at step {outcome.step:,}. `runner resume` finishes it."]
    paragraphs += [markdown_text(f"Warning: {text}") for text in outcome.warnings]
    if study_link:
        paragraphs.append(f"[Its study, with the result]({study_link})")
    return "\n\n".join(paragraphs)


@functools.cache
def _key(key: str) -> str:
    """Letters, digits, spaces and _-.: alone, and single slashes between them."""
    return re.sub(r"[^\w\-. :/]|^[/.]+|/(?=[/.]|$)", "_", key)[:250] or "_"
