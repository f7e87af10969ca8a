import numpy as np
import pytest
from scipy import stats

from runner.analysis.stats import judge


def verdicts(gains, margin=0.0, identical=False):
    return judge(dict(zip("abcdef", np.array(gains, dtype=float), strict=False)), margin, lambda *_: identical)


@pytest.mark.parametrize("candidates", [2, 5])
@pytest.mark.parametrize("seeds", [3, 5, 10])
def test_equal_candidates_are_called_better_at_most_one_time_in_twenty(seeds, candidates):
    random, rounds = np.random.default_rng(seeds), 1500
    luck = random.standard_normal((rounds, 1, seeds)) * 3  # a seed helps every candidate alike
    gains = luck + random.standard_normal((rounds, candidates, seeds))
    false_alarms = np.mean([any(pair.verdict == "better" for pair in verdicts(one)) for one in gains])
    assert 0.02 < false_alarms < 0.05 + 2 * np.sqrt(0.05 * 0.95 / rounds)


def test_a_planted_difference_is_found_under_much_larger_shared_luck():
    random = np.random.default_rng(0)
    gains = random.standard_normal((200, 1, 10)) * 30 + random.standard_normal((200, 3, 10)) + [[0], [3], [0]]
    found = [[(p.ahead, p.verdict) for p in verdicts(one)[:2]] == [("b", "better")] * 2 for one in gains]
    assert np.mean(found) > 0.95


def test_intervals_are_paired_t_intervals_with_bonferronis_correction():
    gains = np.random.default_rng(1).standard_normal((4, 6)) + np.array([[9], [6], [3], [0]])
    first = verdicts(gains)[0]
    assert (first.low, first.high) == pytest.approx(
        stats.ttest_rel(gains[0], gains[1]).confidence_interval(1 - 0.05 / 6)
    )


@pytest.mark.parametrize(
    ("lead", "margin", "verdict"),
    [(1, 2, "equivalent"), (1, 1, "better"), (1, 0, "better"), (0.01, 0.01, "undecided"), (0.01, 1, "equivalent")],
)
def test_an_interval_inside_the_margin_is_equivalent_even_if_it_excludes_zero(lead, margin, verdict):
    assert verdicts([lead + np.array([-0.1, 0, 0.1, 0]), np.zeros(4)], margin)[0].verdict == verdict


def test_differences_without_spread_are_undecided_unless_the_runs_are_identical():
    scores = np.array([0.1, 0.7, 0.3])
    assert verdicts([scores + 0.1, scores], margin=1)[0].verdict == "undecided"
    assert verdicts([scores, scores], margin=1)[0].verdict == "undecided"
    assert verdicts([scores, scores], identical=True)[0].verdict == "equivalent"


def test_the_seeds_needed_would_just_decide():
    noise = np.array([-1.0, 0, 1])  # with a deviation of 1
    needed = verdicts([0.5 + noise, 0 * noise])[0].seeds_needed
    enough, too_few = (stats.t.ppf(0.975, count - 1) / np.sqrt(count) for count in (needed, needed - 1))
    assert enough < 0.5 < too_few
