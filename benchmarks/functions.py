"""What runner adds to a user's function: for each trial, and for each logged value."""

import tempfile
import time
from collections.abc import Iterator

import runner
from benchmarks.measure import report

TRIALS, VALUES = 200, 1_000_000


def idle(trial) -> dict:
    return {"val/loss": trial.schedule(0) + trial.data.train.x[0, 0], "test/loss": trial.data.test.y}


def chatty(trial) -> dict:
    for step in range(trial.config["model"]["settings"]["values"]):
        trial.log(step, {"train/loss": 0.5})
    return idle(trial)


def _sweep(function, seeds: int, *overrides: str) -> float:
    with tempfile.TemporaryDirectory() as folder:
        start = time.perf_counter()
        settings = {"executor": {"workers": 1}, "tracking": "none", "folder": folder}
        runner.sweep(*overrides, model=function, seed=range(seeds), **settings)
        return time.perf_counter() - start


def run() -> Iterator[bool]:
    """Whole sweeps on one worker, less the same sweep with few trials or no values."""
    _sweep(idle, 2)
    each = (_sweep(idle, 2 + TRIALS) - _sweep(idle, 2)) / TRIALS * 1e3
    many, none = (_sweep(chatty, 2, f"model.settings.values={count}") for count in (VALUES // 2, 0))
    print("a user's function")
    yield report("  overhead for each trial", f"{each:.1f} ms", "required ≤ 50 ms", each <= 50)
    each = (many - none) / VALUES * 1e6
    yield report("  for each logged value, the report's plot included", f"{each:.2f} µs", "required ≤ 5 µs", each <= 5)
