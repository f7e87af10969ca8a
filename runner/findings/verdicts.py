"""The statistics' verdicts, as findings."""

from collections.abc import Hashable, Sequence
from dataclasses import replace

import numpy as np

from runner.findings.stored import MOST_PAIRS, Across, Condition, Contrast, Outlier, Rank, Standing
from runner.statistics.divergence import highest_risk
from runner.statistics.influence import decider
from runner.statistics.intervals import mean_interval
from runner.statistics.overall import Overall
from runner.statistics.pairs import Pair
from runner.statistics.power import Forecast
from runner.statistics.samples import Sample
from runner.statistics.verdict import Verdict


def with_scores(standing: Standing, sample: Sample, *, maximize: bool) -> Standing:
    sign = 1 if maximize else -1
    mean, half_width = mean_interval(sign * sample.completed)
    return replace(
        standing,
        scores=(sign * sample.gains).tolist(),
        mean=mean,
        half_width=half_width,
        diverged=sample.diverged,
        highest_risk=highest_risk(sample),
    )


def with_verdict(condition: Condition, verdict: Verdict) -> Condition:
    """Candidates that the verdict does not hold stay as they are."""
    forecast = set(verdict.pairs if len(verdict.pairs) <= MOST_PAIRS else verdict.against.values())
    return replace(
        condition,
        candidates=[_judged(each, verdict) if each.name in verdict.by_name else each for each in condition.candidates],
        judged=list(verdict.by_name),
        pairs=[_contrast(pair, verdict.forecast(pair) if pair in forecast else Forecast()) for pair in verdict.pairs],
        looks=[max(look.counts.values()) for look in verdict.looks],
        margin=float(verdict.margin),
        baseline=verdict.baseline,
        cost=None if verdict.cost is None else float(verdict.cost),
    )


def with_outlier(condition: Condition) -> Condition:
    """Of runs made elsewhere, whose seeds may really be data sets.

    It counts only if it changes the advice: the two are not equivalent, and the other seeds show the reverse.
    """
    seeds, sign = condition.leader.seeds, 1 if condition.design.maximize else -1
    if not (seeds and condition.design.paired):
        return condition
    gains = sign * np.array([each.scores for each in condition.candidates])
    if found := decider(gains):
        gaps = gains[found.leader] - gains[found.otherwise]
        if sum(mean_interval(gaps)) > (condition.margin or 0) and sum(mean_interval(np.delete(gaps, found.unit))) < 0:
            rival = condition.candidates[found.otherwise].name
            return replace(condition, outlier=Outlier(str(seeds[found.unit]), rival))
    return condition


def across_of(
    conditions: Sequence[Condition], verdicts: Sequence[Verdict], sources: Sequence[Hashable] | None = None
) -> Across:
    """`sources` are equal for conditions that were tested on the same rows."""
    overall = Overall(verdicts, sources)
    unranked = [each.name for number, each in enumerate(conditions) if number not in overall.ranked]
    outlier = None
    if not unranked and len({each.design.score for each in conditions}) == 1:
        found = decider(np.array([[each.by_name[name].mean for each in verdicts] for name in overall.names]))
        if found and overall.names[found.leader] != overall.leader:
            outlier = Outlier(conditions[found.unit].name, overall.names[found.leader])
    return Across(
        candidates=[
            Rank(
                name, overall.status(name), overall.mean_rank(name), overall.ranks[name].tolist(), *overall.record(name)
            )
            for name in overall.names
        ],
        baseline=overall.baseline,
        units=overall.units,
        fewest_units=overall.fewest_units,
        unranked=unranked,
        outlier=outlier,
    )


def _judged(standing: Standing, verdict: Verdict) -> Standing:
    status, is_blurred = verdict.status(standing.name), False
    if status == "undecided":
        pair = verdict.against[standing.name]
        is_blurred = any(
            verdict.by_name[name].estimator_gap > abs(pair.difference) for name in (pair.ahead, pair.behind)
        )
    return replace(standing, status=status, was_stopped=standing.name in verdict.stopped, is_blurred=is_blurred)


def _contrast(pair: Pair, forecast: Forecast) -> Contrast:
    return Contrast(
        pair.ahead,
        pair.behind,
        float(pair.difference),
        float(pair.low),
        float(pair.high),
        pair.verdict,
        pair.replicates,
        forecast.replicates,
        forecast.data_factor,
        needs_data=bool(not forecast.replicates and pair.variance is not None and pair.variance.floor > 0),
    )
