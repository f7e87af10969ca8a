"""The test of the finalists on fresh seeds, which no choice has seen."""

import math
from collections.abc import Sequence

from runner.statistics.looks import PLANNED, look_level, stopped_after
from runner.statistics.power import MOST_REPLICATES
from runner.statistics.samples import Sample
from runner.statistics.verdict import Look, Verdict

TRAININGS_PER_PAIR = 4  # of finalists, at the least
FIRST_LOOK = 4  # the seeds at the first look; each later one has twice as many
EARLY_SHARE = 0.1  # of the error rate, for the looks on the way; the rest is for the end of each budget


def finalist_count(trainings: int, candidates: int) -> int:
    """
    >>> [finalist_count(trainings, 8) for trainings in (4, 11, 12, 24, 60)]
    [2, 2, 3, 4, 6]
    """
    count = candidates
    while count > 2 and TRAININGS_PER_PAIR * math.comb(count, 2) > trainings:
        count -= 1
    return count


class Final:
    """A verdict is given only at a look, and all the looks together spend no more than `share` of the error rate.

    So it holds however often it is read, and however often the budget is raised.
    """

    def __init__(
        self, margin: float | None = None, baseline: str | None = None, share: float = 1, most_seeds: int | None = None
    ) -> None:
        self.margin, self.baseline, self.share = margin, baseline, share
        self.most_seeds = most_seeds or MOST_REPLICATES
        self.samples: dict[str, Sample] = {}
        self.verdict: Verdict | None = None  # as of the latest look
        self._looks: list[Look] = []
        self._stopped: frozenset[str] = frozenset()
        self._early_looks = self._end_looks = 0
        self._has_end_look = False  # whether the latest look was one

    @property
    def seeds(self) -> int:
        return max((len(sample.gains) for sample in self.samples.values()), default=0)

    @property
    def active(self) -> list[str]:
        """The finalists that have not been shown worse than another."""
        return [name for name in self.samples if name not in self._stopped]

    @property
    def is_open(self) -> bool:
        """Whether more seeds could change the verdict on the finalists."""
        verdict = self.verdict
        if verdict is None:
            return True
        if self.seeds < PLANNED[0]:  # too few to trust a forecast
            return bool(verdict.undecided)
        return any(verdict.forecast(pair).replicates for pair in verdict.undecided)

    def next_seeds(
        self, waiting: Sequence[str], urgent: Sequence[str], trainings: int, workers: int, most_at_once: float
    ) -> list[tuple[str, int]]:
        """The candidates to train next, each with the number of a seed. One that joins late first catches up.

        The first of `waiting` joins once the finalists are decided, and those that are `urgent` join at once.
        """
        if not self.samples:
            names = list(waiting[: finalist_count(trainings, len(waiting))])
        else:
            joining = (urgent if urgent or self.is_open else waiting[:1])[: trainings // self.seeds]
            if joining or not self.is_open:
                return [(name, seed) for seed in range(self.seeds) for name in joining]
            names = self.active
        if len(names) < 2:
            return []

        affordable = min(self.seeds + trainings // len(names), self.most_seeds)
        if affordable < 2:
            return []
        count = max(self._next_look, self.seeds + math.ceil(workers / len(names)))
        if affordable - count < FIRST_LOOK:  # so near the end, to pause would only leave workers idle
            count = affordable
        if (count - self.seeds) * len(names) > most_at_once:
            count = self.seeds + max(int(most_at_once) // len(names), 1)
        return [(name, seed) for seed in range(self.seeds, count) for name in names]

    def tell(self, samples: Sequence[Sample]) -> None:
        """Each sample holds all of a finalist's seeds so far."""
        has_joined = bool(self._looks) and any(sample.name not in self.samples for sample in samples)
        self.samples |= {sample.name: sample for sample in samples}
        if self.seeds >= self._next_look or has_joined:
            self._look(EARLY_SHARE * look_level(self._early_looks, planned=False))
            self._early_looks += 1
            self._has_end_look = False

    def close(self, trainings_left: int) -> None:
        """End a budget. To stop early with every pair decided earns no better look: the scores chose that time."""
        is_new = not self._looks or self._looks[-1].counts != self._counts
        is_used_up = trainings_left < max(len(self.active), 2) or self.seeds >= self.most_seeds
        is_undecided = self.verdict is not None and bool(self.verdict.undecided)
        if self.seeds < 2 or not (is_new or ((is_used_up or is_undecided) and not self._has_end_look)):
            return
        if not is_new:
            self._looks.pop()
        level = self._end_level
        self._end_looks += 1
        self._has_end_look = True
        self._look(level)

    def trainings_to(self, seeds: int) -> int:
        """What it would cost to bring the finalists that are left to so many seeds."""
        return (seeds - self.seeds) * len(self.active)

    @property
    def _counts(self) -> dict[str, int]:
        return {name: len(sample.gains) for name, sample in self.samples.items()}

    @property
    def _next_look(self) -> int:
        return max(2 * max(self._looks[-1].counts.values()), FIRST_LOOK) if self._looks else FIRST_LOOK

    @property
    def _end_level(self) -> float:
        return (1 - EARLY_SHARE) * look_level(self._end_looks, planned=False)

    def _look(self, level: float) -> None:
        self._looks.append(Look(self.share * level, self._counts))
        self.verdict = self._judge()
        if self._stopped != (stopped := stopped_after(self.verdict)):
            self._stopped = stopped
            self.verdict = self._judge()  # which ranks them among those that stopped before

    def _judge(self) -> Verdict:
        return Verdict(
            list(self.samples.values()),
            self.margin,
            self.baseline if self.baseline in self.samples else None,
            looks=self._looks,
            next_level=self.share * self._end_level,
            stopped=self._stopped,
        )
