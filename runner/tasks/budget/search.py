"""What to train next, given every score so far and what is left to spend. Costs count in full trainings.

1. Rates: short runs double or halve the rate of each setting until the score gets worse.
2. Screening: every candidate gets one full run, so that one which starts slowly is not lost.
3. Tuning: the best get full runs at neighbouring rates and other settings, and with room to spare on more seeds.
4. Testing: the finalists are trained on fresh seeds, which no choice has seen.

The next batch follows from the scores alone, so a search can go on at any time and with any budget.
"""

import itertools
import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Literal, NamedTuple, TypeAlias

from runner.tasks.budget.final import TRAININGS_PER_PAIR, Final, finalist_count

Purpose: TypeAlias = Literal["rates", "screening", "tuning", "testing"]

FIRST_RATES = 3  # that each setting starts with
LONG_RUN_SHIFT = 0.7  # the rungs by which a full run's best rate is taken to lie below a short run's
TESTING_SHARE = 0.6  # of what screening leaves
LEAST_RACE = 6  # the fewest trainings with which it pays to tune on a further seed
FIRST_FRESH = 5  # the first replicate that tests; those before it tune


@dataclass(frozen=True)
class Setting:
    """A candidate, with one choice of what is tuned beside the rate. Its own rate is rung 0."""

    candidate: str
    rungs: Collection[int]
    short: Fraction = Fraction(1)  # the share of the steps in a short run; 1 if it cannot be shortened


class Recipe(NamedTuple):
    setting: int  # its place among the settings
    rung: int


class Training(NamedTuple):
    purpose: Purpose
    recipe: Recipe
    replicate: int = 0


def kept_for_testing(after_screening: int, candidates: int) -> int:
    """The same number of seeds for each finalist.

    >>> [kept_for_testing(trainings, 8) for trainings in (3, 4, 12, 20)]
    [0, 4, 8, 12]
    """
    if after_screening < TRAININGS_PER_PAIR or candidates < 2:
        return 0
    share = max(TESTING_SHARE * after_screening, TRAININGS_PER_PAIR)
    finalists = finalist_count(math.ceil(share), candidates)
    return finalists * math.ceil(share / finalists)


