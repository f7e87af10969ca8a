"""A trial: one model, trained once. It is a frozen record, from which its parts are built when they are needed."""

import contextlib
import hashlib
import json
import math
import re
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field, fields, replace
from functools import cached_property, lru_cache
from typing import Any, Literal, Self, TypeVar, cast

import numpy as np

from runner import definitions, masking
from runner.backends.base import Backend
from runner.data.base import Source
from runner.data.splits import Splitter
from runner.metrics import Metric
from runner.migrations.tables import without_rules
from runner.models.base import Model
from runner.optimizers import Optimizer
from runner.overrides import as_text, describe, with_values
from runner.schedules import Horizon, Momentum, Schedule
from runner.schedules.rates import MAX_STEPS, checked_rates
from runner.schedules.review import review
from runner.settings import Array, Count, InputError, Positive, SettingError, Settings, Whole, build, checked, imported
from runner.training.program import KINDS, Program

SHARED = ("task", "executor", "tracking")  # config nodes that belong to the command, not to a trial
PARTS = ("model", "data", "optimizer", "schedule", "momentum", "backend", "train")
SHORTENED = "shortened"  # in the config of a short run: its full run's schedule, squeezed, which it follows
BYTES_PER_STEP = 500  # in the run folder and MLflow together
MOST_PARTS = 4096  # that are kept for other trials to share
Part = TypeVar("Part", bound=Settings)
Fact = TypeVar("Fact")

# What takes the data or the user's code to find out. It is stored, so that a result opens without either.
_FACTS = ("fingerprint", "kind", "offered", "notes", "warnings", "code")
# Where the data lies, for which its fingerprint speaks, and what has no bearing on the numbers.
_INCIDENTAL = {
    "data": ("path", "test_path", "dir"),
    "train": ("checkpoint_seconds",),
    "model": ("minimize", "stops_early"),
}


@dataclass(frozen=True, kw_only=True)
class Train(Settings):
    epochs: Count | None = 30
    steps: Count | None = None
    batch_size: Count = 32
    short_batch: Literal["scaled", "full"] = "scaled"
    keep: Literal["last", "best"] = "last"
    eval_every: Count | None = None
    log_grad_norm: bool = False
    checkpoint_seconds: Positive = 30.0

    def check(self) -> None:
        if self.epochs is None and self.steps is None:
            raise SettingError("epochs", None, "a whole number, 1 or more, unless train.steps is given")


def _fact(find: Callable[["Trial"], Fact]) -> cached_property[Fact]:
    """A property that is found out only if `facts` lacks it."""
    return cached_property(lambda trial: trial.facts[find.__name__] if find.__name__ in trial.facts else find(trial))


