"""The points a second that each kind of store takes, on loopback: `python -m benchmarks.stores`."""

import contextlib
import statistics
import tempfile
import time
from pathlib import Path

import numpy as np

from runner.records.points import POINT
from runner.tracking.store import Store, Update
from tests.servers import INITDB, Server, postgresql


def points_a_second(store: Store, count: int) -> float:
    """The median of three runs of two metrics, sent in the writer's own batches."""
    points, rates = np.zeros(count, POINT), []
    points["step"], points["metric"] = np.divmod(np.arange(count), 2)
    points["value"], points["time"] = np.random.default_rng(0).random(count), time.time_ns() // 10**6
    for _ in range(3):
        update = Update(run_id="", name="speed", began=0, names=["lr", "train/loss"])
        began = time.perf_counter()
        for first in range(0, count, store.batch_points):
            update.points = points[first : first + store.batch_points]
            store.write([update], record=lambda run_id: None)
        rates.append(count / (time.perf_counter() - began))
        if update.refusal is not None:
            raise RuntimeError(f"the store refused the points: {update.refusal}")
    return statistics.median(rates)


def measure(name: str, uri: str) -> None:
    from runner.tracking.client import Client
    from runner.tracking.tables import Tables

    print(f"{name + ', by calls':<40}{points_a_second(Client(uri, 'speed'), 20_000):>10,.0f}", flush=True)
    if tables := Tables.open(uri, "speed"):
        print(f"{name + ', into its tables':<40}{points_a_second(tables, 300_000):>10,.0f}", flush=True)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        measure("SQLite", f"sqlite:///{folder}/speed.db")
        if INITDB is None:
            raise SystemExit("The other stores need PostgreSQL: apt-get install postgresql")
        with postgresql() as new_database:
            measure("PostgreSQL", new_database("direct"))
            with Server(Path(folder), new_database("served")) as server:
                measure("An MLflow server on PostgreSQL", server.uri)


if __name__ == "__main__":
    main()
