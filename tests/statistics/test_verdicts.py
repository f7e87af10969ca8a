"""Intervals and verdicts, against SciPy and against simulated truths."""

import numpy as np
import pytest
from scipy import stats

from runner.analysis.comparisons.result import ComparisonResult
from runner.findings.stored import Condition, Design, Findings, Standing
from runner.findings.verdicts import with_scores, with_verdict
from runner.statistics.divergence import diverges_less
from runner.statistics.intervals import ALPHA
from runner.statistics.looks import is_worth_going_on, look_level, stopped_after
from runner.statistics.pairs import judge_pair
from runner.statistics.samples import RowScores, Sample
from runner.statistics.variance import paired_variance
from runner.statistics.verdict import Look, Verdict
from tests.support import numbers_in


def verdict_on(gains, margin=0.0, **options):
    return Verdict(
        [Sample(name, np.array(own, float)) for name, own in zip("abcdef", gains, strict=False)],
        margin,
        **options,
    )


def result_of(verdict):
    candidates = [with_scores(Standing(name=each.name, status=""), each, maximize=True) for each in verdict.samples]
    condition = Condition(design=Design(score="gain", maximize=True), candidates=candidates)
    return ComparisonResult(Findings(task="compare", conditions=[with_verdict(condition, verdict)], can_go_on=False))


def simulated(random, gap=0.0, replicates=20, rows=200, group=1, folds=5):
    """A candidate that leads a blank one by `gap`, with luck in each unit, each run, and each row of each run."""
    units = np.arange(rows) // group
    luck, scored = random.standard_normal(rows)[units], []
    for replicate in range(replicates):
        if replicate % folds == 0:
            order = random.permutation(units.max() + 1)
        own = np.flatnonzero(order[units] % folds == replicate % folds)
        values = gap + luck[own] + random.standard_normal(len(own)) + 0.1 * random.standard_normal()
        scored.append(RowScores(values, units[own]))
    blank = [RowScores(0 * values, own) for values, own in scored]
    return [
        Sample(name, np.array([each.values.mean() for each in own]), own) for name, own in (("a", scored), ("b", blank))
    ]


@pytest.mark.parametrize("design", [{}, {"group": 5}, {"folds": 1}], ids=["folds", "groups", "one test set"])
def test_an_interval_covers_the_truth_neither_seldom_nor_always_where_the_plain_one_fails(design):
    random, ours, plain = np.random.default_rng(0), [], []
    for _ in range(300):
        a, b = simulated(random, 0.3, **design)
        for found, pair in (ours, (a, b)), (plain, (Sample("a", a.gains), Sample("b", b.gains))):
            _, low, high = judge_pair(*pair, 0, ALPHA).lead_of("a")
            found.append(low <= 0.3 <= high)
    assert 0.92 <= np.mean(ours) <= 0.99
    assert np.mean(plain) < 0.85


def test_equivalent_is_seldom_said_when_the_true_gap_is_the_margin():
    random = np.random.default_rng(1)
    pairs = [judge_pair(*simulated(random, 0.4, replicates=10), 0.4, ALPHA) for _ in range(300)]
    assert np.mean([pair.verdict == "equivalent" for pair in pairs]) <= 0.05
    assert judge_pair(*simulated(random, 0.0), 0.4, ALPHA).verdict == "equivalent"


@pytest.mark.parametrize("planned", [True, False])
def test_equals_are_seldom_told_apart_however_often_they_are_looked_at(planned):
    random, counts, alarms = np.random.default_rng(2), (10, 20, 40, 80, 160), []
    for gains in random.standard_normal((600, 2, 160)):
        looks = [[Look(look_level(k, planned), {"a": n, "b": n})] for k, n in enumerate(counts)]
        pairs = [verdict_on(gains[:, :n], looks=look).pairs[0] for n, look in zip(counts, looks, strict=True)]
        alarms.append(any(pair.verdict == "better" for pair in pairs))
    assert 0.01 < np.mean(alarms) <= 0.05
    assert sum(look_level(look, planned) for look in range(10_000)) < ALPHA


def test_the_floor_is_the_part_that_only_more_rows_lower():
    random = np.random.default_rng(3)
    floors = [paired_variance(a.gains, a.rows).floor for a, _ in (simulated(random) for _ in range(50))]
    assert np.mean(floors) == pytest.approx(1 / 200, rel=0.1)


