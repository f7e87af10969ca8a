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
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import psutil

import runner
from benchmarks.measure import at_least, at_most, report, seconds
from runner.machine import usable_cores
from runner.tracking.address import mlflow_environment
from runner.training.executors import Local
from runner.training.run import Run
from runner.training.stacked.cohort import Cohort
from runner.training.trial import Trial

STEPS = 4000
RATES = "0.005,0.01,0.015,0.02,0.03,0.05,0.07,0.1"
OURS = ["-m", "runner", "schedule=triangular2", "optimizer.momentum=0.9"]
SCHEDULES = "[constant,linear,cosine,triangular2,one_cycle]"
PEER = [str(Path(__file__).parent / "peer" / "train.py")]


class Cost(NamedTuple):
    seconds: float
    peak_bytes: int  # resident, over all processes


class Bench:
    def __init__(self, folder: Path, source: Path = Path(runner.__file__).parents[1]) -> None:
        self.folder = folder
        self.source = source  # of the release to measure
        self.database = folder / "outputs" / "mlflow.db"
        self._execute([*OURS, "train.steps=1"], watch_memory=False)  # makes the store, and compiles the kernels
        self.pristine = shutil.copy(self.database, folder / "pristine.db")

    def cost(self, arguments: list[str], trials: int, steps: int = STEPS, *, watch_memory: bool = False) -> Cost:
        shutil.rmtree(self.folder / "outputs")
        self.database.parent.mkdir()
        shutil.copy(self.pristine, self.database)
        cost = self._execute(arguments, watch_memory=watch_memory)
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

    def _execute(self, arguments: list[str], *, watch_memory: bool) -> Cost:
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
    """Ten candidates at 40 replicates, against the same trials' steps and evaluations alone, on as many cores."""
    arguments = ["-m", "runner", "task=compare", f"task.schedules={SCHEDULES}", "task.optimizers=[sgd,adamw]"]
    with _bench() as bench:
        cost = bench.cost([*arguments, "task.seeds=40"], 401, 1110, watch_memory=True)
        size = sum(path.stat().st_size for path in (bench.folder / "outputs").rglob("*")) / 1e6
        (root,) = bench.folder.glob("outputs/*/*/plan.json")
        candidates = runner.results(root.parent).comparison.candidates
    tried = [replace(t.trial, trusted=True) for candidate in candidates for t in candidate.tried]
    trials = [trial.replicated(number) for number in range(40) for trial in tried]
    cohorts = [[run.trial for run in runs] for runs in Local().cohorts([Run(trial, None) for trial in trials])]
    with ProcessPoolExecutor(usable_cores()) as pool:
        list(pool.map(_bare, [cohorts[0][:1]] * usable_cores()))
        (bare,) = seconds(lambda: list(pool.map(_bare, cohorts)), repeats=1)
    print(f"comparison of {len(trials):,} trials, s: {cost.seconds:.1f}; bare training {bare:.1f}")
    yield at_most("of its bare training", cost.seconds / bare, 1.6, aim=1.3)
    yield report("  disk, with MLflow's", f"{size:.0f} MB", "required ≤ 250 MB", size <= 250)
    memory = cost.peak_bytes / 1e9
    yield report("  memory, over all processes", f"{memory:.2f} GB", "required ≤ 2 GB", memory <= 2)


def memory() -> Iterator[bool]:
    """Four schedules at 40 replicates, on 200,000 rows of 50 numbers. Longer trials would take no more memory."""
    schedules = "task.schedules=[constant,linear,triangular2,one_cycle]"
    arguments = ["-m", "runner", "task=compare", schedules, "task.seeds=40", "train.steps=200", "executor.workers=2"]
    with _bench() as bench:
        random = np.random.default_rng(0)
        table = pd.DataFrame(random.standard_normal((200_000, 50))).add_prefix("c")
        table["label"] = (table[["c0", "c1", "c2"]] + random.standard_normal((len(table), 3))).idxmax(axis=1)
        table.to_parquet(bench.folder / "table.parquet")
        cost = bench.cost([*arguments, "data.path=table.parquet", "data.target=label"], 161, 200, watch_memory=True)
    size = cost.peak_bytes / 1e9
    what = f"comparison on a large table, memory (aim 1 GB: {'met' if size <= 1 else 'missed'})"
    yield report(what, f"{size:.2f} GB", "required ≤ 1.3 GB", size <= 1.3)


def _bare(trials: list[Trial]) -> None:
    with trials[0].backend.active(), np.errstate(all="ignore"):
        cohort = Cohort(trials)
        while cohort.step < cohort.trial.horizon.total_steps:
            cohort.advance(cohort.trial.eval_every)
            cohort.evaluate()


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