class Search:
    """Ask it for `next_batch`, and `tell` it the scores; those of fresh seeds go to its `final` too."""

    def __init__(self, settings: Sequence[Setting], final: Final) -> None:
        self.settings, self.final = settings, final
        self.candidates = list(dict.fromkeys(setting.candidate for setting in settings))
        self.spent: dict[Purpose, Fraction] = dict.fromkeys(("rates", "screening", "tuning", "testing"), Fraction(0))
        self.short_losses: list[dict[int, float]] = [{} for _ in settings]  # by rung
        self.full_losses: dict[Recipe, dict[int, float]] = {}  # by replicate
        self.finalists: dict[str, Recipe] = {}
        self._added_late: set[str] = set()

    def cost(self, training: Training) -> Fraction:
        return self.settings[training.recipe.setting].short if training.purpose == "rates" else Fraction(1)

    def candidate(self, recipe: Recipe) -> str:
        return self.settings[recipe.setting].candidate

    def tell(self, losses: Mapping[Training, float]) -> None:
        """Validation scores, signed so that less is better. A run that diverged or failed has an infinite one."""
        for training, loss in losses.items():
            purpose, recipe, replicate = training
            name = self.candidate(recipe)
            self.spent[purpose] += self.cost(training)
            if purpose == "testing":
                self.finalists[name] = recipe
                continue
            if purpose == "rates":
                self.short_losses[recipe.setting][recipe.rung] = loss
            if self.cost(training) == 1:
                self.full_losses.setdefault(recipe, {})[replicate] = loss
            if self.finalists:
                self._added_late.add(name)

    def next_batch(self, left: Fraction, workers: int = 1, most_at_once: int | None = None) -> list[Training]:
        """Trainings that cost at most `left`. There are none once the search is over.

        Idle `workers` are given what would probably come next. A batch passes `most_at_once` only to finish a seed.
        """
        batch = self._find_rates(left, workers) or self._screen(left) or self._tune(left, workers)
        return batch[:most_at_once] or self._test(left, workers, most_at_once or math.inf)

    def ranked_recipes(self) -> list[Recipe]:
        """Those that had a full run, best first. One that went on to a further seed ranks above those that did not."""

        def standing(recipe: Recipe) -> tuple[bool, int, float, int]:
            losses = self.full_losses[recipe].values()
            return math.inf in losses, -len(losses), sum(losses), recipe.rung

        return sorted(self.full_losses, key=standing)

    def ranking(self) -> dict[str, Recipe]:
        """The best recipe of each candidate that had a full run, best first."""
        best: dict[str, Recipe] = {}
        for recipe in self.ranked_recipes():
            best.setdefault(self.candidate(recipe), recipe)
        return best

    def waiting(self) -> list[str]:
        """The candidates that could be tested and have not been, in the order in which they would be."""
        names = [name for name, recipe in self.ranking().items() if math.inf not in self.full_losses[recipe].values()]
        names.sort(key=lambda name: name != self.final.baseline)
        return [name for name in names if name not in self.finalists]

    def best_short(self, setting: int) -> int:
        """The rung of the best short run. If all of them diverged, the lowest."""
        losses = self.short_losses[setting]
        best = min(losses, key=lambda rung: (losses[rung], abs(rung), rung))
        return min(losses) if losses[best] == math.inf else best

    def is_at_edge(self, recipe: Recipe) -> bool:
        """Whether the search for its rate ended, for want of rungs or of budget, while it still improved."""
        tried = {*self.short_losses[recipe.setting]}
        tried |= {other.rung for other in self.full_losses if other.setting == recipe.setting}
        best_short = self.best_short(recipe.setting)
        return best_short in (min(tried), max(tried)) and recipe.rung in (min(tried), max(tried))

    def owed(self) -> list[Training]:
        """What a fair answer still needs: the first rates of every setting, and a full run of every candidate."""
        screening = []
        for name in self._unscreened():
            setting = next(number for number, each in enumerate(self.settings) if each.candidate == name)
            screening.append(Training("screening", Recipe(setting, 0)))
        return [*(Training("rates", recipe) for recipe in self._first_rates()), *screening]

    def _first_rates(self) -> list[Recipe]:
        return [
            Recipe(number, rung)
            for number, setting in enumerate(self.settings)
            for rung in sorted(setting.rungs, key=lambda rung: (abs(rung), rung))[:FIRST_RATES]
            if rung not in self.short_losses[number]
        ]

    def _find_rates(self, left: Fraction, workers: int) -> list[Training]:
        recipes = self._first_rates()
        if not recipes:
            by_loss = sorted(range(len(self.settings)), key=lambda number: min(self.short_losses[number].values()))
            names = self._added_late - self.finalists.keys() if self.finalists else self.candidates
            climbing = [number for number in by_loss if self.settings[number].candidate in names]
            recipes = _fill(list(map(self._climb, climbing)), workers)
        left -= len(self._unscreened())
        batch = []
        for recipe in recipes:
            left -= self.settings[recipe.setting].short
            if left >= 0:
                batch.append(Training("rates", recipe))
        return batch

    def _climb(self, setting: int) -> list[Recipe]:
        """The next two rungs past the best short run, if that lies at an edge."""
        best, rungs = self.best_short(setting), self.settings[setting].rungs
        for step in (-1, 1):
            if best + step in rungs and best + step not in self.short_losses[setting]:
                return [Recipe(setting, rung) for rung in (best + step, best + 2 * step) if rung in rungs]
        return []

    def _unscreened(self) -> list[str]:
        """Without short runs, the search for a rate screens too."""
        screened = set(map(self.candidate, self.full_losses))
        screened |= {setting.candidate for setting in self.settings if setting.short == 1}
        return [name for name in self.candidates if name not in screened]

    def _screen(self, left: Fraction) -> list[Training]:
        recipes = [recipe for name in self._unscreened() for recipe in self._other_settings(name)[:1]]
        return [Training("screening", recipe) for recipe in recipes[: math.floor(left)]]

    def _other_settings(self, name: str) -> list[Recipe]:
        """A candidate's settings that had no full run, the best in short runs first, each at its likeliest rate."""
        tried = {recipe.setting for recipe in self.full_losses}
        numbers = [
            number
            for number, setting in enumerate(self.settings)
            if setting.candidate == name and number not in tried and self.short_losses[number]
        ]
        numbers.sort(key=lambda number: min(self.short_losses[number].values()))
        return [self._by_promise(number, self.settings[number].rungs)[0] for number in numbers]

    def _by_promise(self, setting: int, rungs: Iterable[int]) -> list[Recipe]:
        """Nearest first to where a full run's best rate is expected: below the lowest point of the short runs.

        With rises a and b to the rungs below and above the best, a parabola has that point (a − b) / 2(a + b) above it.
        """
        losses, best = self.short_losses[setting], self.best_short(setting)
        below, above = (losses.get(rung, math.inf) - losses[best] for rung in (best - 1, best + 1))
        offset = (below - above) / (2 * (below + above)) if 0 < below + above < math.inf else 0
        if unfinished := self._climb(setting):  # the budget cut the climb short, and it would have gone on
            offset = unfinished[0].rung - best
        expected = best + offset - LONG_RUN_SHIFT
        return [Recipe(setting, rung) for rung in sorted(rungs, key=lambda rung: abs(rung - expected))]

    def _tune(self, left: Fraction, workers: int) -> list[Training]:
        """A finalist's recipe is fixed. A latecomer may use what it does not need to catch up."""
        ranking = self.ranking()
        if self.finalists:
            names = self._latecomers()
            room = math.floor(left) - len(names) * self.final.seeds
        else:
            names = list(ranking)
            kept = kept_for_testing(math.floor(left + self.spent["tuning"]), len(self.waiting()))
            room = math.floor(left) - (kept if left >= TRAININGS_PER_PAIR else 0)
        recipes = _fill([self._moves(ranking[name]) for name in names], workers)
        if recipes or self.finalists:
            return [Training("tuning", recipe) for recipe in recipes[: max(room, 0)]]
        return self._race(room)

    def _latecomers(self) -> list[str]:
        """The candidates that were added once testing had begun, and wait for their turn."""
        return [name for name in self.waiting() if name in self._added_late]

    def _moves(self, best: Recipe) -> list[Recipe]:
        """The untried rates beside a candidate's best recipe, taking turns with its other settings."""
        setting, has_diverged = self.settings[best.setting], self.full_losses[best][0] == math.inf
        rungs = [
            rung
            for rung in ([best.rung - 1] if has_diverged else [best.rung - 1, best.rung + 1])
            if rung in setting.rungs and Recipe(best.setting, rung) not in self.full_losses
            if rung < best.rung or self.short_losses[best.setting].get(rung) != math.inf
        ]
        rates, others = self._by_promise(best.setting, rungs), self._other_settings(setting.candidate)
        runs = sum(self.candidate(recipe) == setting.candidate for recipe in self.full_losses)
        return [*rates, *others] if runs % 2 else [*others, *rates]

    def _race(self, room: int) -> list[Training]:
        """Successive halving over seeds: the best recipes get one more, with half of the room."""
        ranked = [recipe for recipe in self.ranked_recipes() if math.inf not in self.full_losses[recipe].values()]
        seeds = len(self.full_losses[ranked[0]]) if ranked else FIRST_FRESH
        if room < LEAST_RACE or seeds == FIRST_FRESH:
            return []
        runners = [recipe for recipe in ranked if len(self.full_losses[recipe]) == seeds]
        return [Training("tuning", recipe, seeds) for recipe in runners[: max(room // 2, LEAST_RACE)]]

    def _test(self, left: Fraction, workers: int, most_at_once: float) -> list[Training]:
        seeds = self.final.next_seeds(self.waiting(), self._latecomers(), math.floor(left), workers, most_at_once)
        recipes = self.ranking() | self.finalists
        return [Training("testing", recipes[name], FIRST_FRESH + seed) for name, seed in seeds]


def _fill(wishes: Sequence[Sequence[Recipe]], workers: int) -> list[Recipe]:
    """The first of each list, and then second wishes while workers would be idle."""
    firsts = [own[0] for own in wishes if own]
    seconds = (own[1] for own in wishes if len(own) > 1)
    return [*firsts, *itertools.islice(seconds, max(workers - len(firsts), 0))]