def test_without_rows_intervals_are_paired_t_intervals_with_bonferronis_correction():
    gains = np.random.default_rng(1).standard_normal((4, 6)) + np.array([[9], [6], [3], [0]])
    for options, pairs in ({}, 6), ({"baseline": "b"}, 3):
        verdict = verdict_on(gains, **options)
        assert len(verdict.pairs) == pairs
        want = stats.ttest_rel(gains[0], gains[1]).confidence_interval(1 - 0.05 / pairs)
        assert (verdict.pairs[0].low, verdict.pairs[0].high) == pytest.approx(want)


@pytest.mark.parametrize(
    ("lead", "margin", "verdict"),
    [(1, 2, "equivalent"), (1, 1, "better"), (1, 0, "better"), (0.01, 0.01, "undecided"), (0.01, 1, "equivalent")],
)
def test_an_interval_inside_the_margin_is_equivalent_even_if_it_excludes_zero(lead, margin, verdict):
    assert verdict_on([lead + np.array([-0.1, 0, 0.1, 0]), np.zeros(4)], margin).pairs[0].verdict == verdict


def test_differences_without_spread_are_undecided_unless_the_runs_are_identical():
    scores = np.array([0.1, 0.7, 0.3])
    assert verdict_on([scores + 0.1, scores], margin=1).pairs[0].verdict == "undecided"
    assert verdict_on([scores, scores], margin=1).pairs[0].verdict == "undecided"
    twins = [Sample(name, scores, fingerprints=[1, 2, 3]) for name in "ab"]
    assert judge_pair(*twins, 0, ALPHA).verdict == "equivalent"


def test_the_forecast_has_the_power_that_it_claims():
    verdict = verdict_on([0.5 + np.array([-1.0, 0, 1]), np.zeros(3)])
    needed = verdict.forecast(verdict.pairs[0]).replicates
    assert stats.nct.sf(stats.t.ppf(0.975, needed - 1), needed - 1, 0.5 * needed**0.5) == pytest.approx(0.8, abs=0.02)


def test_a_gap_under_the_floor_needs_more_data_and_not_more_replicates():
    a, b = simulated(np.random.default_rng(4), replicates=40)
    shift = 0.05 - a.gains.mean()
    a = Sample("a", a.gains + shift, [RowScores(values + shift, units) for values, units in a.rows])
    verdict = Verdict([a, b], 0)
    forecast = verdict.forecast(verdict.pairs[0])
    assert forecast.replicates is None
    assert forecast.data_factor == pytest.approx((2.8 / 0.05) ** 2 / 200, rel=0.35)
    result = result_of(verdict)
    assert result.pairs["data_needed"][0] == forecast.data_factor
    assert f"{forecast.data_factor:.2g}" in numbers_in(result.sentences[-1])


@pytest.mark.parametrize("lost", range(11))
def test_diverging_never_helps_a_candidate_that_loses_anyway(lost):
    random = np.random.default_rng(lost)
    good = random.standard_normal(10)
    bad = np.where(np.arange(10) < lost, np.nan, good - 1 + 0.3 * random.standard_normal(10))
    verdict = verdict_on([bad, good], margin=0.1)
    assert (verdict.leader, verdict.status("a")) == ("b", "worse")


def test_a_candidate_that_wins_but_diverges_is_neither_better_nor_equivalent():
    gains = np.random.default_rng(0).standard_normal(10)
    verdict = verdict_on([[np.nan, *gains[1:] + 1], 1.01 * gains], margin=100)
    assert (verdict.leader, verdict.status("a")) == ("b", "undecided")


def test_estimates_that_disagree_by_more_than_the_gap_decide_nothing():
    a, b = np.array([1.0, 1.1, 0.9]), np.zeros(3)
    found = [judge_pair(Sample("a", a, estimator_gap=gap), Sample("b", b), 0, ALPHA).verdict for gap in (0.9, 1.1)]
    assert found == ["better", "undecided"]


def test_the_cost_is_the_furthest_that_an_interval_reaches_against_the_leader():
    gains = np.random.default_rng(5).standard_normal((3, 8))
    verdict = verdict_on(gains)
    assert verdict.cost == max(-pair.low for pair in verdict.pairs if pair.ahead == verdict.leader) > 0
    assert verdict_on(gains + np.array([[100], [0], [0]])).cost == 0


def test_through_a_baseline_the_cost_adds_two_intervals():
    gains = np.random.default_rng(6).standard_normal((3, 8)) + np.array([[5.5], [5], [0]])
    leader, rival = (stats.ttest_rel(own, gains[2]).confidence_interval(1 - 0.05 / 2) for own in gains[:2])
    verdict = verdict_on(gains, baseline="c")
    assert verdict.leader == "a"
    assert verdict.cost == pytest.approx(rival.high - leader.low)


