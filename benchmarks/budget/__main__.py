"""How well a budget is spent, in replays of stored grids of real trainings. Exits 1 if a target is missed.

python -m benchmarks.budget [GRID.npz ...] [--budgets 12 25 100] [--only regret intervals equals]
"""

import argparse
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.budget.honesty import has_false_winner, intervals_hold
from benchmarks.budget.methods import PEERS, ours
from benchmarks.budget.worlds import STORED, Replay, ReplayOfEquals, World
from benchmarks.measure import at_most, report

TARGETS_BUDGET = 25
SLOW_RANKS = (3, 4)  # the two middling candidates of eight take turns as the slow starter


def regrets(worlds: dict[str, list[World]], budget: int, options: argparse.Namespace) -> pd.DataFrame:
    """The mean regret in percent, by method and world. Every method meets the same luck."""
    rows = {}
    for method, spend in {"runner": ours, **PEERS}.items():
        count = options.tpe_replays if "TPE" in method else options.replays
        found = {}
        for name, variants in worlds.items():
            replays = [Replay(variants[number % len(variants)], number) for number in range(count)]
            found[name] = np.array([100 * replay.world.regret(spend(replay, budget)) for replay in replays])
            if any(replay.spent > budget for replay in replays):
                raise RuntimeError(f"{method} spent more than {budget}")
        means = np.mean(list(found.values()), axis=0)
        rows[method] = {name: each.mean() for name, each in found.items()}
        rows[method] |= {"mean": means.mean(), "standard error": means.std(ddof=1) / count**0.5}
    return pd.DataFrame(rows).T


def regret(worlds: dict[str, World], budget: int, options: argparse.Namespace) -> Iterator[bool]:
    plain = regrets({name: [world] for name, world in worlds.items()}, budget, options)
    print(f"\nRegret in percent, with {budget} trainings\n{plain.round(2).to_string()}", flush=True)
    slow_worlds = {name: [world.with_slow_starter(rank) for rank in SLOW_RANKS] for name, world in worlds.items()}
    slow = regrets(slow_worlds, budget, options)
    print(f"\nLikewise, where a slow starter wins\n{slow.round(2).to_string()}", flush=True)
    if budget == TARGETS_BUDGET:
        own, peers = plain["mean"]["runner"], plain["mean"].drop("runner")
        yield at_most("regret against the better TPE's", own / peers.filter(like="TPE").min(), 0.5, aim=0.25)
        yield at_most("regret against the best peer's", own / peers.min(), 1, aim=0.5)
        own = slow["mean"]["runner"]
        yield report("  regret where a slow starter wins (aim 1%)", f"{own:.2f}%", "required ≤ 2%", own <= 2)


def intervals(worlds: dict[str, World], budget: int, options: argparse.Namespace) -> Iterator[bool]:
    for candidates in (8, 3):
        replays = [Replay(world, number) for world in worlds.values() for number in range(options.replays)]
        held = [each for replay in replays if (each := intervals_hold(replay, budget, candidates)) is not None]
        if held:  # the least budget tests nothing
            what = f"  intervals hold together: {candidates} candidates, budget {budget}"
            yield report(what, f"{np.mean(held):.1%}", "required ≥ 90%", np.mean(held) >= 0.9)


def equals(worlds: dict[str, World], options: argparse.Namespace) -> Iterator[bool]:
    for candidates in (2, 3, 8):
        numbers = iter(range(options.replays * len(worlds)))
        replays = [ReplayOfEquals(world, next(numbers)) for world in worlds.values() for _ in range(options.replays)]
        share = np.mean([has_false_winner(replay, candidates, budgets=(25, 40, 60, 100, 200)) for replay in replays])
        yield report(f"  a false winner among {candidates} equals", f"{share:.1%}", "required ≤ 5%", share <= 0.05)


def main() -> Iterator[bool]:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("grids", nargs="*", type=Path, default=sorted(STORED.glob("*.npz")))
    parser.add_argument("--budgets", nargs="+", type=int, default=[12, 25, 100])
    parser.add_argument("--only", nargs="+", choices=["regret", "intervals", "equals"])
    parser.add_argument("--replays", type=int, default=300, help="in each world")
    parser.add_argument("--tpe-replays", type=int, default=40, help="TPE takes most of the time")
    options = parser.parse_args()
    worlds = {path.stem: World.load(path) for path in options.grids}
    for name, part in {"regret": regret, "intervals": intervals}.items():
        for budget in options.budgets if name in (options.only or [name]) else []:
            yield from part(worlds, budget, options)
    if "equals" in (options.only or ["equals"]):
        yield from equals(worlds, options)


if __name__ == "__main__":
    sys.exit(0 if all(list(main())) else 1)
