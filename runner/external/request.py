"""What `judge` was asked, and what it asks back."""

import shlex
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

from runner.logs.scores import Summary
from runner.settings import InputError

SEED = "seed"


@dataclass(frozen=True, kw_only=True)
class Request:
    """docs/judging.md describes each field."""

    sources: Sequence[Any] = ()
    experiment: Sequence[str] = ()
    tracking_uri: str | None = None
    encoding: str = "utf-8"
    pattern: str | None = None
    wide: bool = False
    step: str | None = None
    ignore: Sequence[str] = ()
    where: Mapping[str, Any] = field(default_factory=dict)

    candidate: Sequence[str] = ()
    across: Sequence[str] = ()
    tuned: Sequence[str] = ()
    seed: str | None = SEED
    paired: bool | None = None
    baseline: str | None = None

    score: str = "score"
    maximize: bool | None = None
    summary: Summary = "last"
    missing: str | None = None
    stops_early: bool = False
    percent: bool = False
    as_is: bool = False

    def offer(self, meaning: str, **options: Any) -> "Offer":
        """A list or a mapping adds to what its option holds."""
        for name, value in options.items():
            if isinstance(value, list):
                options[name] = [*getattr(self, name), *value]
            elif isinstance(value, dict):
                options[name] = {**getattr(self, name), **value}
        return Offer(meaning, options)

    def accepting(self, offer: "Offer") -> Self:
        return replace(self, **offer.options)


class Offer(NamedTuple):
    meaning: str
    options: dict[str, Any]


class Question(InputError):
    """The runs can be read in several ways. Each offer holds the options that choose one."""

    def __init__(self, topic: str, problem: str, offers: Sequence[Offer]) -> None:
        super().__init__(topic, problem, offers)
        self.topic, self.problem, self.offers = topic, problem, offers

    def __str__(self) -> str:
        return self.text(as_keywords)

    def text(self, spell: Callable[[Mapping[str, Any]], str]) -> str:
        lines = [f"  {spell(offer.options)}\n      {offer.meaning}" for offer in self.offers]
        return "\n".join([self.problem, "Add one of these:" if lines[1:] else "Add this, if it is so:", *lines])


def as_keywords(options: Mapping[str, Any]) -> str:
    return ", ".join(f"{name}={value!r}" for name, value in options.items())


def as_flags(options: Mapping[str, Any]) -> str:
    """
    >>> print(as_flags({"tuned": ["peak rate", "wd"], "where": {"size": 2}, "maximize": False, "wide": True}))
    --tuned 'peak rate' wd --where size=2 --minimize --wide
    """
    words = []
    for name, value in options.items():
        flag = f"--{name.replace('_', '-')}"
        if isinstance(value, bool):
            words.append(flag if value else {"maximize": "--minimize", "paired": "--unpaired"}[name])
        elif isinstance(value, Mapping):
            for column, cells in value.items():
                for cell in cells if isinstance(cells, list) else [cells]:
                    words += [flag, f"{column}={cell}"]
        else:
            words += [flag, *(value if isinstance(value, list) else [str(value)])]
    return shlex.join(words)
