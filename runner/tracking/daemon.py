"""The writer process. It reads one line of orders, then mirrors the run folders until its input closes.

The input closes when the command ends, however it ends, so this process never outlives it for long. Whatever
follows the orders is the error with which the command ended.
It prints a `Delivery` as JSON: once if training takes long enough to be watched, and again as its last act.
"""

import contextlib
import gc
import importlib
import json
import math
import os
import sqlite3
import sys
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NoReturn

from filelock import FileLock

from runner import masking
from runner.settings import InputError
from runner.tracking.address import is_database
from runner.tracking.making import make_store
from runner.tracking.mirror import LIVE_SECONDS
from runner.tracking.moves import follow_move
from runner.tracking.store import ExperimentClosed, Store
from runner.tracking.study_mirror import StudyMirror
from runner.tracking.tables import Tables
from runner.tracking.views import Outline
from runner.tracking.writer import LOCK, Delivery, Orders

POLL_SECONDS = 0.25  # the end of training is noticed at once
RETRY_SECONDS = 1.0
_HOPELESS = ("password authentication failed", "no password supplied", "does not exist", "permission denied")


class Daemon:
    def __init__(self, orders: Orders, pipe: int) -> None:
        self.orders, self.root, self.outline = orders, Path(orders.root), Outline(*orders.outline)
        masking.learn(orders.secrets)
        self.pipe = pipe  # to the command
        self.study: StudyMirror | None = None
        self.closing = threading.Event()
        self.began = self.progressed = self.closed = time.monotonic()
        self.has_greeted = False
        self.failure = ""  # of the command
        self.error = "the store did not answer"

    def run(self) -> NoReturn:
        if self._is_deleted:  # the lock would make the folder anew
            self._end(None)
        with FileLock(self.root / LOCK):  # a killed command's writer may still be finishing
            threading.Thread(target=self._watch, daemon=True).start()
            while True:
                try:
                    self._follow()
                except Exception as error:
                    self._note(error)

    def _follow(self) -> NoReturn:
        follow_move(self.orders.uri)
        self.study = StudyMirror(self._open(), self.root, self.outline)
        gc.freeze()  # the process starts with the collector off
        gc.enable()
        while not self._is_deleted:
            closing = self.closing.is_set()
            self.study.failure = self.failure
            if self.study.advance(closing=closing):
                self.progressed = time.monotonic()
            elif closing:
                for _ in self.study.closing_batches():
                    self.progressed = time.monotonic()
                self._end(next(iter(self.study.refusals), None))
            if not closing:
                self._greet(self.study)
                if not self.study.is_behind:
                    self.closing.wait(POLL_SECONDS)
        self._abandon()

    def _greet(self, study: StudyMirror) -> None:
        if not self.has_greeted and study.link and time.monotonic() > self.began + LIVE_SECONDS:
            self.has_greeted = True
            with contextlib.suppress(BrokenPipeError):  # the command was killed, and its runs must still be ended
                self._tell(Delivery(None, study.link, is_final=False))

    def _open(self) -> Store:
        uri, experiment = self.orders.uri, self.orders.experiment
        if tables := Tables.open(uri, experiment):
            return tables
        with self._at_work():
            from runner.tracking.client import Client

            if is_database(uri):
                make_store(uri)
        client = Client(uri, experiment)
        return Tables.open(uri, experiment) or client

    @contextlib.contextmanager
    def _at_work(self) -> Iterator[None]:
        """Stop the clock: to load MLflow or make a store is no outage, and a store left half made is broken."""
        before, began, self.progressed = self.progressed, time.monotonic(), math.inf
        try:
            yield
        finally:
            self.progressed = max(before, self.closed) + time.monotonic() - began

    def _note(self, error: Exception) -> None:
        """Give up at once where waiting cannot help, unlike a lock or an outage."""
        if self._is_deleted:
            self._abandon()
        first_line = str(error).strip().partition("\n")[0] or repr(error)
        self.error = masking.mask(first_line)[:400]
        is_broken = type(error) is sqlite3.DatabaseError or any(words in str(error) for words in _HOPELESS)
        if isinstance(error, InputError | ImportError) or is_broken:
            self._end(self.error, needs_experiment=isinstance(error, ExperimentClosed))
        time.sleep(RETRY_SECONDS)

    def _abandon(self) -> NoReturn:
        with contextlib.suppress(Exception):
            if self.study:
                self.study.store = self._open()
                self.study.abandon()
        self._end(None)

    @property
    def _is_deleted(self) -> bool:
        return not (self.root / "plan.json").exists()

    def _watch(self) -> None:
        """Give up on a store that stays out of reach once training is over, even in the middle of a call."""
        self.failure = sys.stdin.read()
        self.closed = time.monotonic()
        self.closing.set()
        while time.monotonic() - max(self.progressed, self.closed) < self.orders.wait_seconds:
            time.sleep(POLL_SECONDS)
        self._end(self.error)

    def _end(self, error: str | None, *, needs_experiment: bool = False) -> NoReturn:
        try:
            self._tell(Delivery(error, self.study.link if self.study else "", needs_experiment))
        finally:
            os._exit(0)  # MLflow's modules take half a second to unload

    def _tell(self, delivery: Delivery) -> None:
        os.write(self.pipe, json.dumps(delivery).encode() + b"\n")


def main() -> None:
    pipe = os.dup(sys.stdout.fileno())
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # whatever MLflow prints is not for the command
    if sys.argv[1:]:  # the store is known to need it, so begin while the command is still planning
        importlib.import_module("runner.tracking.client")
    if orders := sys.stdin.readline():
        Daemon(Orders(*json.loads(orders)), pipe).run()
