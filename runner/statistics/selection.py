"""The score of a candidate whose best setting was picked from several, without the winner's curse.

The best of many means is partly luck, so no run may both help to pick a setting and score it. The runs are cut into two
halves, and each half scores the setting that the other picks (cross-fitting). Leaving out one run at a time would not
do: nearly the same runs would then pick each time, and the scores would depend on each other.

That is fair to the search, but may understate its best setting, since half the runs can pick another. The plain best
mean overstates it. The distance between the two is the sample's `optimism`, and a rival must clear that too.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from runner.settings import Array
from runner.statistics.ranking import ranked
from runner.statistics.samples import Sample


class Selection(NamedTuple):
    sample: Sample
    best: int  # the setting to use, as picked by all the runs
    finalists: list[int]  # the settings that were picked from
    places: list[int]  # which of its setting's runs each of the sample's gains is


def select(name: str, settings: Sequence[Array]) -> Selection:
    """`settings` holds the gains of each, with the runs of the search first.

    A setting with at most half as many runs as another was dropped by the user's own search. As many runs as those had
    went into that choice, so they score nothing.
    """
    most = max(map(len, settings))
    finalists = [number for number, gains in enumerate(settings) if len(gains) > most / 2]
    spent = max((len(gains) for gains in settings if len(gains) <= most / 2), default=0)

    def pick(without: range) -> int:
        """The best finalist by its other runs."""
        rest = [Sample(str(number), settings[number][_others(settings[number], without)]) for number in finalists]
        return int(ranked(rest, margin=0, paired=False)[0].name)

    best = pick(without=range(0))
    if len(finalists) > 1 and most < 2:
        return Selection(Sample(name, np.zeros(0)), best, finalists, [])
    scored: dict[int, float] = {}
    for half in range(spent, most, 2), range(spent + 1, most, 2):
        gains = settings[pick(without=half) if len(finalists) > 1 else best]
        scored |= {place: gains[place] for place in half if place < len(gains)}
    places = sorted(scored)
    fair = Sample(name, np.array([scored[place] for place in places]))
    flattered = Sample(name, settings[best][spent:])
    optimism = float(np.nan_to_num(max(flattered.mean - fair.mean, 0.0)))
    return Selection(Sample(name, fair.gains, optimism=optimism), best, finalists, places)


def _others(gains: Array, places: range) -> list[int]:
    return [place for place in range(len(gains)) if place not in places]
