"""The writer process. It reads one line of orders, then mirrors the run folders until its input closes.

The input closes when the command ends, however it ends, so this process never outlives it for long.
Its last act is to print a `Delivery` as JSON.
"""

import gc
import json
import os
import sys
import threading
import time
from pathlib import Path
from typing import NoReturn

from filelock import FileLock
from mlflow.exceptions import MlflowException

from runner.records.folder import Folder
from runner.records.summary import Summary
from runner.settings import InputError
from runner.tracking.address import conceal
from runner.tracking.mirror import Mirror
from runner.tracking.store import Store
from runner.tracking.writer import LOCK

POLL_SECONDS = 0.05
RETRY_SECONDS = 1.0
MOST_RUNS = 32  # updated together


class Daemon:
    def __init__(self, root: str, sweep: str, uri: str, experiment: str, wait_seconds: float) -> None:
        self.root, self.sweep, self.uri, self.experiment = Path(root), sweep, uri, experiment
        self.wait_seconds = wait_seconds
        self.store: Store | None = None
        self.mirrors: dict[str, Mirror] = {}
        self.closing = threading.Event()
        self.progressed = time.monotonic()
        self.error = "the store did not answer"

    def run(self) -> NoReturn:
        if self._is_deleted:  # the lock would make the folder anew
            self._end(None)
        with FileLock(self.root / LOCK):  # a killed command's writer may still be finishing
            self._follow()

    def _follow(self) -> NoReturn:
        threading.Thread(target=self._watch, daemon=True).start()
        while True:
            closing = self.closing.is_set()
            try:
                if self.store is None:
                    self.store = Store(self.uri, self.experiment)
                    gc.freeze()  # the process starts with the collector off
                    gc.enable()
                if self._is_deleted:
                    for mirror in self.mirrors.values():
                        mirror.abandon()
                    self._end(None)
                busy = self._update(self.store, closing)
                if closing and not busy:
                    self._attach(self.store)
                    self._end(None)
            except Exception as error:
                self.error = (str(error).strip().split("\n")[0] or repr(error)).replace(self.uri, conceal(self.uri))[
                    :300
                ]
                if _is_final(error):
                    self._end(self.error)
                time.sleep(RETRY_SECONDS)
            else:
                self.closing.wait(0 if busy else POLL_SECONDS * (1 + len(self.mirrors) / 200))

    @property
    def _is_deleted(self) -> bool:
        return not (self.root / "plan.json").exists()

    def _update(self, store: Store, closing: bool) -> bool:
        """Send one batch for the runs that are due, and say whether any was."""
        names = {".", *(entry.name for entry in os.scandir(self.root) if entry.name.isdecimal())}
        for name in sorted(names - self.mirrors.keys(), key=_number):
            folder = Folder(self.root / name)
            if about := folder.about():
                trial, provenance = about
                tags = {"sweep": self.sweep, "trial": f"{self.sweep}-{_number(name)}", "folder": str(folder.path)}
                self.mirrors[name] = Mirror(store, folder, trial, tags | provenance | trial["tags"])
        sending, room = {}, store.batch_points
        for mirror in self.mirrors.values():
            if room > 0 and not mirror.is_closed and (closing or mirror.is_due):
                sending[mirror] = batch = mirror.next_batch(store.batch_points, closing=closing)
                room -= max(len(batch.points), store.batch_points // MOST_RUNS)
        store.log([batch for mirror, batch in sending.items() if not mirror.is_closed])
        for mirror, batch in sending.items():
            mirror.confirm(batch)
            self.progressed = time.monotonic()
        return bool(sending)

    def _attach(self, store: Store) -> None:
        """Upload the plots and reports that the command made after training."""
        summary = Summary.load(self.root)
        if summary is None or summary.run not in self.mirrors:
            return
        run_id = self.mirrors[summary.run].run_id
        if store.client.get_run(run_id).info.lifecycle_stage == "active":
            store.client.set_tag(run_id, "report", "true")
            for name in summary.attached:
                store.client.log_artifact(run_id, str(self.root / name))

    def _watch(self) -> None:
        """Give up on a store that stays out of reach once training is over, even in the middle of a call."""
        sys.stdin.read()
        self.progressed = time.monotonic()
        self.closing.set()
        while time.monotonic() - self.progressed < self.wait_seconds:
            time.sleep(POLL_SECONDS)
        self._end(self.error)

    def _end(self, error: str | None) -> NoReturn:
        delivery = {"error": error, "experiment_id": self.store and self.store.experiment_id}
        try:
            print(json.dumps(delivery), flush=True)
        finally:
            os._exit(0)  # MLflow's modules take half a second to unload


def _number(name: str) -> int:
    return 0 if name == "." else int(name)


def _is_final(error: Exception) -> bool:
    """Whether trying again cannot help: a refused login or an unknown kind of store, unlike a lock or an outage."""
    if isinstance(error, MlflowException):
        return error.error_code in ("INVALID_PARAMETER_VALUE", "UNAUTHENTICATED", "PERMISSION_DENIED")
    return isinstance(error, InputError | ImportError)


def main() -> None:
    if orders := sys.stdin.readline():
        Daemon(**json.loads(orders)).run()
