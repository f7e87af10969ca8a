"""What a comparison's candidates share, and where they differ."""

from collections.abc import Mapping

from runner.analysis.report import Section
from runner.analysis.tables import Table
from runner.findings.stored import Design
from runner.overrides import PEAK_KEYS, as_text, describe, flatten
from runner.training.command import Command
from runner.training.trial import PARTS, Trial
from runner.words import direction, in_words

_BOOKKEEPING = ("model.maximize", "model.minimize", "train.checkpoint_seconds", "train.log_grad_norm")


def setup_section(trials: Mapping[str, Trial], design: Design) -> Section:
    """`trials` has each candidate at its best settings, the leader first."""
    settings = {name: _settings_of(trial) for name, trial in trials.items()}
    trial = next(iter(trials.values()))
    data = trial.config["data"].get("path") or trial.choices.get("data", "the data")
    node = trial.config["model"]
    model = node.get("fn") or f"an {trial.kind.upper()}"
    work = f"train {model} on {'its own data' if data == 'none' else data}."
    if "command" in node:
        work = f"run this command: {' '.join(map(str, node['command']))}"
    sentences = [
        f"The {len(settings)} candidates are judged by {in_words(design.score)} ({direction(design.maximize)}). "
        f"They {work}",
        *(f"In all of them, {part}: {describe(own)}." for part, own in _shared(settings, trial).items()),
    ]
    return Section("What was compared", sentences, _differing(settings), name="settings")


def _settings_of(trial: Trial) -> dict[str, str]:
    """Each group's choice, and every setting but the peak rate, whether it was typed or is a default."""
    settings = {part: trial.choices[part] for part in PARTS if part in trial.choices}
    for key, value in flatten({part: trial.config[part] for part in PARTS}).items():
        if isinstance(value, float) and value.is_integer() and abs(value) < 1e6:
            value = int(value)
        if key not in PEAK_KEYS and "_target_" not in key:
            settings[key] = as_text(value)
    return settings


def _shared(settings: dict[str, dict[str, str]], trial: Trial) -> dict[str, dict[str, str]]:
    """What is set alike in all, under the name of each part, as in "optimizer (sgd)"."""
    first, *others = settings.values()
    alike = {
        key: value
        for key, value in first.items()
        if value not in ("null", "[]") and all(other.get(key) == value for other in others)
    }
    telling = {key: value for key, value in alike.items() if _has_effect(key, trial)}
    shared = {}
    for part in ("model", "train", "optimizer", "schedule"):
        if own := {key.partition(".")[2]: value for key, value in telling.items() if key.startswith(f"{part}.")}:
            shared[f"{part} ({alike[part]})" if part in alike else part] = own
    return shared


def _has_effect(key: str, trial: Trial) -> bool:
    """On how the trial trains. A script sees only the settings for which its command has a placeholder."""
    if key in _BOOKKEEPING or (key == "train.epochs" and trial.config["train"].get("steps")):
        return False
    command = trial.config["model"].get("command")
    return not command or Command(command).receives(key)


def _differing(settings: dict[str, dict[str, str]]) -> Table:
    keys = {key for own in settings.values() for key in own}
    differing = [key for key in keys if len({own.get(key, "null") for own in settings.values()}) > 1]
    differing.sort(key=lambda key: (PARTS.index(key.split(".")[0]), key))
    first = "setting " if "setting" in settings else "setting"  # a candidate may have that name
    return Table({first: differing} | {name: [own.get(key) for key in differing] for name, own in settings.items()})
