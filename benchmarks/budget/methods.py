"""The product's method and its peers, each spending a budget in a replay."""

import itertools
import math
from collections.abc import Callable, Iterator
from fractions import Fraction

import numpy as np
from runner.tasks.budget.final import Final
from runner.tasks.budget.search import Recipe, Search, Setting

from benchmarks.budget.worlds import LENGTHS, Choice, Replay
from runner.statistics.samples import Sample
from runner.statistics.verdict import Verdict

SHORT, MIDDLE, FULL = LENGTHS


class Ours:
    """Drives the product's own `Search`, as `runner.tasks.budget.spending` does with a study."""

    def __init__(
        self, replay: Replay, candidates: int | None = None, short: Fraction = SHORT, margin: float | None = None
    ) -> None:
        self.replay, self.gains = replay, {}
        rungs = range(-replay.start, replay.rates - replay.start)
        settings = [Setting(str(number), rungs, short) for number in range(candidates or replay.candidates)]
        self.search = Search(settings, Final(margin))

    def verdicts(self, budget: int, most_at_once: int | None = None) -> Iterator[Verdict | None]:
        """Spend up to `budget` in all, and give what a user would read after each batch and at the end."""
        search = self.search
        while batch := search.next_batch(budget - self.replay.spent, most_at_once=most_at_once):
            losses = {}
            for training in batch:
                choice = self._choice(training.recipe)
                losses[training], test = self.replay.train(choice, search.cost(training), training.replicate)
                if training.purpose == "testing":
                    self.gains.setdefault(str(choice.candidate), []).append(-test if test < math.inf else math.nan)
            search.tell(losses)
            if batch[0].purpose == "testing":
                search.final.tell([Sample(name, np.array(gains)) for name, gains in self.gains.items()])
            yield search.final.verdict
        search.final.close(math.floor(budget - self.replay.spent))
        yield search.final.verdict

    def spend(self, budget: int) -> Choice:
        *_, verdict = self.verdicts(budget)
        return self.choice_of(verdict.leader if verdict else next(iter(self.search.ranking())))

    def choice_of(self, name: str) -> Choice:
        return self._choice((self.search.ranking() | self.search.finalists)[name])

    def _choice(self, recipe: Recipe) -> Choice:
        return Choice(recipe.setting, self.replay.start + recipe.rung)


def ours(replay: Replay, budget: int) -> Choice:
    return Ours(replay).spend(budget)


def _shuffled(replay: Replay) -> list[Choice]:
    choices = list(itertools.starmap(Choice, np.ndindex(replay.candidates, replay.rates)))
    return [choices[place] for place in replay.random.permutation(len(choices))]


def _ranked(replay: Replay, choices: list[Choice], length: Fraction, seeds: int = 1) -> list[Choice]:
    return sorted(choices, key=lambda choice: sum(replay.train(choice, length, seed)[0] for seed in range(seeds)))


def random_search(length: Fraction) -> Callable[[Replay, int], Choice]:
    """No choice is drawn twice. A budget that holds all of them gives each more seeds."""

    def search(replay: Replay, budget: int) -> Choice:
        choices = _shuffled(replay)[: int(budget / length)]
        return _ranked(replay, choices, length, int(budget / length) // len(choices))[0]

    return search


def successive_halving(replay: Replay, budget: int) -> Choice:
    """A third of the budget at each length, and the best third go on (Jamieson and Talwalkar 2016)."""
    choices = _shuffled(replay)
    for length in LENGTHS:
        runs = int(Fraction(budget, 3) / length)
        count = min(runs, len(choices) if length == SHORT else math.ceil(len(choices) / 3))
        choices = _ranked(replay, choices[:count], length, runs // count)
    return choices[0]


def tpe(lengths: tuple[Fraction, ...]) -> Callable[[Replay, int], Choice]:
    """Optuna's sampler as it comes. With several lengths, its halving pruner judges complete runs of each.

    A run that it asks for again costs nothing, and it ends after so many that it has plainly settled.
    """

    def search(replay: Replay, budget: int) -> Choice:
        import optuna

        optuna.logging.set_verbosity(optuna.logging.ERROR)
        sampler = optuna.samplers.TPESampler(seed=int(replay.random.integers(2**31)))
        study = optuna.create_study(sampler=sampler, pruner=optuna.pruners.SuccessiveHalvingPruner(1, 3))
        losses = {}
        while replay.spent + lengths[0] <= budget and len(study.get_trials(deepcopy=False)) < 4 * budget:
            trial = study.ask()
            candidate = trial.suggest_categorical("candidate", range(replay.candidates))
            choice = Choice(candidate, trial.suggest_int("rate", 0, replay.rates - 1))
            for length in lengths:
                if (length, choice) not in losses:
                    if replay.spent + length > budget:
                        return _best_of_the_longest(losses)
                    losses[length, choice] = min(replay.train(choice, length)[0], 1e9)
                trial.report(losses[length, choice], int(length / SHORT))
                if length < FULL and trial.should_prune():
                    study.tell(trial, state=optuna.trial.TrialState.PRUNED)
                    break
            else:
                study.tell(trial, losses[lengths[-1], choice])
        return _best_of_the_longest(losses)

    return search


def _best_of_the_longest(losses: dict[tuple[Fraction, Choice], float]) -> Choice:
    return min(losses, key=lambda run: (-run[0], losses[run]))[1]


PEERS = {
    "random search": random_search(FULL),
    "random search, short runs": random_search(MIDDLE),
    "TPE": tpe((FULL,)),
    "TPE, short runs": tpe(LENGTHS),
    "successive halving": successive_halving,
}