@dataclass(frozen=True)
class Trial:
    """`config` and `tuning` decide its numbers. The other fields say what users call it.

    A copy by `dataclasses.replace` keeps the `facts`, and shares each part whose node of the config is the same object.
    """

    config: dict[str, Any]
    choices: dict[str, str] = field(default_factory=dict)  # the file chosen in each config group
    overrides: list[str] = field(default_factory=list)  # the command line that gives this config
    settings: dict[str, str] = field(default_factory=dict)  # what sets it apart from its neighbours
    tags: dict[str, str] = field(default_factory=dict)
    tuning: bool = False  # a tuning trial never sees the test data
    space: dict[str, Any] = field(default_factory=dict)  # what a comparison may vary of a trial in its plan
    facts: Mapping[str, Any] = field(default_factory=dict, compare=False)  # those of `_FACTS` that are known already
    trusted: bool = field(default=True, compare=False)  # whether the code that its config names may be imported

    @property
    def name(self) -> str:
        return describe(self.settings)

    @cached_property
    def identity(self) -> str:
        """Equal for trials that give the same numbers."""
        config = {key: value for key, value in self.config.items() if key not in SHARED}
        for part, keys in _INCIDENTAL.items():
            config[part] = {key: value for key, value in config[part].items() if key not in keys}
        return hashlib.sha256(json.dumps([config, self.tuning, self.fingerprint], sort_keys=True).encode()).hexdigest()

    @cached_property
    def key(self) -> str:
        """What a study files it under. Twins of different names differ in it, since each is a run of its own."""
        text = json.dumps([self.identity, self.settings, self.tags], sort_keys=True)
        return hashlib.sha256(text.encode()).hexdigest()[:24]

    @property
    def names_users_code(self) -> bool:
        """Whether a class or a function of the user's is among its parts. A program is not counted."""
        parts = [self.config.get(part) for part in PARTS if part != "model" or not self.code]
        return bool(re.search(r'"(_target_|fn|scale_fn)": "(?!runner\.)', json.dumps(parts)))

    @property
    def stacks(self) -> bool:
        """Whether its model is one of ours, which train many at once and have checkpoints, and no program."""
        return self.kind not in KINDS

    @property
    def shortens(self) -> bool:
        return self.program is None or self.program.shortens(self.train.epochs)

    def as_data(self) -> dict[str, Any]:
        facts = {name: getattr(self, name) for name in _FACTS} | {"offered": list(map(vars, self.offered))}
        stored = {each.name: getattr(self, each.name) for each in fields(self) if each.name != "trusted"}
        return stored | {"facts": facts}

    @classmethod
    def from_data(cls, data: Mapping[str, Any], *, trusted: bool = False) -> Self:
        """A stored trial. Unless it is `trusted`, it answers from its config and its facts, and builds no part."""
        facts = dict(data["facts"])
        if "offered" in facts:
            facts["offered"] = tuple(Metric(**metric) for metric in facts["offered"])
        return cls(**{**data, "facts": facts}, trusted=trusted)

    def knowing(self, **facts: Any) -> Self:
        return replace(self, facts={**self.facts, **facts})

    def with_data_of(self, other: "Trial") -> Self:
        """The same trial, looking for its data where `other` does."""
        places = {key: value for key, value in other.config["data"].items() if key in _INCIDENTAL["data"]}
        return replace(self, config=self.config | {"data": self.config["data"] | places})

    def seeded(self, seed: int, **tags: str) -> Self:
        """The same trial with another seed, and further tags."""
        return replace(
            self,
            config=self.config | {"seed": seed},
            overrides=with_values(self.overrides, {"seed": seed}),
            settings=self.settings | {"seed": as_text(seed)},
            tags=self.tags | tags,
        )

    def replicated(self, number: int | None, **tags: str) -> Self:
        """The trial of a comparison's replicate, with its own seed and split. None: the plain split."""
        data, split = self.config["data"], {}
        if number is not None:  # the seed moves the folds too, so that another seed is a fresh comparison
            split = {"replicate": number, "split_seed": data.get("split_seed", 0) + self.seed}
            tags["replicate"] = str(number)
        values = {"seed": self.seed + (number or 0)}
        return replace(
            self,
            config=self.config | values | {"data": data | split},
            overrides=with_values(self.overrides, values | {f"++data.{key}": x for key, x in split.items()}),
            settings=self.settings | {"seed": as_text(values["seed"])},
            tags=self.tags | tags,
        )

    def __getstate__(self) -> tuple[dict[str, Any], dict[str, Any]]:
        return vars(self).copy(), definitions.needed_by(self.config)

    def __setstate__(self, state: tuple[dict[str, Any], dict[str, Any]]) -> None:
        vars(self).update(state[0])
        definitions.adopt(state[1])

    @cached_property
    def seed(self) -> int:
        return int(checked("seed", self.config.get("seed", 0), Whole))

    @cached_property
    def program(self) -> Program | None:
        """The user's own code, where that stands in the place of `model`."""
        node = self._node("model")
        if not isinstance(node, Mapping) or "_target_" not in node:
            return None
        target = imported("model._target_", str(node["_target_"]))
        if isinstance(target, type) and issubclass(target, Program):
            return self._part("model", Program)
        return None

    @cached_property
    def model(self) -> Model:
        return self._part("model", Model)

    @cached_property
    def data(self) -> Source:
        return self._part("data", Source)

    @cached_property
    def optimizer(self) -> Optimizer:
        return self._part("optimizer", Optimizer)

    @cached_property
    def schedule(self) -> Schedule:
        return self._part(SHORTENED if SHORTENED in self.config else "schedule", Schedule)

    @cached_property
    def momentum(self) -> Momentum:
        return self._part("momentum", Momentum)

    @cached_property
    def backend(self) -> Backend:
        return self._part("backend", Backend)

    @cached_property
    def train(self) -> Train:
        return self._part("train", Train)

    def build_parts(self) -> None:
        """Raises `InputError` for the first that cannot be built."""
        _ = self.program or self.model
        _ = self.data, self.backend, self.train, self.momentum, self.optimizer, self.schedule, self.seed

    @_fact
    def fingerprint(self) -> str:
        return self.data.load().fingerprint

    @_fact
    def kind(self) -> str:
        return (self.program or self.model).kind

    @_fact
    def code(self) -> str:
        return self.program.digest() if self.program else ""

    @_fact
    def offered(self) -> tuple[Metric, ...]:
        """All that the model is scored by, most telling first."""
        if self.program:
            return self.program.metrics(self.config.get("metric"))
        return tuple(self.model.metrics(self.data.load()))

    @_fact
    def notes(self) -> list[str]:
        return [f"Data: {text}"] if (text := self.data.load().describe()) else []

    @_fact
    def warnings(self) -> list[str]:
        found = [*self.data.load().warnings, *review(self.schedule, self.horizon)]
        with contextlib.suppress(Exception, SystemExit):  # as in `review`
            if type(self.momentum) is not Momentum and not np.ptp(self.momenta()) and self.horizon.total_steps > 1:
                name = self.choices.get("momentum", "this")
                found.append(f"momentum={name} has no effect: with this schedule and optimizer, momentum never moves")
        return found

    @cached_property
    def metrics(self) -> tuple[Metric, ...]:
        """Those that may rank this trial: the config's `metric` alone, if it is set."""
        if (wanted := self.config.get("metric")) is None:
            return self.offered
        if chosen := tuple(metric for metric in self.offered if metric.val == wanted):
            return chosen
        names = ", ".join(metric.val for metric in self.offered)
        raise SettingError("metric", wanted, f"one of {names} for this model and data")

    @property
    def running_metric(self) -> Metric:
        """The one to follow in mid-run, where the first is scored only at the end."""
        if (first := self.metrics[0]).when != "end":
            return first
        return next((each for each in self.offered if each.when == "evaluation"), first)

    @cached_property
    def train_rows(self) -> int:
        return len(self.data.load().rows.train)

    @cached_property
    def horizon(self) -> Horizon:
        steps = self.train.steps or (self.program.default_steps if self.program else None)
        per_epoch = math.ceil(self.train_rows / self.train.batch_size) or steps or 0
        per_epoch = per_epoch or (self.program.default_epoch if self.program else 0)
        if not (total := steps or (self.train.epochs or 0) * per_epoch):
            raise InputError("with data=none an epoch has no length: set train.steps")
        if total > MAX_STEPS:
            raise InputError(
                f"this run has {total:,} steps, past the limit of {MAX_STEPS:,}; its curves alone would take "
                f"{total * BYTES_PER_STEP / 1e9:,.1f} GB. Lower train.steps or train.epochs, or raise train.batch_size"
            )
        return Horizon(total, per_epoch, eval_every=self.train.eval_every)

    @property
    def eval_every(self) -> int:
        return self.train.eval_every or self.horizon.steps_per_epoch

    def rates(self, steps: Array | None = None, horizon: Horizon | None = None) -> Array:
        """The rates of `steps`, by default those planned for the whole run."""
        return checked_rates(self.schedule, horizon or self.horizon, steps)

    def momenta(self) -> Array:
        try:
            return self.momentum(self.optimizer.momentum, self.schedule, self.horizon)
        except SettingError as error:
            raise error.within("momentum") from None

    @property
    def ranking_key(self) -> Hashable:
        """Equal for trials whose scores can be compared."""
        split = [self.config["data"].get(each.name, each.default) for each in fields(Splitter)]
        return self.kind, self.fingerprint, repr(split), self.config.get("metric")

    def _part(self, key: str, base: type[Part]) -> Part:
        return cast(Part, _built(key, _Node(self._node(key)), cast(Any, base)))

    def _node(self, key: str) -> object:
        """A part's settings, in order to build it. That imports whatever they name."""
        if not self.trusted:
            raise InputError(f"the stored trial {self.name} lacks facts about its {key}, and reading runs no code")
        return self.config.get(key)


@dataclass(frozen=True, eq=False)
class _Node:
    """Equal only to itself. An equal node of a later command may name a class that has been defined anew."""

    settings: Any

    def __hash__(self) -> int:
        return id(self.settings)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Node) and self.settings is other.settings


@lru_cache(MOST_PARTS)
def _built(key: str, node: _Node, base: type[Settings]) -> Settings:
    """The user's own code is given its secrets only as it starts, so that a job holds none."""
    settings = without_rules(node.settings) if key == "data" and isinstance(node.settings, dict) else node.settings
    return build(key, settings if base is Program else masking.reveal(settings), base)
