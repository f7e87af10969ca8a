"""Whole processes, from the command to the last stored point, each on a store that exists and is nearly empty."""

import contextlib
import shutil
import sqlite3
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import psutil

import runner
from benchmarks.measure import at_least, at_most, report
from runner.tracking.address import mlflow_environment

STEPS = 4000
RATES = "0.005,0.01,0.015,0.02,0.03,0.05,0.07,0.1"
OURS = ["-m", "runner", "schedule=triangular2", "optimizer.momentum=0.9"]
LARGE_COMPARISON = [
    *("-m", "runner", "task=compare", "task.seeds=40"),
    *("task.schedules=[constant,linear,cosine,triangular2,one_cycle]", "task.optimizers=[sgd,adamw]"),
]
PEER = [str(Path(__file__).parent / "peer" / "train.py")]


class Cost(NamedTuple):
    seconds: float
    peak_bytes: int  # resident, over all processes


class Bench:
    def __init__(self, folder: Path, source: Path = Path(runner.__file__).parents[1]) -> None:
        self.folder = folder
        self.source = source  # of the release to measure
        self.database = folder / "outputs" / "mlflow.db"
        self.execute([*OURS, "train.steps=1"])  # makes the store, and compiles the kernels
        self.pristine = shutil.copy(self.database, folder / "pristine.db")

    def cost(self, arguments: list[str], trials: int, steps: int = STEPS, *, watch_memory: bool = False) -> Cost:
        shutil.rmtree(self.folder / "outputs")
        self.database.parent.mkdir()
        shutil.copy(self.pristine, self.database)
        cost = self.execute(arguments, watch_memory=watch_memory)
        with contextlib.closing(sqlite3.connect(self.database)) as store:
            (points,) = store.execute("SELECT count(*) - 2 FROM metrics WHERE key IN ('lr', 'train/loss')").fetchone()
        if points != 2 * trials * steps:
            raise RuntimeError(f"{arguments} stored {points:,} points, not {2 * trials * steps:,}")
        return cost

    def sweep(self, seeds: int, steps: int = STEPS, rates: str = RATES, *, watch_memory: bool = False) -> Cost:
        arguments = [*OURS, "-m", f"train.steps={steps}", f"optimizer.lr={rates}", f"seed=range({seeds})"]
        cost = self.cost(arguments, seeds * len(rates.split(",")), steps, watch_memory=watch_memory)
        if not list(self.folder.glob("outputs/*/*/report.html")):
            raise RuntimeError("the sweep wrote no report")
        return cost

    def large_table(self) -> Cost:
        """Four schedules at 40 replicates, on 200,000 rows of 50 numbers. Longer trials would take no more memory."""
        random = np.random.default_rng(0)
        table = pd.DataFrame(random.standard_normal((200_000, 50))).add_prefix("c")
        table["label"] = (table[["c0", "c1", "c2"]] + random.standard_normal((len(table), 3))).idxmax(axis=1)
        table.to_parquet(self.folder / "table.parquet")
        task = "task=compare", "task.schedules=[constant,linear,triangular2,one_cycle]", "task.seeds=40"
        others = "train.steps=200", "executor.workers=2", "data.path=table.parquet", "data.target=label"
        return self.cost(["-m", "runner", *task, *others], 161, 200, watch_memory=True)

    def execute(self, arguments: list[str], *, watch_memory: bool = False) -> Cost:
        environment = mlflow_environment() | {"MLFLOW_TRACKING_URI": f"sqlite:///{self.database}"}
        environment["PYTHONPATH"] = str(self.source)
        start, peak = time.perf_counter(), 0
        with (log := self.folder / "log").open("w") as output:
            command = [sys.executable, *arguments]
            process = subprocess.Popen(command, cwd=self.folder, env=environment, stdout=output, stderr=output)
            while watch_memory and process.poll() is None:
                with contextlib.suppress(psutil.Error):
                    parent = psutil.Process(process.pid)
                    peak = max(peak, sum(p.memory_info().rss for p in [parent, *parent.children(recursive=True)]))
                time.sleep(0.25)
            if process.wait():
                raise RuntimeError(log.read_text())
        return Cost(time.perf_counter() - start, peak)


@contextlib.contextmanager
def _bench() -> Iterator[Bench]:
    with tempfile.TemporaryDirectory() as folder:
        yield Bench(Path(folder))


def run() -> Iterator[bool]:
    with _bench() as bench:
        rounds = [
            [bench.cost(command, 1).seconds for command in ([*OURS, f"train.steps={STEPS}"], PEER)] for _ in range(3)
        ]
    own, peer = map(statistics.median, zip(*rounds, strict=True))
    print(f"run, s: {own:.1f}; Hydra + PyTorch + buffered MLflow {peer:.1f}")
    yield at_least("as fast", peer / own, 4, aim=8)


def sweep() -> Iterator[bool]:
    with _bench() as bench:
        own = statistics.median(bench.sweep(seeds=8).seconds for _ in range(3))
        peer = bench.cost([*PEER, "-m", "hydra/launcher=joblib", f"lr={RATES}", "seed=range(8)"], 64).seconds
    print(f"sweep, s: {own:.1f}; Hydra + joblib + PyTorch + buffered MLflow {peer:.1f}")
    yield at_least("as fast", peer / own, 14, aim=20)


def comparison() -> Iterator[bool]:
    """Ten candidates at 40 replicates, which is 2,800 trials."""
    with _bench() as bench:
        cost = bench.cost(LARGE_COMPARISON, 401, 1110, watch_memory=True)
        size = sum(path.stat().st_size for path in (bench.folder / "outputs").rglob("*")) / 1e6
    print(f"comparison of 2,800 trials, s: {cost.seconds:.1f}; {size:.0f} MB on disk, with MLflow's")
    memory = cost.peak_bytes / 1e9
    yield report("  memory, over all processes", f"{memory:.2f} GB", "required ≤ 2 GB", memory <= 2)


def memory() -> Iterator[bool]:
    with _bench() as bench:
        size = bench.large_table().peak_bytes / 1e9
    yield report("comparison on a large table, memory", f"{size:.2f} GB", "required ≤ 1.3 GB", size <= 1.3)


def scaling() -> Iterator[bool]:
    rates = f"{RATES},0.12,0.15"
    with _bench() as bench:
        hundred, thousand = (bench.sweep(seeds, rates=rates, watch_memory=True) for seeds in (10, 100))
        short, long = (bench.sweep(8, steps).seconds for steps in (STEPS, 10 * STEPS))
    print(f"scaling, s: 100 trials {hundred.seconds:.1f}, 1,000 trials {thousand.seconds:.1f}; ", end="")
    print(f"64 trials of 4,000 steps {short:.1f}, of 40,000 steps {long:.1f}")
    yield at_most("ten times the trials", thousand.seconds / hundred.seconds, 11)
    yield at_most("ten times the steps", long / short, 11)
    size = thousand.peak_bytes / 1e9
    yield report("  memory of 1,000 trials, over all processes", f"{size:.2f} GB", "required < 2 GB", size < 2)
