"""What a command set out to do, as plain data: enough to finish it without the config files."""

import contextlib
import pickle
import sys
import time
import uuid
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from runner import definitions, masking
from runner.migrations import trials as format_1
from runner.records import secrets
from runner.records.files import FORMAT, Damaged, as_json, read_json
from runner.records.folder import numbered_folders
from runner.records.made import Made
from runner.settings import InputError
from runner.study.outline import outline_of
from runner.tracking.address import sqlite_path, sqlite_uri
from runner.tracking.views import Outline
from runner.training.trial import Trial

NAME, DEFINITIONS = "plan.json", "definitions.pkl"


@dataclass
class Plan:
    shared: dict[str, Any]  # the config's nodes that belong to the command, with the tracking URI settled
    is_sweep: bool
    flags: list[str]  # the arguments that lead Hydra to the user's own config files
    arguments: list[str]  # all of them, as typed
    call: str = ""  # the Python call, if it was one
    script_folder: str = ""  # that of the script which made the call, where its imports start
    objects: dict[str, list[str]] = field(default_factory=dict)  # see `Composer`
    trials: list[Trial] = field(default_factory=list)
    stages: list[dict[str, Any]] = field(default_factory=list)  # of a comparison, as it stood before each `extend`
    variables: dict[str, str] = field(default_factory=dict)  # of the environment, from hydra.job.env_set
    validation_only: bool | None = None  # whether the user's code gives no test score, once a trial has shown that
    passed: list[str] = field(default_factory=list)  # the checks of that code which need not be paid for again
    directory: str = field(default_factory=lambda: str(Path.cwd()))
    id: str = field(default_factory=lambda: uuid.uuid4().hex[:12])
    began: float = field(default_factory=time.time)

    @property
    def is_single(self) -> bool:
        """Whether this is one run, whose files lie in the study's own folder."""
        return not self.is_sweep and len(self.trials) == 1 and not self.trials[0].tags

    @property
    def outline(self) -> Outline:
        task = self.shared["task"]["_target_"].rpartition(".")[2]
        return outline_of(self.id, self.began, task, self.trials, is_single=self.is_single)

    @property
    def has_users_code(self) -> bool:
        """Apart from a function that is the model, which is checked by training it again."""
        return any(trial.names_users_code for trial in self.trials)

    @property
    def needs_script_folder(self) -> bool:
        """Whether the user's code may be found only beside the script."""
        has_function = any("fn" in trial.config["model"] for trial in self.trials)
        return self.script_folder not in ("", self.directory) and (has_function or self.has_users_code)

    def go_back_to(self, earlier: "Plan") -> None:
        """If the same call made `earlier`, do without the settings that its release did not have."""
        if self.arguments == earlier.arguments and len(self.trials) == len(earlier.trials):
            self.trials = list(map(_with_settings_of, self.trials, earlier.trials))

    def repeats(self, other: "Plan") -> bool:
        mine, theirs = ([(t.identity, t.name) for t in plan.trials] for plan in (self, other))
        return mine == theirs and _given(self.shared["task"]) == _given(other.shared["task"])

    def save(self, made: Made) -> None:
        nodes = {id(node): node for trial in self.trials for node in trial.config.values()}  # most are shared
        if needed := definitions.needed_by(list(nodes.values())):
            with contextlib.suppress(pickle.PicklingError):  # `resume` then says what it lacks
                made.write(made.root / DEFINITIONS, definitions.dumps({"format": FORMAT, "definitions": needed}))
        trials = [trial.as_data() for trial in self.trials]
        content = as_json(vars(self) | {"trials": trials, "root": str(made.root)})
        secrets.save(made, content.decode())
        made.write(made.root / NAME, content)

    @classmethod
    def load(cls, root: Path, *, trusted: bool = False) -> Self:
        """Only a command that is to train trusts a plan, and so may import the code that it names."""
        require_plan(root)
        content = read_json(root / NAME) or {}
        try:
            if "jobs" in content:
                content = format_1.plan(content, _begun(root), guess_facts=not trusted)
                content["began"] = (root / NAME).stat().st_mtime
            _notice_secrets(content)
            if trusted:
                secrets.load(root)
            _follow_move(content, Path(content.pop("root", root)), root)
            trials = [Trial.from_data(trial, trusted=trusted) for trial in content.pop("trials")]
            return cls(trials=trials, **content)
        except (KeyError, TypeError) as error:
            raise Damaged(f"{root / NAME} is damaged, or not one of runner's files ({error!r})") from None


def _with_settings_of(trial: Trial, earlier: Trial) -> Trial:
    config = dict(trial.config)
    for part in ("model", "data"):
        config[part] = {key: value for key, value in config[part].items() if key in earlier.config[part]}
    if "rules" in earlier.config["data"]:
        config["data"]["rules"] = earlier.config["data"]["rules"]
    return trial if config == trial.config else trial.but(config=config)


def _given(node: dict[str, Any]) -> dict[str, Any]:
    """Without the keys that are off, which the plan of an earlier release may lack."""
    return {key: value for key, value in node.items() if value is not None and value is not False}


def _notice_secrets(content: dict[str, Any]) -> None:
    """The plan of an earlier release holds them as they were typed, and so do its trials and its summary."""
    nodes = [trial["config"][part] for trial in content["trials"] for part in ("model", "data")]
    variables = {name: text for name, text in content.get("variables", {}).items() if masking.MASK not in text}
    masking.notice([content["arguments"], variables, *{repr(node): node for node in nodes}.values()])


def require_plan(root: Path) -> None:
    if not (root / NAME).is_file():
        hint = f"; it is one trial of {root.parent}, so name that" if (root.parent / NAME).exists() else ""
        raise InputError(f"{root} holds no {NAME}, so it is not the folder of a command{hint}")


def adopt_definitions(made: Made, plan: Plan) -> None:
    """Take in the classes of the notebook or script that began this study. That runs its code, as training will."""
    if plan.script_folder:
        sys.path.append(plan.script_folder)
    path = made.root / DEFINITIONS
    if made.owns(path) and path.exists():
        definitions.adopt(pickle.loads(path.read_bytes())["definitions"])


def _begun(root: Path) -> list[tuple[dict[str, Any], dict[str, float]]]:
    found = []
    for folder in numbered_folders(root):
        with contextlib.suppress(Damaged):
            if about := folder.about():
                found.append((about.trial, folder.outcome().scores))
    return found


def _follow_move(content: dict[str, Any], old: Path, new: Path) -> None:
    """A `Frame`'s copy moves with the study's folder. If the whole project has moved, so has all that lay in it."""
    if old == new:
        return
    directory, moves = Path(content["directory"]), [(old, new)]
    if old.is_relative_to(directory) and (inner := old.relative_to(directory).parts) == new.parts[-len(inner) :]:
        moves.append((directory, new.parents[len(inner) - 1]))

    def moved(path: str) -> str:
        whole = directory / path
        return next((str(to / whole.relative_to(was)) for was, to in moves if whole.is_relative_to(was)), path)

    for data in (trial["config"]["data"] for trial in content["trials"]):
        data |= {key: moved(data[key]) for key in ("path", "test_path", "dir") if data.get(key)}
    if database := sqlite_path((tracking := content["shared"]["tracking"])["uri"] or ""):
        tracking["uri"] = sqlite_uri(Path(moved(str(database)))) + "".join(tracking["uri"].partition("?")[1:])
    if content.get("script_folder"):
        content["script_folder"] = moved(content["script_folder"])
    content["directory"] = moved(str(directory))