@pytest.mark.parametrize(("floor", "goes_on"), [(False, True), (True, False)])
def test_an_open_pair_stops_a_comparison_once_only_more_data_could_decide_it(floor, goes_on):
    random = np.random.default_rng(7)
    luck = random.standard_normal(200) if floor else np.zeros(200)
    noise = 0.01 * random.standard_normal((10, 200))
    values = luck - luck.mean() + noise - noise.mean() + 0.0003
    rows = [RowScores(own, np.arange(200)) for own in values]
    blank = [RowScores(np.zeros(200), np.arange(200))] * 10
    verdict = Verdict([Sample("a", values.mean(axis=1), rows), Sample("b", np.zeros(10), blank)], margin=0.0001)
    assert verdict.status("b") == "undecided"
    assert not stopped_after(verdict)
    assert is_worth_going_on(verdict, (), 40) == goes_on


def test_a_rare_divergence_does_not_outweigh_a_clear_lead_and_its_risk_is_stated():
    noise = 0.01 * np.random.default_rng(8).standard_normal((2, 20))
    gains = noise - np.array([[0.9], [0.1]])
    gains[1, 7] = np.nan
    for paired in (True, False):
        verdict = verdict_on(gains, margin=None, paired=paired)
        assert (verdict.leader, verdict.status("a"), verdict.cost) == ("b", "worse", 0)
    highest = stats.binomtest(1, 20).proportion_ci().high
    assert numbers_in(result_of(verdict).sentences[0])[-3:] == ["1", "20", f"{100 * highest:.0f}"]


def test_a_candidate_that_mostly_diverges_does_not_lead():
    gains = 0.01 * np.random.default_rng(9).standard_normal((2, 20)) + np.array([[1], [0]])
    gains[0, 3:] = np.nan
    verdict = verdict_on(gains)
    assert (verdict.leader, verdict.status("a")) == ("b", "worse")


@pytest.mark.parametrize(("count", "status", "cost"), [(2, "undecided", None), (5, "worse", 0)])
def test_always_diverging_is_worse_once_that_cannot_be_luck(count, status, cost):
    verdict = verdict_on([np.arange(count), np.full(count, np.nan)])
    assert (verdict.leader, verdict.status("b"), verdict.cost) == ("a", status, cost)


def test_a_baseline_that_always_diverges_bounds_no_cost():
    gains = [np.arange(10), np.arange(10)[::-1] - 0.1, np.full(10, np.nan)]
    verdict = verdict_on(gains, baseline="c")
    assert (verdict.named("better"), verdict.cost) == (["a", "b"], None)
    assert not numbers_in(result_of(verdict).sentences[0])  # neither a bound nor a confidence


@pytest.mark.parametrize(("lost", "runs"), [((0, 4), (4, 4)), ((1, 6), (12, 9)), ((2, 3), (20, 5)), ((0, 1), (9, 9))])
def test_divergences_are_compared_by_fishers_test(lost, runs):
    a, b = (Sample("", np.where(np.arange(n) < k, np.nan, 0)) for k, n in zip(lost, runs, strict=True))
    chance = stats.fisher_exact([lost, np.subtract(runs, lost)], alternative="less").pvalue
    assert diverges_less(a, b, 2 * chance * 1.001)
    assert not diverges_less(a, b, 2 * chance * 0.999)


@pytest.mark.parametrize("counts", [(3, 12), (7, 7), (10, 4)])
def test_unpaired_intervals_are_welchs(counts):
    random = np.random.default_rng(10)
    gains = [random.normal(9, 3, counts[0]), random.normal(0, 1, counts[1])]
    (pair,) = verdict_on(gains, paired=False).pairs
    assert (pair.low, pair.high) == pytest.approx(stats.ttest_ind(*gains, equal_var=False).confidence_interval())


def test_a_real_difference_inside_the_margin_is_told_from_none():
    noise = 0.001 * np.random.default_rng(11).standard_normal((3, 10))
    verdict = verdict_on(noise - noise.mean(axis=1)[:, None] - np.array([[3.28], [3.2801], [3.29]]), margin=None)
    assert [(pair.verdict, pair.significant) for pair in verdict.against.values()] == [
        ("equivalent", False),
        ("equivalent", True),
    ]
    result = result_of(verdict)
    assert result.table["against the leader"].tolist() == ["leader", "equivalent", "slightly worse"]
    assert numbers_in(result.sentences[1]).count("0.033") == 2
