"""What a comparison with a budget has trained, batch by batch.

The clock and the number of workers had a say in each batch, so the scores alone would not give the same ones again.
"""

from dataclasses import asdict, dataclass, field
from typing import Any, Literal, NamedTuple

from runner.records.files import Damaged, as_json, read_json
from runner.records.made import Made

NAME = "budget.json"


class Order(NamedTuple):
    """One training. Conditions and their settings are numbered in the order of the plan."""

    condition: int
    purpose: str
    setting: int
    rung: int
    replicate: int


@dataclass
class Batch:
    orders: list[Order]
    stage: int  # the number of extensions before it
    workers: int
    state: Literal["begun", "done", "lost"] = "begun"  # lost: all of it failed, so it is paid for and then ignored
    errors: dict[int, str] = field(default_factory=dict)  # of those that failed, by place
    seconds: list[float] = field(default_factory=list)  # that each took; 0 unless it completed
    overhead: float = 0.0  # the seconds that the batch took beyond its trainings
    left: list[int] | None = None  # where a budget ended with this batch, the trainings that each condition had left


class Journal:
    def __init__(self, made: Made) -> None:
        self.made, self.path = made, made.root / NAME
        self.batches: list[Batch] = []
        self.checks: list[str] = []  # the cost of each training that only checked the user's code, as a fraction
        self.seconds = 0.0  # that all commands have taken
        self.finished_stage: int | None = None
        content = read_json(self.path) if made.owns(self.path) else None
        if content is not None:
            try:
                self.batches = [_batch(**each) for each in content["batches"]]
                self.checks, self.seconds = content["checks"], content["seconds"]
                self.finished_stage = content["finished_stage"]
            except (KeyError, TypeError) as error:
                raise Damaged(f"{self.path} is damaged ({error!r})") from None

    def save(self) -> None:
        content = {
            "batches": list(map(asdict, self.batches)),
            "checks": self.checks,
            "seconds": self.seconds,
            "finished_stage": self.finished_stage,
        }
        self.made.write(self.path, as_json(content))


def _batch(orders: list[list[Any]], errors: dict[str, str], **others: Any) -> Batch:
    by_place = {int(place): error for place, error in errors.items()}
    return Batch([Order(*order) for order in orders], errors=by_place, **others)
