"""What a command set out to do, as plain data: enough to finish it without the config files."""

import contextlib
import itertools
import json
import operator
import pickle
import sys
import time
import uuid
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from runner import definitions, masking
from runner.migrations import trials as migrated
from runner.records import history, secrets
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
    variables: dict[str, str] = field(default_factory=dict)  # of the environment, from hydra.job.env_set
    validation_only: bool | None = None  # whether the user's code gives no test score, once a trial has shown that
    seed_matters: bool = True  # until that code is seen to ignore it
    passed: list[str] = field(default_factory=list)  # the checks of that code which need not be paid for again
    directory: str = field(default_factory=lambda: str(Path.cwd()))
    id: str = field(default_factory=lambda: uuid.uuid4().hex[:12])
    began: float = field(default_factory=time.time)
    needs_release: str = ""  # the earlier one that alone can go on with it
    _saved: str = field(default="", init=False, repr=False)  # all but the trials, as the folder has it
    _saved_trials: list[tuple[Trial, str]] = field(default_factory=list, init=False, repr=False)  # each with its code

    @property
    def is_single(self) -> bool:
        """Whether this is one run, whose files lie in the study's own folder."""
        return not self.is_sweep and len(self.trials) == 1 and not self.trials[0].tags

    @property
    def outline(self) -> Outline:
        return outline_of(self.id, self.began, self.task_name, self.trials, is_single=self.is_single)

    @property
    def has_users_code(self) -> bool:
        """Apart from a function that is the model, which is checked by training it again."""
        return any(trial.names_users_code for trial in self.trials)

    @property
    def needs_script_folder(self) -> bool:
        """Whether the user's code may be found only beside the script."""
        has_function = any("fn" in trial.config["model"] for trial in self.trials)
        return self.script_folder not in ("", self.directory) and (has_function or self.has_users_code)

    @property
    def task_name(self) -> str:
        """That of its class."""
        return str(self.shared["task"]["_target_"]).rpartition(".")[2]

    @property
    def is_extended(self) -> bool:
        """Whether its task has changed since it was saved."""
        return (
            bool(self._saved)
            and json.loads(self._saved)["shared"]["task"] != json.loads(self._head())["shared"]["task"]
        )

    def repeats(self, other: "Plan") -> bool:
        mine, theirs = ([(t.identity, t.name) for t in plan.trials] for plan in (self, other))
        return mine == theirs and _given(self.shared["task"]) == _given(other.shared["task"])

    def go_on_from(self, earlier: "Plan") -> None:
        """Take the place of a stored plan that this one `repeats`."""
        self.id, self.began = earlier.id, earlier.began
        self.validation_only, self.seed_matters = earlier.validation_only, earlier.seed_matters
        self.passed, self.shared["task"] = earlier.passed, earlier.shared["task"]
        self._saved, self._saved_trials = earlier._saved, earlier._saved_trials

    def save(self, made: Made) -> None:
        """plan.json is written once. What changes after that is added to the history."""
        head, trials = self._head(), [(trial, trial.code) for trial in self.trials]
        if (head, trials) == (self._saved, self._saved_trials):
            return
        nodes = {id(node): node for trial in self.trials for node in trial.config.values()}  # most are shared
        if needed := definitions.needed_by(list(nodes.values())):
            with contextlib.suppress(pickle.PicklingError):  # `resume` then says what it lacks
                made.write(made.root / DEFINITIONS, definitions.dumps({"format": FORMAT, "definitions": needed}))
        secrets.save(made, head + json.dumps(list(nodes.values())))
        first = len(list(itertools.takewhile(bool, map(operator.eq, trials, self._saved_trials))))
        new = [trial.as_data() for trial in self.trials[first:]]
        content = json.loads(head) | {"trials": new, "root": str(made.root)}
        if self._saved:
            history.append(made, [{"plan": content, "first": first}])
        else:
            made.write(made.root / NAME, as_json(content))
        self._saved, self._saved_trials = head, trials

    @classmethod
    def load(cls, root: Path, *, trusted: bool = False) -> Self:
        """Only a command that is to train trusts a plan, and so may import the code that it names."""
        require_plan(root)
        try:
            original = migrated.plan(read_json(root / NAME) or {}, root / NAME, lambda: _begun(root), trusted=trusted)
            trials: list[Trial] = []
            for line in [{"plan": original, "first": 0}, *(line for line in history.read(root) if "plan" in line)]:
                content = line["plan"]
                _notice_secrets(content)
                _follow_move(content, Path(content.pop("root", root)), root)
                trials[line["first"] :] = [Trial.from_data(each, trusted=trusted) for each in content.pop("trials")]
            plan = cls(trials=trials, **content)
        except (KeyError, TypeError) as error:
            raise Damaged(f"{root / NAME} is damaged, or not one of runner's files ({error!r})") from None
        if trusted:
            secrets.load(root)
        plan._saved, plan._saved_trials = plan._head(), [(trial, trial.facts.get("code", "")) for trial in trials]
        return plan

    def _head(self) -> str:
        return json.dumps({name: value for name, value in vars(self).items() if name != "trials" and name[0] != "_"})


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
