"""The writer process. It reads one line of orders, then mirrors the run folders until its input closes.

The input closes when the command ends, however it ends, so this process never outlives it for long.
Its last act is to print a `Delivery` as JSON.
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
from typing import Any, NoReturn

from filelock import FileLock

from runner.settings import InputError
from runner.tracking.address import conceal, is_database
from runner.tracking.store import Store
from runner.tracking.study_mirror import StudyMirror
from runner.tracking.tables import Tables
from runner.tracking.views import Outline
from runner.tracking.writer import LOCK, Delivery

POLL_SECONDS = 0.05
RETRY_SECONDS = 1.0
_HOPELESS = ("password authentication failed", "no password supplied", "does not exist", "Can't load plugin")


class Daemon:
    def __init__(self, root: str, outline: list[Any], uri: str, experiment: str, wait_seconds: float) -> None:
        self.root, self.outline, self.uri, self.experiment = Path(root), Outline(*outline), uri, experiment
        self.wait_seconds = wait_seconds
        self.study: StudyMirror | None = None
        self.closing = threading.Event()
        self.progressed = self.closed = time.monotonic()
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
        self.study = StudyMirror(self._open(), self.root, self.outline)
        gc.freeze()  # the process starts with the collector off
        gc.enable()
        while not self._is_deleted:
            closing = self.closing.is_set()
            if self.study.advance(closing=closing):
                self.progressed = time.monotonic()
            elif closing:
                for _ in self.study.closing_batches():
                    self.progressed = time.monotonic()
                self._end(next(iter(self.study.refusals), None))
            else:
                self.closing.wait(POLL_SECONDS * (1 + len(self.study.mirrors) / 200))
        self._abandon()

    def _open(self) -> Store:
        if tables := Tables.open(self.uri, self.experiment):
            return tables
        with self._at_work():
            from runner.tracking.client import Client, make_store

            if is_database(self.uri):
                make_store(self.uri)
        client = Client(self.uri, self.experiment)
        return Tables.open(self.uri, self.experiment) or client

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
        self.error = (str(error).strip().split("\n")[0] or repr(error)).replace(self.uri, conceal(self.uri))[:400]
        is_broken = type(error) is sqlite3.DatabaseError or any(words in str(error) for words in _HOPELESS)
        if isinstance(error, ImportError):
            self._end(f"{self.error}: install the database's driver")
        if isinstance(error, InputError) or is_broken:
            self._end(self.error)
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
        sys.stdin.read()
        self.closed = time.monotonic()
        self.closing.set()
        while time.monotonic() - max(self.progressed, self.closed) < self.wait_seconds:
            time.sleep(POLL_SECONDS)
        self._end(self.error)

    def _end(self, error: str | None) -> NoReturn:
        found = (self.study.store.experiment_id, self.study.main_run) if self.study else ()
        try:
            print(json.dumps(Delivery(error, *found)), flush=True)
        finally:
            os._exit(0)  # MLflow's modules take half a second to unload


def main() -> None:
    if sys.argv[1:]:  # the store is known to need it, so begin while the command is still planning
        importlib.import_module("runner.tracking.client")
    if orders := sys.stdin.readline():
        Daemon(**json.loads(orders)).run()
