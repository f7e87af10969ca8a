"""False winners and coverage against a known truth. `python -m benchmarks.verdicts` measures more cases, for longer."""

import itertools

import numpy as np
import pytest
from scipy import stats

from benchmarks.simulations import across, diverging, ordered, share, tuned, unpaired
from runner.statistics.influence import decider
from runner.statistics.overall import Overall, Record, sign_flip_chance
from runner.statistics.samples import Sample
from runner.statistics.selection import select
from runner.statistics.verdict import Verdict


@pytest.mark.parametrize(("counts", "spreads"), [((2, 20), (2, 1)), ((3, 5, 12, 30), (3, 1, 2, 0.3))])
def test_unpaired_equals_with_unequal_counts_and_spreads_seldom_have_a_winner(counts, spreads):
    assert share(unpaired, counts, spreads, repeats=800) <= 0.05


@pytest.mark.parametrize(("counts", "paired"), [((2, 2), True), ((10, 10), True), ((3, 20), False)])
@pytest.mark.parametrize("risk", [0.3, 0.5])
def test_equals_that_diverge_seldom_have_a_winner(counts, paired, risk):
    assert share(diverging, counts, risk, paired=paired, repeats=400) <= 0.05


@pytest.mark.parametrize("slope", [0, 0.3])
def test_thirty_tuned_rates_seldom_win_or_lose_against_one_that_is_as_good(slope):
    assert share(tuned, 5, 30, slope, repeats=300) <= 0.05


def test_equals_seldom_have_a_winner_across_data_sets():
    assert share(across, 3, 10, "0", repeats=300) <= 0.05


@pytest.mark.parametrize("sizes", [[2] * 9, range(2, 22, 2)], ids=["signs", "ranks"])
def test_of_all_the_signs_that_equals_could_have_at_most_5_percent_give_an_overall_verdict(sizes):
    chances = [sign_flip_chance(np.multiply(sizes, signs)) for signs in itertools.product((1, -1), repeat=len(sizes))]
    assert 0.03 < np.mean(np.array(chances) <= 0.05) <= 0.05


def test_blocks_cover_ordered_rows_where_single_rows_do_not():
    assert share(ordered, 200, 0.9, repeats=200) >= 0.9
    assert share(ordered, 200, 0.9, blocks=False, repeats=50) < 0.6


def test_a_search_is_not_flattered_where_its_best_mean_is():
    searches = np.random.default_rng(0).standard_normal((200, 30, 6))
    assert searches.mean(axis=2).max(axis=1).mean() > 0.7
    assert np.mean([select("", list(search)).sample.mean for search in searches]) == pytest.approx(0, abs=0.08)


def test_a_clear_best_setting_keeps_all_its_runs():
    search = np.random.default_rng(1).standard_normal((4, 5)) + np.array([[0], [20], [0], [0]])
    found = select("", list(search))
    assert (found.best, found.sample.gains.tolist(), found.sample.optimism) == (1, search[1].tolist(), 0)


def test_the_run_that_picked_a_setting_for_more_seeds_does_not_score_it():
    found = select("", [np.array([0.0]), np.array([9.0, 1, 2, 3]), np.array([5.0])])
    assert (found.best, found.sample.gains.tolist()) == (1, [1, 2, 3])


def verdicts_of(gains, baseline=None):
    """From gains (data sets, candidates, seeds)."""
    return [Verdict([Sample(name, own) for name, own in zip("abc", each, strict=False)], 0, baseline) for each in gains]


def test_mean_ranks_and_records_are_scipys_whatever_the_scale_of_each_data_set():
    random = np.random.default_rng(2)
    gains = random.standard_normal((12, 3, 6)) + random.normal([[1], [0], [0]], 1, (12, 3, 1))
    gains[0, 1] = gains[0, 2]
    overall = Overall(verdicts_of(gains * 10.0 ** np.arange(12)[:, None, None], baseline="c"))
    assert [overall.mean_rank(name) for name in "abc"] == list(stats.rankdata(-gains.mean(axis=2), axis=1).mean(axis=0))
    test = stats.ttest_rel(gains[:, 0], gains[:, 2], axis=1)
    wins, losses = (int(np.sum((test.pvalue < 0.05) & (side * test.statistic > 0))) for side in (1, -1))
    assert overall.record("a") == Record(wins, 12 - wins - losses, losses)


def test_the_overall_verdict_is_wilcoxons():
    random, found, wanted = np.random.default_rng(3), [], []
    for _ in range(40):
        gains = random.standard_normal((9, 2, 4)) + np.array([[0.5], [0]])
        effects = (gains[:, 0] - gains[:, 1]).mean(axis=1) / gains.var(axis=2).mean(axis=1) ** 0.5
        wanted.append(stats.wilcoxon(effects).pvalue <= 0.05)
        found.append(Overall(verdicts_of(gains, baseline="b")).status("a") != "undecided")
    assert found == wanted
    assert 5 < sum(found) < 35


def test_conditions_that_share_their_rows_are_one_unit():
    verdicts = verdicts_of(np.random.default_rng(4).standard_normal((8, 2, 4)) + np.array([[9], [0]]))
    assert Overall(verdicts).status("b") == "worse"
    assert Overall(verdicts, sources=[0] * 8).status("b") == "undecided"


def test_only_an_outlying_unit_is_said_to_decide_a_mean():
    random = np.random.default_rng(5)
    assert np.mean([decider(random.standard_normal((3, 10))) is not None for _ in range(200)]) < 0.02
    gains = random.standard_normal((3, 10)) + np.array([[0], [2], [0]])
    gains[2, 4] = 50
    assert decider(gains) == (4, 2, 1)
