"""Scores drawn from a known truth, and how often the statistics go wrong on them. The quick tests use these too."""

import numpy as np
from scipy.signal import lfilter

from runner.statistics.blocks import time_blocks
from runner.statistics.intervals import ALPHA
from runner.statistics.overall import Overall
from runner.statistics.pairs import judge_pair
from runner.statistics.samples import RowScores, Sample
from runner.statistics.selection import select
from runner.statistics.verdict import Verdict


def has_winner(samples: list[Sample], *, paired: bool) -> bool:
    return bool(Verdict(samples, margin=0, paired=paired).beaten)


def unpaired(random: np.random.Generator, counts: tuple[int, ...], spreads: tuple[float, ...]) -> bool:
    """Whether one of some equals wins, each with its own number of runs and spread."""
    gains = [random.normal(0, spread, count) for count, spread in zip(counts, spreads, strict=True)]
    return has_winner([Sample(str(number), own) for number, own in enumerate(gains)], paired=False)


def diverging(random: np.random.Generator, counts: tuple[int, int], risk: float, *, paired: bool) -> bool:
    """Whether one of two equals wins, where each run diverges with the chance `risk`."""
    gains = [np.where(random.random(count) < risk, np.nan, random.standard_normal(count)) for count in counts]
    return has_winner([Sample(str(number), own) for number, own in enumerate(gains)], paired=paired)


def tuned(random: np.random.Generator, seeds: int, rates: int, slope: float) -> bool:
    """Whether a candidate with many rates wins or loses against one with a single rate, as good as their best.

    Each step away from the best rate loses `slope`, in standard deviations of a seed.
    """
    truth = -slope * np.abs(np.arange(rates) - rates // 2)
    searched = select("searched", list(truth[:, None] + random.standard_normal((rates, seeds)))).sample
    return has_winner([searched, Sample("single", random.standard_normal(seeds))], paired=True)


def across(random: np.random.Generator, candidates: int, data_sets: int, baseline: str | None = None) -> bool:
    """Whether one of some equals wins overall. Each is truly better on some data sets, whose scales differ widely."""
    verdicts = []
    for scale in np.exp(3 * random.standard_normal(data_sets)):
        gains = scale * (random.normal(0, 3, (candidates, 1)) + random.standard_normal((candidates, 3)))
        verdicts.append(Verdict([Sample(str(number), own) for number, own in enumerate(gains)], 0, baseline))
    overall = Overall(verdicts)
    return bool(overall.named("better") or overall.named("worse"))


def ordered(random: np.random.Generator, rows: int, correlation: float, *, blocks: bool = True) -> bool:
    """Whether the 95% interval covers zero, where ten replicates share test rows whose differences follow an AR(1)."""
    shocks = random.standard_normal(rows + 100) * (1 - correlation**2) ** 0.5
    luck = lfilter([1], [1, -correlation], shocks)[100:]
    differences = luck + 0.3 * random.standard_normal((10, rows))
    units = time_blocks(rows) if blocks else np.arange(rows)
    one = Sample("one", differences.mean(axis=1), [RowScores(own, units) for own in differences])
    other = Sample("other", np.zeros(10), [RowScores(np.zeros(rows), units)] * 10)
    return not judge_pair(one, other, 0, ALPHA).significant


def share(trial, *arguments, repeats: int, seed: int = 0, **keywords) -> float:
    """How often one of the functions above says yes."""
    random = np.random.default_rng(seed)
    return float(np.mean([trial(random, *arguments, **keywords) for _ in range(repeats)]))
