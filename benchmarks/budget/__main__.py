"""How well a budget is spent, in replays of stored grids of real trainings. Exits 1 if a target is missed.

`make bench-budget` runs it, with the Python that has the current Optuna. Change the method by the grids of
--development alone, or the figures of the fresh ones no longer count.
"""

import argparse
import statistics
import subprocess
import sys
import tempfile
import timeit
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.budget.catalog import GRIDS
from benchmarks.budget.ours import Ours
from benchmarks.budget.peers import cached
from benchmarks.budget.worlds import replay_of
from benchmarks.measure import at_most, report
from runner.methods.budget import Budgeted
from runner.methods.history import RATE, History, Order, Range, Setting, Training

RELEASE = "b48c311"
SEARCHERS = ["TPE", "GPSampler", "halving", "random"]


def of_peer(peer: str, worlds: Sequence[str], budget: int) -> dict[str, list[float]]:
    count = options.gp_replays if peer == "GPSampler" else options.replays
    python = options.optuna if peer in ("TPE", "GPSampler") else sys.executable
    budgets = ["12", "25"] if python == options.optuna else [str(budget)]  # one study serves both
    command = [python, "-m", "benchmarks.budget.peers", peer, *worlds, "--budgets", *budgets]
    with tempfile.TemporaryDirectory() as checkout:
        if peer == "released":
            archive = subprocess.check_output(["git", "archive", RELEASE, "runner"])
            subprocess.run(["tar", "-x", "-C", checkout], input=archive, check=True)
        subprocess.run(
            [*command, f"--replays={count}", f"--cache={options.cache}", f"--released={checkout}"], check=True
        )
    return {world: cached(options.cache, peer, world, budget) for world in worlds}


def regrets(worlds: Sequence[str], budget: int, peers: Sequence[str]) -> tuple[pd.Series, list[bool]]:
    """Prints each method's regret in each world. Gives their means, and whether our intervals held in each replay."""
    advised, found, held = {world: [] for world in worlds}, {world: [] for world in worlds}, []
    for world in worlds:
        for number in range(options.replays):
            method = Ours(replay := replay_of(world, number))
            advised[world].append(replay.regret(method.spend(budget)))
            found[world].append(replay.regret(method.found))
            held.append(method.intervals_hold())
            if replay.spent > budget + 1e-9:
                raise RuntimeError(f"it spent {replay.spent} of {budget}")
    results = {"runner": advised} | ({"runner's leader": found} if found != advised else {})
    results |= {peer: of_peer(peer, worlds, budget) for peer in peers}

    means = pd.DataFrame({name: {world: np.mean(each[world]) for world in worlds} for name, each in results.items()})
    errors = pd.DataFrame(
        {name: {world: pd.Series(each[world]).sem() for world in worlds} for name, each in results.items()}
    )
    means.loc["mean"], errors.loc["mean"] = means.mean(), (errors**2).sum() ** 0.5 / len(worlds)
    table = means.map("{:.2f}".format) + errors.map(" ± {:.2f}".format)
    table.loc["replays of each"] = [str(len(each[worlds[0]])) for each in results.values()]
    print(f"\nRegret in percent, with {budget} trainings\n{table.to_string()}", flush=True)
    return means.loc["mean"], [each for each in held if each is not None]


def coverage(held: Sequence[bool]) -> bool:
    share = float(np.mean(held))
    return report(f"  the intervals hold, in {len(held)} replays", f"{share:.1%}", "required ≥ 93%", share >= 0.93)


def grids(kind: str) -> list[str]:
    return [name for name in GRIDS if name.startswith(f"{options.prefix}{kind}/")]


def candidates() -> Iterator[bool]:
    mean, held = regrets(grids("candidates"), 25, ["released", *SEARCHERS])
    yield at_most("against TPE's", mean["runner"] / mean["TPE"], 0.65, aim=0.5)
    yield at_most("against the best peer's", mean["runner"] / mean[SEARCHERS].min(), 1, aim=0.7)
    yield coverage(held)


def slow_starters() -> Iterator[bool]:
    mean, _ = regrets([f"{name}:slow" for name in grids("candidates")], 25, ["released", "halving", "random"])
    yield at_most(f"against that of {RELEASE}", mean["runner"] / mean["released"], 1, aim=0.7)


def twelve() -> Iterator[bool]:
    mean, _ = regrets(grids("candidates"), 12, ["released", *SEARCHERS])
    yield at_most("against TPE's", mean["runner"] / mean["TPE"], 0.7, aim=0.5)


def ranges() -> Iterator[bool]:
    mean, held = regrets(grids("ranges"), 25, SEARCHERS)
    yield at_most("against the best peer's", mean["runner"] / mean[SEARCHERS].min(), 1, aim=0.5)
    yield coverage(held)


def smooth() -> Iterator[bool]:
    mean, held = regrets([f"{options.prefix}smooth"], 25, SEARCHERS)
    yield at_most("against TPE's", mean["runner"] / mean["TPE"], 0.5, aim=0.25)
    yield coverage(held)


def today_is_best() -> Iterator[bool]:
    errors = []
    for world in [*grids("ranges"), f"{options.prefix}smooth"]:
        for number in range(options.replays):
            replay = replay_of(world, number)
            replay.start = list(replay.world.best.places)
            method = Ours(replay)
            errors.append(any(method.beats_today for _ in method.verdicts(25)))
    share = float(np.mean(errors))
    yield report(f'\n"Better than today" in {len(errors)} replays', f"{share:.1%}", "required ≤ 5%", share <= 0.05)


def choosing() -> Iterator[bool]:
    """The time to choose a trial after 100 full runs and 120 short ones, of eight settings and the rate."""
    random = np.random.default_rng(0)
    ranges = {key: Range(0.001, 1, 0.03) for key in (RATE, *"abcdefgh")}
    history = History([Setting("tuned", ranges, short=1 / 9), Setting("today")], "today")
    for share in [1 / 9] * 120 + [1.0] * 100:
        powers = random.uniform(-3, 0, len(ranges))
        order = Order("tuning", 0, dict(zip(ranges, 10**powers, strict=True)), share=share)
        history.trainings.append(Training(order, "completed", 1 + powers.var() + random.normal(0, 0.01)))
    seconds = statistics.median(timeit.repeat(lambda: Budgeted(1000).next(history, 100, 1), number=1))
    yield report("\nChoosing a trial after 100 trainings", f"{seconds:.2f} s", "required ≤ 1 s", seconds <= 1)


PARTS = {part.__name__: part for part in (candidates, slow_starters, twelve, ranges, smooth, today_is_best, choosing)}

parser = argparse.ArgumentParser("python -m benchmarks.budget", description=__doc__)
parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS))
parser.add_argument("--development", dest="prefix", action="store_const", const="", default="fresh_")
parser.add_argument("--optuna", required=True, metavar="PYTHON")
parser.add_argument("--replays", type=int, default=100, help="of each world")
parser.add_argument("--gp-replays", type=int, default=20, help="GPSampler takes most of the time")
parser.add_argument("--cache", type=Path, default=Path("outputs/peers"), help="where the peers' replays are kept")
options = parser.parse_args()
results = [met for part in options.only for met in PARTS[part]()]
sys.exit(0 if all(results) else 1)
