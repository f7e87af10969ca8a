"""A comparison's lines in history.jsonl."""

import math
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import msgspec

from runner.methods.history import Look, Order
from runner.records import history
from runner.records.files import Damaged
from runner.records.folder import COSTLY_SECONDS
from runner.records.made import Made


@dataclass(frozen=True)
class Request:
    """An order, with its place in the history. Conditions and their settings are numbered in the order of the plan."""

    number: int
    condition: int
    order: Order
    retry: int  # how often its trial has failed before

    def is_of(self, condition: int, order: Order) -> bool:
        """Whether it trains the same, for whatever purpose."""
        return self.condition == condition and self.order._replace(purpose=order.purpose) == order


@dataclass(frozen=True, kw_only=True)
class Record(Request):
    """How it ended."""

    key: str  # of its trial
    state: Literal["completed", "diverged", "failed"]
    scores: dict[str, float] = field(default_factory=dict)  # on the validation rows
    seconds: float = 0.0
    startup_seconds: float | None = None
    error: str = ""
    is_unscored: bool = False  # whether it failed for want of a score near its end
    folder: str | None = None  # where one is kept
    is_reused: bool = False  # a run that tuned, and now also tests

    @property
    def cost(self) -> float:
        return 0 if self.is_reused else self.order.share


class StoredHistory:
    """`began` is the time at which this command did. Each line notes the seconds of all commands so far."""

    def __init__(self, made: Made, began: float | None = None) -> None:
        self.made = made
        self.pending: dict[int, Request] = {}
        self.records: dict[int, Record] = {}
        self.looks: list[tuple[int, Look]] = []  # each with its condition
        self.checks: list[float] = []
        self.forgiven: set[int] = set()
        self.seconds = 0.0  # at the last line
        for line in history.read(made.root):
            try:
                self._apply(line)
            except (msgspec.ValidationError, KeyError, TypeError) as error:
                raise Damaged(f"{made.root / history.NAME} is damaged ({error})") from None
        self._began = (began or time.time()) - self.seconds

    @property
    def elapsed(self) -> float:
        return time.time() - self._began

    @property
    def next_number(self) -> int:
        return max([*self.records, *self.pending], default=-1) + 1

    def spent(self, condition: int) -> float:
        """In full trainings, with what has been ordered."""
        costs = [record.cost for record in self.records.values() if record.condition == condition]
        return math.fsum(costs + [each.order.share for each in self.pending.values() if each.condition == condition])

    def add_requests(self, requests: Sequence[Request]) -> None:
        self._add("ordered", [requests], synced=False)

    def add_records(self, records: Sequence[Record]) -> None:
        self._add("training", records, synced=any(record.seconds > COSTLY_SECONDS for record in records))

    def add_look(self, condition: int, look: Look) -> None:
        self._add("look", [{"condition": condition, **look._asdict()}])

    def add_check(self, cost: float) -> None:
        self._add("check", [cost])

    def forgive(self, records: Sequence[Record]) -> None:
        self._add("forgiven", [[record.number for record in records]])

    def _add(self, kind: str, values: Sequence[object], *, synced: bool = True) -> None:
        plain = msgspec.to_builtins(values, enc_hook=lambda number: number.item())  # NumPy's scalars
        lines = [{kind: value, "seconds": round(self.elapsed, 3)} for value in plain]
        history.append(self.made, lines, synced=synced)
        for line in lines:
            self._apply(line)

    def _apply(self, line: Mapping[str, Any]) -> None:
        self.seconds = line.get("seconds", self.seconds)
        if "training" in line:
            record = msgspec.convert(line["training"], Record)
            self.records[record.number] = record
            self.pending.pop(record.number, None)
        elif "ordered" in line:
            self.pending |= {each.number: each for each in msgspec.convert(line["ordered"], list[Request])}
        elif "look" in line:
            fields = dict(line["look"])
            self.looks.append((fields.pop("condition"), Look(**fields)))
        elif "check" in line:
            self.checks.append(line["check"])
        elif "forgiven" in line:
            self.forgiven.update(line["forgiven"])
