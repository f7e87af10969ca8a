"""The peers, which spend the whole budget on searching. Each runs in the Python that has it, and its replays are kept.

python -m benchmarks.budget.peers PEER WORLD... --budgets 12 25 --replays N --cache FOLDER [--released CHECKOUT]
"""

import argparse
import functools
import json
import math
import sys
import warnings
from collections.abc import Callable, Sequence
from fractions import Fraction
from pathlib import Path

import numpy as np

from benchmarks.budget.worlds import DOUBLINGS, LENGTHS, Choice, GridWorld, Replay, replay_of

Peer = Callable[[Callable[[], Replay], Sequence[int]], list[Choice]]  # a choice for each budget


def _for_each_budget(search: Callable[[Replay, int], Choice]) -> Peer:
    return lambda new_replay, budgets: [search(new_replay(), budget) for budget in budgets]


def _drawn(replay: Replay, count: int) -> list[Choice]:
    """On a grid, no training is drawn twice."""
    world, random = replay.world, replay.random
    if not isinstance(world, GridWorld):
        return [Choice(0, random.random(len(world.sizes))) for _ in range(count)]
    cells = random.permutation(list(np.ndindex(world.truths.shape)))[:count]
    return [Choice(cell[0], cell[1:] / (np.array(world.sizes) - 1)) for cell in cells]


def _ranked(replay: Replay, choices: list[Choice], length: float, seeds: int = 1) -> list[Choice]:
    return sorted(choices, key=lambda choice: sum(replay.train(choice, length, seed)[0] for seed in range(seeds)))


def random_search(replay: Replay, budget: int) -> Choice:
    choices = _drawn(replay, budget)
    return _ranked(replay, choices, 1.0, budget // len(choices))[0]


def successive_halving(replay: Replay, budget: int) -> Choice:
    """A third of the budget at each length, and the best third go on (Jamieson and Talwalkar 2016)."""
    choices = _drawn(replay, 3 * budget)
    for length in LENGTHS:
        runs = round(1 / length) * budget // 3
        count = min(runs, len(choices) if length == LENGTHS[0] else math.ceil(len(choices) / 3))
        choices = _ranked(replay, choices[:count], length, runs // count)
    return choices[0]


def with_optuna(sampler: str, new_replay: Callable[[], Replay], budgets: Sequence[int]) -> list[Choice]:
    """The sampler as it comes, on full runs of one seed. It does not know its budget, so one study serves all.

    It is told log losses, and for a divergence the worst so far. On a grid it chooses among the real trainings, and one
    that it asks for again is free, until it has asked for twice its budget.
    """
    import optuna

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    warnings.simplefilter("ignore")
    replay = new_replay()
    world, tried = replay.world, {}
    parts = zip(*(name.split("+") for name in world.candidates), strict=True)
    groups = {key: sorted(set(names)) for key, names in zip(("schedule", "optimizer"), parts, strict=True)}
    study = optuna.create_study(sampler=getattr(optuna.samplers, sampler)(seed=int(replay.random.integers(2**31))))
    while len(tried) < max(budgets) and len(study.get_trials(deepcopy=False)) < 2 * max(budgets):
        trial = study.ask()
        name = "+".join(trial.suggest_categorical(key, names) for key, names in groups.items())
        if isinstance(world, GridWorld):
            places = [trial.suggest_int(f"x{axis}", 0, size - 1) / (size - 1) for axis, size in enumerate(world.sizes)]
        else:
            places = [trial.suggest_float(f"x{axis}", 0, 1) for axis in range(len(world.sizes))]
        choice = Choice(world.candidates.index(name), places)
        loss = tried.setdefault(world.cell(choice), (math.log(replay.train(choice)[0]), choice))[0]
        study.tell(trial, min(loss, max((each for each, _ in tried.values() if each < math.inf), default=10)))
    return [min(list(tried.values())[:budget], key=lambda each: each[0])[1] for budget in budgets]


def released(replay: Replay, budget: int) -> Choice:
    """The staged search of commit b48c311 with its defaults, test included, imported from a checkout."""
    from runner.tasks.budget.final import Final
    from runner.tasks.budget.search import Search, Setting

    from runner.statistics.samples import Sample

    (start,), gains = replay.start, {}
    rungs = range(math.ceil(-start * DOUBLINGS), math.floor((1 - start) * DOUBLINGS) + 1)
    search = Search([Setting(name, rungs, Fraction(1, 9)) for name in replay.world.candidates], Final())

    def choice(recipe) -> Choice:
        return Choice(recipe.setting, [start + recipe.rung / DOUBLINGS])

    while batch := search.next_batch(budget - sum(search.spent.values())):
        losses = {}
        for each in batch:
            losses[each], test = replay.train(choice(each.recipe), float(search.cost(each)), each.replicate)
            if each.purpose == "testing":
                gains.setdefault(search.candidate(each.recipe), []).append(-test if test < math.inf else math.nan)
        search.tell(losses)
        if batch[0].purpose == "testing":
            search.final.tell([Sample(name, np.array(own)) for name, own in gains.items()])
    search.final.close(math.floor(budget - sum(search.spent.values())))
    recipes, verdict = search.ranking() | search.finalists, search.final.verdict
    return choice(recipes[verdict.leader if verdict else next(iter(recipes))])


PEERS: dict[str, Peer] = {
    "released": _for_each_budget(released),
    "TPE": functools.partial(with_optuna, "TPESampler"),
    "GPSampler": functools.partial(with_optuna, "GPSampler"),
    "halving": _for_each_budget(successive_halving),
    "random": _for_each_budget(random_search),
}


def cache_file(cache: Path, peer: str, world: str, budget: int) -> Path:
    return cache / f"{peer}-{world.replace('/', '-').replace(':', '-')}-{budget}.json"


def cached(cache: Path, peer: str, world: str, budget: int) -> list[float]:
    """The regrets of the replays so far."""
    path = cache_file(cache, peer, world, budget)
    return json.loads(path.read_text()) if path.exists() else []


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("peer", choices=PEERS)
    parser.add_argument("worlds", nargs="+")
    parser.add_argument("--budgets", nargs="+", type=int, required=True)
    parser.add_argument("--replays", type=int, required=True)
    parser.add_argument("--cache", type=Path, required=True)
    parser.add_argument("--released", type=Path)
    options = parser.parse_args()
    if options.released:
        sys.path.insert(0, str(options.released))
    options.cache.mkdir(parents=True, exist_ok=True)
    for world in options.worlds:
        regrets = {budget: cached(options.cache, options.peer, world, budget) for budget in options.budgets}
        for number in range(min(map(len, regrets.values())), options.replays):
            choices = PEERS[options.peer](functools.partial(replay_of, world, number), options.budgets)
            for budget, choice in zip(options.budgets, choices, strict=True):
                regrets[budget][number : number + 1] = [replay_of(world, number).regret(choice)]
                cache_file(options.cache, options.peer, world, budget).write_text(json.dumps(regrets[budget]))


if __name__ == "__main__":
    main()
